"""The calls that send SQL to a database, and the cursors that hold its rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from pagelint.flow.database import changes, rows
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import strings, targets
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    Instance,
    Items,
    Many,
    Mapping,
    Term,
    Unknown,
    Value,
    flagged,
    flags_of,
    items,
    many,
    options,
    string,
    term,
    unknown,
)
from pagelint.flow.values.query import ROW
from pagelint.orms.common import model_key
from pagelint.orms.sql import running, triggers
from pagelint.orms.sql.parameters import Parameters, one_of
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library()
LIBRARY.files.append(lambda frame, module: triggers.entries(frame, module, running.in_trigger))
_CURSOR = "sql.cursor"
_CURSOR_NAME = re.compile(r"_*(c|cr|cu|crs|crsr|csr|(\w+_)?(cur|curs|curr)\d?|\w*cursor\w*)")
_SQL_KEYWORDS = ("sql", "query", "statement", "operation", "sqltext", "raw_query", "command")
_PARAMETER_KEYWORDS = ("params", "parameters", "values", "vars", "args", "seq_of_parameters")
_TEXT = ("sqlalchemy.text", "sqlmodel.text", "sqlalchemy.DDL")
_TEXT_METHODS = (".bindparams", ".params", ".columns", ".execution_options")


@dataclass(frozen=True, slots=True)
class _Way:
    """How a method sends SQL: what it gives back, and as in `running.run`."""

    gives: str
    how: str = "load"


_CURSORS = """execute executescript exec exec_driver_sql execute_sql execute_script execute_insert
    scalars stream stream_scalars cursor copy copy_expert"""
_WAYS = dict.fromkeys(_CURSORS.split(), _Way("cursor"))
_WAYS |= dict.fromkeys(("executemany", "execute_many"), _Way("cursor"))
_WAYS |= dict.fromkeys(
    ("fetch", "fetch_all", "iterate", "execute_fetchall", "execute_query_dict", "get_records"),
    _Way("rows"),
)
_WAYS |= dict.fromkeys(("fetchrow", "fetch_one", "get_first"), _Way("row", "first"))
_WAYS |= dict.fromkeys(("fetchval", "fetch_val", "scalar"), _Way("value", "first"))
_WAYS["execute_query"] = _Way("number and rows")


def _first(call: Call, names: tuple[str, ...], index: int) -> tuple[Value, facts.Node | None]:
    given = [name for name, _ in call.keywords if name in names]
    name = given[0] if given else ""
    return call.get(index, name) or Items(()), call.node(index, name)


def _site(call: Call, node: facts.Node | None) -> Span:
    return call.site if node is None else Span(call.site.path, node.start, node.end)


def _passed(frame: Frame, call: Call, several: bool = False) -> Parameters:
    """The parameters: one sequence or mapping, or one argument each as asyncpg takes them."""
    found = Parameters(frame, call.site)
    value, node = _first(call, _PARAMETER_KEYWORDS, 1)
    last = getattr(changes.node_at(frame, call.site), "args", ())[1:][-1:]
    if several:
        found.add(one_of(value))
    elif last and isinstance(last[0], facts.Starred):
        found.add(UNKNOWN if call.open else items(call.args[1:]), last[0].value)
    elif len(call.args) > 2:
        found.ordered = [(call.args[n], call.site_of(n)) for n in range(1, len(call.args))]
    else:
        found.add(value, node)
        if not found.ordered and not _is_collection(value):
            found.ordered, found.spread = [(value, _site(call, node))], True
    for name, keyword in call.keywords:
        found.named.setdefault(name, (keyword, call.site_of(None, name)))
    return found


def _is_collection(value: Value) -> bool:
    return any(isinstance(one, Items | Many | Mapping) for one in options(value))


def _unwrap(value: Value, parameters: Parameters) -> Value:
    """The string in SQLAlchemy's `text(...)`. What is bound to it joins the parameters."""
    while isinstance(value, Term) and value.args and value.name in (*_TEXT_METHODS, *_TEXT):
        for index, (name, bound) in enumerate(value.keywords, len(value.args)):
            parameters.named.setdefault(name, (bound, value.site_of(index)))
        for extra in value.args[1:]:
            if isinstance(extra, Mapping):
                parameters.add(extra)
            elif isinstance(extra, Term) and (key := string(extra.get(0, "key"))):
                bound = extra.get(1, "value") or UNKNOWN
                parameters.named.setdefault(key, (bound, extra.site_of(1)))
        value = value.args[0]
    return value


