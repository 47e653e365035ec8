"""Follows a context into a template, and through its includes, parents and macros."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from pagelint.flow.budget import widen_all
from pagelint.flow.database import rows
from pagelint.flow.events.reads import BadTemplate
from pagelint.flow.frame import Ending, Frame
from pagelint.flow.library import Call
from pagelint.flow.python import attributes, calls, expressions, loops, origins, statements
from pagelint.flow.python.branches import attempt, each
from pagelint.flow.python.summaries import inherit, summarise
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Instance,
    Mapping,
    Pairs,
    Row,
    Unknown,
    Value,
    flags_of,
    many,
    mapping,
    options,
    shared,
    string,
    strings,
    unknown,
)
from pagelint.flow.values.merging import unguarded
from pagelint.flow.values.query import Operand, Query
from pagelint.project import engines
from pagelint.project.index import Index
from pagelint.project.symbols import FunctionInfo, TemplateInfo
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

_SAME_ITEMS = {"slice", "dictsort", "dictsortreversed", "sort", "reverse", "unique", "reject"}
_SAME_ITEMS |= {"select", "selectattr", "rejectattr"}
# With the position at which each takes the attribute's name, if it need not be a keyword.
_BY_ATTRIBUTE: dict[str, int | None] = dict.fromkeys(
    ("sort", "map", "min", "max", "join", "unique")
)
_BY_ATTRIBUTE |= dict.fromkeys(("sum", "groupby", "selectattr", "rejectattr"), 0)
_SAME_VALUE = {"default", "default_if_none", "d", "safe"}


@dataclass(slots=True)
class _Reach:
    """The names that a template reads, with all that it includes and extends."""

    names: set[str]
    # Those whose rows are used, rather than only counted.
    taken: set[str]
    # Those that it does more with than to print them.
    used: set[str]
    # It hands its whole context to something that can't be told from its text.
    open: bool = False


def render(
    frame: Frame, name: Value, context: Value, language: facts.Language, site: Span | None, at: Span
) -> None:
    """Render each template that `name` may be. `site` is the step in the chain, if it is one."""
    entries = context.entries if isinstance(context, Mapping) else ()
    for text in strings(name):
        template = _find(frame, text, language, at)
        if template is None or template is frame.scope:
            continue
        frame.reached.add(template.path)
        reach = _reach(frame, template)
        given = tuple(
            (key, shared(value) if reach.open or key in reach.taken else value)
            for key, value in sorted(dict(entries).items())
            # Constants that are only printed would make each `include` a case of its own.
            if value != UNKNOWN
            and (reach.open or key in (reach.used if type(value) is Const else reach.names))
        )
        given = widen_all(given) if frame.widens else given

        def run(
            depth: int, template: TemplateInfo = template, given: Pairs = given
        ) -> tuple[Frame, Value]:
            inner = Frame(frame.machine, template, depth=depth)
            inner.names = dict(given)
            follow(inner, template)
            return inner, NONE

        if (summary := summarise(frame, (template, given), run)) is not None:
            inherit(frame, summary, site)


def _find(frame: Frame, name: str, language: facts.Language, at: Span) -> TemplateInfo | None:
    name, partial = _split(name, language)
    path = _path(frame.index, name, frame.scope.path)
    if path is None:
        return None
    # What a template includes is loaded by its own engine, if that was told right.
    found = frame.index.template(path, language) if frame.language != "python" else None
    if not isinstance(found, TemplateInfo):
        found = load(frame, path, name, language)
    if isinstance(found, facts.Unreadable):
        frame.emit(BadTemplate(path, found.reason, found.row, found.column), at)
        return None
    return _partial(frame, found, partial) if partial else found


def load(
    frame: Frame, path: str, name: str, loader: facts.Language
) -> TemplateInfo | facts.Unreadable:
    """The template as its engine reads it. Django's loader may hand it to Jinja."""
    index, order = frame.index, [loader]
    if loader == "django":
        order = engines.languages(index, path, name)
        # Outside the template folders it may be another tool's, such as a Sphinx theme's.
        if "jinja2" in frame.machine.packages or "template" not in path.lower():
            order += ["jinja"]
    readings = (index.template(path, language) for language in order)
    valid = next((one for one in readings if isinstance(one, TemplateInfo)), None)
    return valid or index.template(path, order[0])


def _split(name: str, language: facts.Language) -> tuple[str, str]:
    """ "page.html#row" is the partial "row" of that file, and "#row" one of the current file."""
    file, _, partial = name.partition("#") if language == "django" else (name, "", "")
    return file, partial


def _path(index: Index, name: str, user: str) -> str | None:
    if not name:
        return None if user.endswith(".py") else user
    return index.layout.template(name, user)


