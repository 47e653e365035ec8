"""The code that takes a count for each row, and how it can read a ready number instead."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pagelint.fixes import measuring, spots, tracing, variables
from pagelint.fixes.cases import Case
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.flow.syntax import path_of
from pagelint.project.symbols import ClassInfo, Site, keyword, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

Path = tuple[str, ...]


@dataclass
class Reader:
    # What gives the number: an expression, a field's declaration, or a name in `Meta.fields`.
    spot: Spot
    # The row's variable; "" in a declaration.
    row: str = ""
    # The serializer, table or admin that the code is part of.
    owner: ClassInfo | None = None
    # The call that counts, and the attributes of the row that each of its variables stands for.
    count: Spot | None = None
    bound: dict[str, Path] = field(default_factory=dict)
    # Where there is no such call: the attributes that lead from the row to the number.
    path: Path = ()

    def read(self, draft: Draft, attribute: str, or_count: bool = False) -> None:
        """Take the row's attribute; with `or_count`, only from a row that has it."""
        spot, code = self.spot, f"{self.row}.{attribute}"
        if or_count:
            require(self.row and spot.site.path.endswith(".py"))
            test = f"hasattr({self.row}, {draft.string(spot, attribute)})"
            code = f"{code} if {test} else {spot.text}"
            if len(spot.indent + code) > 80 and spot.parent and spot.parent.block:
                lines = code.replace(" if hasattr", "\n    if hasattr", 1)
                lines = lines.replace(f"{test} else", f"{test}\n    else", 1)
                code = f"(\n    {lines}\n)".replace("\n", f"\n{spot.indent}")
        if not self.row:
            self._declare(draft, attribute)
        elif spot.site.path.endswith(".py"):
            draft.replace(spot, code)
        else:
            draft.edit(spot.site, code)

    def _declare(self, draft: Draft, attribute: str) -> None:
        spot, node = self.spot, self.spot.node
        source = f"source={draft.string(spot, attribute)}"
        if isinstance(node, facts.Constant):
            meta = spot.statement.parent
            require(meta and isinstance(meta.node, facts.Class) and meta.node.name == "Meta")
            kind = draft.library(spot, "ReadOnlyField", "rest_framework.serializers")
            draft.insert_before(meta, f"{node.value} = {kind}({source})\n")
            return
        assert isinstance(node, facts.Assign) and isinstance(node.value, facts.Call)
        call = spot.child(node.value)
        others = [*node.value.args, *(k for k in node.value.keywords if k.name != "source")]
        given = [spot.text_of(other) for other in others]
        # The framework refuses a source that only repeats the field's name.
        wanted = [] if last_name(node.targets[0]) == attribute else [source]
        old = next((k for k in node.value.keywords if k.name == "source"), None)
        if old and wanted:
            draft.edit(spot.module.site(old), source)
        else:
            require(not node.value.args)
            draft.replace(call, f"{spot.text_of(node.value.func)}({', '.join(wanted + given)})")


def reader_of(case: Case[Any]) -> Reader:
    """Raises `Unfixable` unless the site gives the count of the loop's own row, and no more."""
    event, index = case.event, case.evidence.index
    steps = event.chain[-event.in_loop :]
    require(len(steps) <= 2 and event.loop is not None)
    require(all(seen.event.chain[-seen.event.in_loop :] == steps for seen in case.group))
    if not case.site.path.endswith(".py"):
        spot = spots.find_in_template(index, case.site)
        reader = Reader(spot, _template_row(case, spot))
    elif (spot := spots.find(index, case.site)).functions or _is_plain_loop(case):
        spot = measuring.unwrapped(spot) if len(steps) == 1 else _awaited(spot)
        reader = Reader(spot, *_python_row(case, spot))
    else:
        reader = _declared(case, spot)
    if len(steps) == 2:
        _enter(case, reader, steps[1])
    elif reader.row and getattr(spot.module, "language", "") != "django":
        reader.count, reader.bound = spot, {reader.row: ()}
    elif reader.row:
        reader.path = row_path(spot.node, {reader.row: ()}) or ()
    return reader


def row_path(node: facts.Node, bound: dict[str, Path]) -> Path | None:
    """The attributes of the row that `a.b.c` names."""
    first, *rest = path_of(node).split(".")
    return (*bound[first], *rest) if first in bound else None


def _is_plain_loop(case: Case[Any]) -> bool:
    return all(seen.event.loop and seen.event.loop.kind == "loop" for seen in case.group)


def _awaited(spot: Spot) -> Spot:
    return spot.parent if spot.parent and isinstance(spot.parent.node, facts.Await) else spot