def _send(
    frame: Frame, sql: Value, parameters: Parameters, how: str, call: Call, written: Span
) -> Value | None:
    """The rows, for each text that it may be; None if it is not seen to be SQL."""

    def send(value: Value) -> Value:
        own = replace(parameters, named=dict(parameters.named))
        inner = _unwrap(value, own)
        if inner is not value:
            return _send(frame, inner, own, how, call, written) or UNKNOWN
        is_text = strings.is_text(value)
        result = running.run(frame, value, own, how, call.site, written) if is_text else None
        return result or UNKNOWN

    first = len(frame.events)
    found = each(sql, send)
    if supplier := _supplier(frame, written):
        frame.events[first:] = [replace(e, supplier=supplier) for e in frame.events[first:]]
    return found if any(isinstance(one, Many) for one in options(found)) else None


def _supplier(frame: Frame, written: Span) -> str:
    """A helper that only sends what it is given has no part in a statement's faults."""
    node = changes.node_at(frame, written)
    if isinstance(node, facts.Call) and last_name(node) == "text" and node.args:
        node = node.args[0]
    return frame.as_passed(node.id) if isinstance(node, facts.Name) else ""


def _cursor(result: Value, site: Span) -> Value:
    return term(_CURSOR, [result], site)


def _is_cursor(value: Value) -> bool:
    return isinstance(value, Term) and value.name == _CURSOR


def _row(result: Value) -> Value:
    return result.item if isinstance(result, Many) else unknown(flags_of(result))


def _value(result: Value) -> Value:
    row = _row(result)
    return row.items[0] if isinstance(row, Items) and row.items else row


def _scalars(result: Value) -> Value:
    return replace(result, item=_value(result)) if isinstance(result, Many) else result


@LIBRARY.method(*_WAYS)
def _execute(frame: Frame, owner: Value, call: Call) -> Value | None:
    way = _WAYS[call.name]
    sql, node = _first(call, _SQL_KEYWORDS, 0)
    result = None
    if sql != Items(()):
        parameters = _passed(frame, call, call.name.endswith("many"))
        result = _send(frame, sql, parameters, way.how, call, _site(call, node))
    if call.name.startswith("execute") and way.gives == "cursor":
        _remember(frame, owner, call, result)
    if result is None:
        opens = call.name == "cursor" and isinstance(owner, Unknown | External | Term | Instance)
        return _cursor(UNKNOWN, call.site) if opens else None
    if way.gives == "cursor":
        return _cursor(each(result, _scalars) if "scalars" in call.name else result, call.site)
    if way.gives == "number and rows":
        return items([UNKNOWN, result])
    return result if way.gives == "rows" else each(result, _row if way.gives == "row" else _value)


def _remember(frame: Frame, owner: Value, call: Call, result: Value | None) -> None:
    """A cursor holds the rows of its last statement. A connection or session does not."""
    named = _CURSOR_NAME.fullmatch(last_name(call.receiver).lower()) is not None
    if not _is_cursor(owner) and not (result and named and isinstance(owner, Unknown)):
        return
    cursor = _cursor(result or UNKNOWN, call.site)
    if isinstance(call.receiver, facts.Name) and call.receiver.id not in frame.names:
        frame.refine(call.receiver.id, cursor)  # the module's cursor
    else:
        targets.update(frame, call.receiver, cursor)


_ONE_ROW = ("fetchone", "first", "one", "one_or_none", "fetchrow")
_ONE_VALUE = ("scalar", "scalar_one", "scalar_one_or_none", "fetchval")