def _partial(frame: Frame, template: TemplateInfo, name: str) -> TemplateInfo | None:
    def make() -> TemplateInfo | None:
        frame.index.memo.read(template.path)
        for node in walk(template.body):
            if isinstance(node, facts.Block) and node.kind != "block" and node.name == name:
                return TemplateInfo(template.path, "", node.body, template.language)
        return None

    return frame.index.memo.get(("partial", template, name), make, None)


def _reach(frame: Frame, template: TemplateInfo) -> _Reach:
    def gather() -> _Reach:
        reach, pending = _Reach(set(), set(), set()), [template]
        for current in pending:
            usage = frame.machine.syntax.usage(current)
            reach.names |= usage.loads.keys()
            reach.taken |= {name for name in usage.loads if usage.rows_used(name)}
            reach.used |= {
                name
                for name, loads in usage.loads.items()
                if not all(_is_printed(node, usage.parents.get(node)) for node in loads)
            }
            for node in usage.links:
                if not isinstance(node, facts.MacroImport) or node.with_context:
                    name = (
                        node.template.value if isinstance(node.template, facts.Constant) else None
                    )
                    file = _split(name, current.language)[0] if isinstance(name, str) else None
                    path = file is not None and _path(frame.index, file, current.path)
                    found = frame.index.template(path, current.language) if path else None
                    reach.open = reach.open or not isinstance(name, str)
                    if isinstance(found, TemplateInfo) and found not in pending:
                        pending.append(found)
        return reach

    return frame.index.memo.get(("reach", template), gather, _Reach(set(), set(), set(), True))


def _is_printed(node: facts.Name, parent: facts.Node | None) -> bool:
    bodies = (getattr(parent, field, ()) for field in ("body", "otherwise"))
    return parent is None or any(isinstance(body, tuple) and node in body for body in bodies)


def follow(frame: Frame, template: TemplateInfo) -> None:
    """Run a template: if it extends another, that one, with this one's blocks in their places."""
    lineage = [template]
    while True:
        current = frame.scope = lineage[-1]
        frame.index.memo.read(current.path)
        extends = next((n for n in current.body if isinstance(n, facts.Extends)), None)
        if extends is None:
            break
        statements.execute(frame, tuple(n for n in current.body if isinstance(n, facts.Assign)))
        for block in _blocks(frame, current):
            frame.blocks.setdefault(block.name, (current, block))
        names = strings(expressions.evaluate(frame, extends.template))
        parent = _find(frame, names[0], current.language, frame.site(extends)) if names else None
        if parent is None or parent in lineage:
            break
        frame.reached.add(parent.path)
        lineage.append(parent)
    if extends is None:
        statements.execute(frame, current.body)
    else:  # the parent is out of sight: take it to show each block once
        for name in list(frame.blocks):
            if name not in frame.notes:
                _block(frame, *frame.blocks[name])


def _blocks(frame: Frame, template: TemplateInfo) -> list[facts.Block]:
    def gather() -> list[facts.Block]:
        return [n for n in walk(template.body) if isinstance(n, facts.Block) and n.kind == "block"]

    return frame.index.memo.get(("blocks", template), gather, [])


def _block(frame: Frame, template: TemplateInfo, block: facts.Block) -> None:
    if frame.notes.get(block.name) != "running":
        outer, frame.scope, frame.notes[block.name] = frame.scope, template, "running"
        statements.execute(frame, block.body)
        frame.scope, frame.notes[block.name] = outer, "shown"


def execute(frame: Frame, node: facts.Node) -> bool:
    """Run a statement that only templates have; False if it is none."""
    if not isinstance(scope := frame.scope, TemplateInfo):
        return False
    if isinstance(node, facts.Block) and node.kind != "block":
        statements.execute(frame, node.body if node.kind == "inline" else ())
    elif isinstance(node, facts.Block):
        _block(frame, *frame.blocks.get(node.name, (scope, node)))
    elif isinstance(node, facts.Scope):
        bindings, body = _bindings(frame, node.bindings), node.body

        def run() -> Ending:
            for name, value in bindings:
                frame.bind(name, value)
            return statements.execute(frame, body)

        attempt(frame, run)
    elif isinstance(node, facts.Include):
        visible = {} if node.only else {key: unguarded(v) for key, v in frame.names.items()}
        context = Mapping((*visible.items(), *_bindings(frame, node.bindings)))
        name, site = expressions.evaluate(frame, node.template), frame.site(node)
        render(frame, name, context, scope.language, site, site)
    elif isinstance(node, facts.Tag):
        result = _ask(frame, "template.tag", calls.arguments(frame, node, node.name, None))
        if node.target is not None:
            frame.bind(node.target, result)
    else:
        return False
    return True


def _bindings(frame: Frame, keywords: tuple[facts.Keyword, ...]) -> list[tuple[str, Value]]:
    return [(k.name, unguarded(expressions.evaluate(frame, k.value))) for k in keywords if k.name]


def _ask(frame: Frame, key: str, call: Call) -> Value:
    for handler in frame.machine.functions.get(key, ()):
        if (found := handler(frame, call)) is not None:
            return found
    return unknown(call.flags)


