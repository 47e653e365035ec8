"""The library calls with which code puts SQL together. Each gives a text."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import expressions, strings
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import UNKNOWN, Const, Row, Value, string, unknown
from pagelint.project.symbols import ClassInfo
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

LIBRARY = Library()


def _psycopg(name: str) -> list[str]:
    return [f"{package}.{name}" for package in ("psycopg", "psycopg2")]


@LIBRARY.function("textwrap.dedent", "inspect.cleandoc")
def _dedent(frame: Frame, call: Call) -> Value:
    name = call.name.rpartition(".")[2]
    return each(
        call.get(0) or UNKNOWN, lambda text: strings.dedented(text, name) or unknown(call.flags)
    )


@LIBRARY.function(*_psycopg("SQL"))
def _sql(frame: Frame, call: Call) -> Value | None:
    return call.get(0)


@LIBRARY.function(*_psycopg("Composed"))
def _composed(frame: Frame, call: Call) -> Value:
    return strings.joined(Const(""), call.get(0) or UNKNOWN, call.site_of(0), call.node(0))


@LIBRARY.function(*_psycopg("Identifier"))
def _identifier(frame: Frame, call: Call) -> Value:
    names = [string(part) for part in call.args]
    if not names or None in names:
        return strings.concatenate([(unknown(call.flags), call.site)])
    return Const(".".join('"' + str(name).replace('"', '""') + '"' for name in names))


@LIBRARY.function(*_psycopg("Literal"))
def _literal(frame: Frame, call: Call) -> Value:
    value = call.get(0) or UNKNOWN
    if (text := string(value)) is not None:
        return Const("'" + text.replace("'", "''") + "'")
    number = isinstance(value, Const) and value.value is not None
    return strings.concatenate([(value if number else unknown(call.flags), call.site_of(0))])


@LIBRARY.function(*_psycopg("Placeholder"))
def _placeholder(frame: Frame, call: Call) -> Value:
    name = string(call.get(0, "name"))
    return Const(f"%({name})s" if name else "%s")


@LIBRARY.method("quote_name")
def _quote_name(frame: Frame, owner: Value, call: Call) -> Value | None:
    return _identifier(frame, call) if string(call.get(0)) else None


@LIBRARY.attribute("db_table", "table_name")
def _table_of_model(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    """`Model._meta.db_table`, and Peewee's `Model._meta.table_name`."""
    node = frame.usage.nodes.get((site.start, site.end))
    meta = node.value if isinstance(node, facts.Attribute) else None
    if not isinstance(meta, facts.Attribute) or meta.name != "_meta":
        return None
    holder = expressions.evaluate(frame, meta.value) if path_of(meta.value) else None
    key = holder.key if isinstance(holder, ClassInfo) else ""
    model = frame.schema.of_class(holder.model if isinstance(holder, Row) else key)
    return Const(model.table) if model and model.table and not model.abstract else None