@LIBRARY.method(
    *("__iter__", "fetchall", "all", "fetchmany", "fetch", "partitions"),
    *("scalars", "mappings", "tuples", "unique", "yield_per", *_ONE_ROW, *_ONE_VALUE),
)
def _fetch(frame: Frame, cursor: Value, call: Call) -> Value | None:
    if not isinstance(cursor, Term) or not _is_cursor(cursor):
        return None
    result = cursor.args[0]
    if call.name in (*_ONE_ROW, *_ONE_VALUE):
        _note_use(frame, cursor.site, call.site)
        one = each(result, _row if call.name in _ONE_ROW else _value)
        # In a `while` loop, a cursor that was opened before it gives another row each turn.
        return flagged(one, ROW if call.name == "fetchone" and frame.repetitions else 0)
    if call.name in ("__iter__", "fetchall", "all"):
        return each(result, lambda one: one if isinstance(one, Many) else Many(UNKNOWN))
    if call.name in ("fetchmany", "fetch", "partitions"):
        part = each(result, _some)
        return many(part, "fixed") if call.name == "partitions" else part
    return replace(cursor, args=(each(result, _scalars),)) if call.name == "scalars" else cursor


def _some(result: Value) -> Value:
    return many(result.item, result.over, result.query) if isinstance(result, Many) else UNKNOWN


def _note_use(frame: Frame, sent: Span | None, fetched: Span) -> None:
    """What becomes of a count shows where it is fetched, which may be a statement later."""
    node = changes.node_at(frame, fetched)
    outer = frame.usage.parents.get(node) if node else None
    if isinstance(outer, facts.Subscript) and outer.value is node:  # a column, by place or name
        fetched = frame.site(outer)
    for index, event in enumerate(frame.events):
        if event.chain == (sent,) and isinstance(event.action, Count):
            frame.events[index] = replace(event, use=frame.use_of(fetched), use_site=fetched)


@LIBRARY.function("contextlib.closing", "contextlib.aclosing")
def _closing(frame: Frame, call: Call) -> Value | None:
    return call.args[0] if call.args and _is_cursor(call.args[0]) else None


@LIBRARY.method("raw")
def _raw(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Django's, Peewee's and Tortoise's `raw`, whose rows are the model's."""
    model = frame.schema[getattr(owner, "model", None) or model_key(frame, owner) or ""]
    sql, node = _first(call, _SQL_KEYWORDS, 0)
    result = _send(frame, sql, _passed(frame, call), "load", call, _site(call, node))

    def as_rows(one: Value) -> Value:
        if not isinstance(one, Many) or one.query is None or one.over != "rows" or not model.orm:
            return one
        query = one.query.but(model=model.key, shape="rows")
        row = rows.row_of(frame, query.but(orm=model.orm))
        return replace(one, item=row, query=query)

    return result and each(result, as_rows)


@LIBRARY.function("django.RawSQL")
def _subquery(frame: Frame, call: Call) -> None:
    sql, node = _first(call, _SQL_KEYWORDS, 0)
    _send(frame, sql, _passed(frame, call), "part", call, _site(call, node))


@LIBRARY.function("django.RunSQL")
def _migration(frame: Frame, call: Call) -> None:
    sql, node = _first(call, _SQL_KEYWORDS, 0)
    for step in sql.items if isinstance(sql, Items) else (sql,):
        parameters = Parameters(frame, call.site)
        if isinstance(step, Items) and len(step.items) == 2:
            parameters.add(step.items[1])
            step = step.items[0]
        _send(frame, step, parameters, "load", call, _site(call, node))


@LIBRARY.function("pandas.read_sql", "pandas.read_sql_query")
def _data_frame(frame: Frame, call: Call) -> None:
    sql, node = _first(call, _SQL_KEYWORDS, 0)
    parameters = Parameters(frame, call.site)
    parameters.add(call.get(None, "params") or Items(()), call.node(None, "params"))
    _send(frame, sql, parameters, "load", call, _site(call, node))


@LIBRARY.method("copy_from", "copy_to_table", "copy_records_to_table")
def _copy(frame: Frame, owner: Value, call: Call) -> None:
    table = string(call.get(1, "table") if call.name == "copy_from" else call.get(0, "table_name"))
    if frame.schema.by_table(table or "") is not None:
        _send(
            frame,
            Const(f"COPY {table} FROM STDIN"),
            Parameters(frame, call.site),
            "load",
            call,
            call.site,
        )


@LIBRARY.function("psycopg2.execute_values", "psycopg2.execute_batch")
def _batch(frame: Frame, call: Call) -> None:
    parameters = Parameters(
        frame, call.site, flags=flags_of(one_of(call.get(2, "argslist") or UNKNOWN))
    )
    _send(frame, call.get(1, "sql") or UNKNOWN, parameters, "load", call, call.site_of(1, "sql"))