def macro(frame: Frame, template: TemplateInfo, name: str) -> Value:
    """What a name that the view does not give stands for, such as a macro or a file of them."""
    if isinstance(own := template.names.get(name), FunctionInfo):
        return Function(own)
    for node in frame.machine.syntax.usage(template).macro_imports.get(name, ()):
        for text in strings(expressions.evaluate(frame, node.template)):
            if (source := _find(frame, text, "jinja", frame.site(node))) is not None:
                macros = mapping(
                    (key, _imported(frame, info, node.with_context))
                    for key, info in source.names.items()
                    if isinstance(info, FunctionInfo)
                )
                return macros if node.member is None else macros.get(node.member) or UNKNOWN
    return _ask(frame, "template.name", Call(Span(template.path, 0, 0), name=name))


def _imported(frame: Frame, info: FunctionInfo, with_context: bool) -> Function:
    seen = frame.machine.syntax.names_read(info.node) & frame.names.keys() if with_context else ()
    context = tuple((name, shared(unguarded(frame.names[name]))) for name in sorted(seen))
    return Function(info, closure=context)


def attribute(frame: Frame, owner: Value, node: facts.Attribute, hint: str) -> Value:
    call = Call(frame.site(node), name=node.name, receiver=node.value)
    if frame.detail and node.name == "count" and Query not in map(type, options(owner)):
        origins.note_other(frame, owner, "count", call.site)
    return each(owner, lambda one: look_up(frame, one, call, hint, frame.language == "django"))


def look_up(frame: Frame, owner: Value, call: Call, hint: str = "", calling: bool = True) -> Value:
    """A dotted look-up tries a key first, and Django calls whatever it finds."""
    if isinstance(owner, Mapping):
        found = owner.get(call.name)
        if found is None:
            return calls.send(frame, owner, call) if calling else UNKNOWN
        found = shared(found)
    else:
        found = attributes.read(frame, owner, call.name, call.site, hint, call.receiver)
        if calling and isinstance(found, Unknown) and _may_lack_method(frame, owner, call.name):
            return calls.send(frame, owner, call)
    return calls.call(frame, found, call) if calling and isinstance(found, Function) else found


def _may_lack_method(frame: Frame, owner: Value, name: str) -> bool:
    """Whether the name may be a method that a library gives the object."""
    if isinstance(owner, Row):
        model = frame.schema[owner.model]
        return not model.complete and name not in model.members
    if isinstance(owner, Instance):
        return frame.index.member(owner.cls, name) is None
    return isinstance(owner, Query) and name not in ("delete", "update", "create")


def _attribute_read(frame: Frame, call: Call) -> str | None:
    """What one of Jinja's filters reads from each item."""
    if frame.language != "jinja" or call.name not in _BY_ATTRIBUTE:
        return None
    return string(call.get(_BY_ATTRIBUTE[call.name], "attribute"))


def _read_path(frame: Frame, path: str, site: Span, value: Value) -> None:
    for name in path.split("."):
        value = attributes.read(frame, value, name, site)


def _length(frame: Frame, node: facts.Filter, value: Value) -> Value:
    if isinstance(value, Instance):
        return calls.send(frame, value, Call(frame.site(node), name="__len__"))
    return rows.measure(frame, value, frame.site(node), node.value)


def _sliced(part: str, query: Value) -> Value:
    assert isinstance(query, Query)
    first = re.fullmatch(r"0?:(\d{1,9})", part)
    limit = Operand(int(first[1]), is_constant=True) if first else query.limit
    return query.but(shared=True, limit=limit)


def apply_filter(frame: Frame, node: facts.Filter) -> Value:
    value, site = expressions.evaluate(frame, node.value), frame.site(node)
    call = calls.arguments(frame, node, node.name, None)
    if node.name == "length" or (node.name == "count" and frame.language == "jinja"):
        origins.note_other(frame, value, "len", site)
        return each(value, partial(_length, frame, node))
    if node.name in _SAME_VALUE:
        return value
    if isinstance(value, Unknown) and not value.flags:
        return value
    if node.name == "slice" and all(isinstance(one, Query) for one in options(value)):
        return each(value, partial(_sliced, string(call.get(0) or NONE) or ""))
    if (path := _attribute_read(frame, call)) is not None:
        source = loops.iterate(frame, value, site, node.value)
        loops.repeat(frame, source, site, partial(_read_path, frame, path, site))
        value = source
    if node.name in _SAME_ITEMS or node.name in ("list", "first", "last", "join"):
        source = loops.iterate(frame, value, site, node.value)
        if node.name in _SAME_ITEMS:
            return many(source.item, source.over, source.query)
        if node.name == "join":
            return unknown(flags_of(value))
        return source if node.name == "list" else source.item
    call.args, call.nodes = (unguarded(value), *call.args), (node.value, *call.nodes)
    return _ask(frame, "template.filter", call)