def loop_around(case: Case[Any], spot: Spot) -> Spot:
    """The `for` or clause that goes over the rows, or the function that a call gives them to."""
    sites = {seen.event.loop.site for seen in case.group if seen.event.loop}
    require(len(sites) == 1)
    for outer in spot.upwards():
        for node in getattr(outer.node, "clauses", (outer.node,)):
            iterable = getattr(node, "iterable", None)
            if iterable is not None and outer.module.site(iterable) in sites:
                return outer if node is outer.node else outer.child(node)
        if isinstance(outer.node, facts.Function) and outer.node.name == "<lambda>":
            call = next(one for one in outer.upwards() if one.block or type(one.node) is facts.Call)
            require(call.site.holds(*sites))
            return outer
    raise Unfixable


def _row_variable(loop: Spot) -> str:
    node = loop.node
    if isinstance(node, facts.Function):
        require(len(node.parameters) == 1)
        return node.parameters[0].name
    assert isinstance(node, facts.For | facts.Clause)
    target = node.target
    if isinstance(target, facts.Display) and target.items:
        target = target.items[-1 if last_name(node.iterable) == "enumerate" else 0]
    require(isinstance(target, facts.Name))
    return last_name(target)


def _python_row(case: Case[Any], spot: Spot) -> tuple[str, ClassInfo | None]:
    if _is_plain_loop(case):
        loop = loop_around(case, spot)
        row = _row_variable(loop)
        inside = loop.parent if isinstance(loop.node, facts.Clause) and loop.parent else loop
        names = (one for one in variables.below(inside) if path_of(one.node) == row)
        require(
            sum(1 for name in names if variables.binder(name)) == (loop.node not in spot.functions)
        )
        return row, None
    owner, method = tracing.class_of(case.evidence, spot), spot.functions[-1]
    names_given = [parameter.name for parameter in method.parameters[1:]]
    is_table = any(seen.event.loop and seen.event.loop.kind == "table" for seen in case.group)
    require(owner and ("record" in names_given if is_table else len(names_given) == 1))
    row = "record" if is_table else names_given[0]
    require(len(variables.mentions(spot, row)[1]) == 1 and len(spot.functions) == 1)
    return row, owner


def _template_row(case: Case[Any], spot: Spot) -> str:
    loop = loop_around(case, spot)
    assert isinstance(loop.node, facts.For)
    require(isinstance(loop.node.target, facts.Name))
    row = last_name(loop.node.target)
    for node in walk(loop.node.body, bodies=True):
        targets = [getattr(node, "target", None), *getattr(node, "targets", ())]
        names = [path_of(t) if isinstance(t, facts.Node) else t for t in targets]
        require(row not in (*names, *(k.name for k in getattr(node, "bindings", ()))))
    return row


def _declared(case: Case[Any], spot: Spot) -> Reader:
    require(all(seen.event.loop and seen.event.loop.kind == "serializer" for seen in case.group))
    node, index = spot.node, case.evidence.index
    if isinstance(node, facts.Constant) and (meta := spot.statement.parent) and meta.parent:
        return Reader(
            spot, "", tracing.class_of(case.evidence, meta.parent), path=(str(node.value),)
        )
    if not isinstance(node, facts.Assign) or not isinstance(node.value, facts.Call):
        raise Unfixable
    given = keyword(node.value, "source")
    source = index.constant(spot.module, given) if given else last_name(node.targets[0])
    require(isinstance(source, str) and not last_name(node.value).endswith("MethodField"))
    owner = tracing.class_of(case.evidence, spot)
    return Reader(spot, "", owner, path=tuple(str(source).split(".")))


def _enter(case: Case[Any], reader: Reader, site: Site) -> None:
    """Go into a property or helper that does nothing but return the count."""
    count = measuring.unwrapped(spots.find(case.evidence.index, site))
    require(len(count.functions) == 1)
    function, statement = count.functions[0], count.statement.node
    require(function.body.get() == (statement,) and getattr(statement, "value", None) is count.node)
    require(all(last_name(node).endswith(("property", "method")) for node in function.decorators))
    names = [parameter.name for parameter in function.parameters]
    node = reader.spot.node.value if isinstance(reader.spot.node, facts.Await) else reader.spot.node
    own: dict[str, Path] = {reader.row: ()} if reader.row else {}
    if isinstance(node, facts.Call):
        require(all(path_of(given) for given in (*node.args, *(k.value for k in node.keywords))))
        listed = names[1:] if names[:1] in (["self"], ["cls"]) else names
        pairs = [*zip(listed, node.args, strict=False), *((k.name, k.value) for k in node.keywords)]
        for name, given in pairs:
            if name and (path := row_path(given, own)) is not None:
                reader.bound[name] = path
        node = node.func
    path = row_path(node, own) if reader.row else reader.path
    require((path[-1] if path else last_name(node)) == function.name)
    if path and names:
        reader.bound[names[0]] = path[:-1]
    reader.count, reader.path = count, ()
