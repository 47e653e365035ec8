"""The code that takes a count for each row, and how it can read a ready number instead."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from pagelint.fixes.counts import declarations, numbers
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.draft import Draft, require
from pagelint.project.symbols import ClassInfo, keyword, last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

Path = tuple[str, ...]


@dataclass
class Reader:
    # What gives the number: an expression, a field's declaration, or a name in a list of fields.
    ref: NodeRef
    # The row's variable; "" in a declaration.
    row: str = ""
    # The serializer, table or admin that the code is part of.
    owner: ClassInfo | None = None
    # The call that counts, and the attributes of the row that each of its variables stands for.
    count: NodeRef | None = None
    bound: dict[str, Path] = field(default_factory=dict)
    # Where there is no such call: the attributes that lead from the row to the number.
    path: Path = ()
    # The calls and includes from the loop to the count, and how many of them precede `ref`.
    way: list[NodeRef] = field(default_factory=list)
    depth: int = 0
    # Assignments that only serve the count: those that hold its result, and those that build it.
    carriers: list[NodeRef] = field(default_factory=list)
    builders: list[NodeRef] = field(default_factory=list)

    @property
    def in_helper(self) -> bool:
        """Whether it is in a function that other code may call with any row."""
        return self.depth > 0 and self.ref.site.path.endswith(".py")

    @property
    def forgives(self) -> bool:
        """Whether a null on the way to the count gives nothing, where Python would raise."""
        return not self.row or not self.ref.site.path.endswith(".py")

    @property
    def ready(self) -> str:
        """The `n` of `row.n if hasattr(row, "n") else ...`, if that is what it stands in."""
        choice = self.ref.parent
        if choice is None or not isinstance(choice.node, facts.Conditional):
            return ""
        row, _, name = path_of(choice.node.then).partition(".")
        test = choice.text_of(choice.node.test).replace("'", '"')
        is_else = choice.node.otherwise is self.ref.node and row == self.row
        return name if is_else and test == f'hasattr({row}, "{name}")' else ""

    def read(self, draft: Draft, attribute: str, or_count: bool = False) -> None:
        """Take the row's attribute; with `or_count`, only from a row that has it."""
        ref, code = self.ref, f"{self.row}.{attribute}"
        if self.ready == attribute:
            return
        if not self.row:
            declarations.read(draft, self, attribute, or_count)
        elif not ref.site.path.endswith(".py"):
            require(not or_count)
            draft.edit(ref.site, code)
        elif or_count:
            require(not self.carriers)
            is_whole = ref.parent is not None and ref.parent.block is not None
            margin = ref.indent if is_whole else None
            draft.replace(
                ref, declarations.either(draft, ref, self.row, attribute, ref.text, margin)
            )
        else:
            self.put(draft, code)

    def put(self, draft: Draft, code: str) -> None:
        """Put a Python expression in the count's place."""
        draft.replace(self.ref, code)
        for value in self.carriers:
            draft.remove_statement(value)
        # A query that is built and never run does no harm.
        with suppress(Unfixable):
            for value in self.builders:
                draft.remove_statement(value)


def reader_of(case: Case[Any]) -> Reader:
    """Raises `Unfixable` unless the site gives the count of the loop's own row, and no more."""
    reader = next(readers_of(case))
    require(not reader.depth)
    return reader


def readers_of(case: Case[Any]) -> Iterator[Reader]:
    """Each expression between the loop and the count whose value is the number, outermost first.

    Raises `Unfixable` if there is none.
    """
    event, index = case.event, case.evidence.index
    steps = event.chain[-event.in_loop :]
    require(event.loop is not None)
    require(all(seen.event.chain[-seen.event.in_loop :] == steps for seen in case.group))
    way = [
        (nodes.find if site.path.endswith(".py") else nodes.find_in_template)(index, site)
        for site in steps
    ]
    first = _at_site(case, way[0])
    # What each step's variables stand for. A declaration has one with no name.
    bounds: list[dict[str, Path]] = [{first.row: first.path}]
    for outer, inner in pairwise(way):
        bounds.append(_entered(outer, bounds[-1], inner))
    last = replace(first, way=way, bound=bounds[-1], count=way[-1], path=())
    if way[-1].site.path.endswith(".py") and (first.row or len(way) > 1):
        number = numbers.number_of(way[-1], case.query.orm)
        builders = list(numbers.builders(way[-1]))
        last = replace(last, ref=number.ref, carriers=number.carriers, builders=builders)
    elif getattr(way[-1].module, "language", "") == "jinja":
        last = replace(last, ref=way[-1])
    else:
        path = row_path(way[-1].node, bounds[-1]) if first.row else first.path
        last = replace(last, ref=way[-1], count=None, path=path or ())
    found = [replace(last, depth=len(way) - 1)]
    while (inner_reader := found[0]).depth and _is_all_it_does(inner_reader):
        depth = inner_reader.depth - 1
        ref = numbers.awaited(way[depth])
        if inner_reader.ref.functions[0].is_async and ref is way[depth]:
            break
        found.insert(0, replace(last, ref=ref, depth=depth, carriers=[], builders=[]))
    for reader in found[1:] if found[0].depth == 0 else found:
        reader.row = next((name for name, path in bounds[reader.depth].items() if not path), "")
    found = [reader for reader in found if reader.row or not reader.depth]
    require(found)
    return iter(found)


def _at_site(case: Case[Any], ref: NodeRef) -> Reader:
    if not ref.site.path.endswith(".py"):
        return Reader(ref, _template_row(case, ref))
    if ref.functions or _is_plain_loop(case):
        return Reader(ref, *_python_row(case, ref))
    return _declared(case, ref)


def row_path(node: facts.Node, bound: dict[str, Path]) -> Path | None:
    """The attributes of the row that `a.b.c` names."""
    first, *rest = path_of(node).split(".")
    return (*bound[first], *rest) if first in bound else None


def _is_plain_loop(case: Case[Any]) -> bool:
    return all(seen.event.loop and seen.event.loop.kind == "loop" for seen in case.group)


def loop_around(case: Case[Any], ref: NodeRef) -> NodeRef:
    """The `for` or clause that goes over the rows, or the function that a call gives them to."""
    sites = {seen.event.loop.site for seen in case.group if seen.event.loop}
    require(len(sites) == 1)
    for outer in ref.upwards():
        for node in getattr(outer.node, "clauses", (outer.node,)):
            iterable = getattr(node, "iterable", None)
            if iterable is not None and outer.module.site(iterable) in sites:
                return outer if node is outer.node else outer.child(node)
        if isinstance(outer.node, facts.Function) and outer.node.name == "<lambda>":
            call = next(one for one in outer.upwards() if one.block or type(one.node) is facts.Call)
            require(call.site.holds(*sites))
            return outer
    raise Unfixable


def _row_variable(loop: NodeRef) -> str:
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


def _python_row(case: Case[Any], ref: NodeRef) -> tuple[str, ClassInfo | None]:
    if _is_plain_loop(case):
        loop = loop_around(case, ref)
        row = _row_variable(loop)
        inside = loop.parent if isinstance(loop.node, facts.Clause) and loop.parent else loop
        names = (one for one in variables.below(inside) if path_of(one.node) == row)
        require(
            sum(1 for name in names if variables.binder(name)) == (loop.node not in ref.functions)
        )
        return row, None
    owner, method = class_of(case.evidence.index, ref), ref.functions[-1]
    names_given = [parameter.name for parameter in method.parameters[1:]]
    is_table = any(seen.event.loop and seen.event.loop.kind == "table" for seen in case.group)
    require(owner and ("record" in names_given if is_table else len(names_given) == 1))
    row = "record" if is_table else names_given[0]
    require(len(variables.mentions(ref, row)[1]) == 1 and len(ref.functions) == 1)
    return row, owner


def _template_row(case: Case[Any], ref: NodeRef) -> str:
    loop = loop_around(case, ref)
    assert isinstance(loop.node, facts.For)
    require(isinstance(loop.node.target, facts.Name))
    row = last_name(loop.node.target)
    for node in walk(loop.node.body, bodies=True):
        targets = [getattr(node, "target", None), *getattr(node, "targets", ())]
        names = [path_of(t) if isinstance(t, facts.Node) else t for t in targets]
        bindings = () if node is ref.node else getattr(node, "bindings", ())
        require(row not in (*names, *(k.name for k in bindings)))
    return row


def _declared(case: Case[Any], ref: NodeRef) -> Reader:
    node, index = ref.node, case.evidence.index
    kinds = {seen.event.loop and seen.event.loop.kind for seen in case.group}
    if (
        kinds == {"admin"}
        and isinstance(node, facts.Constant)
        and declarations.is_admin_column(ref)
    ):
        path = tuple(str(node.value).split("__"))
        return Reader(ref, "", class_of(case.evidence.index, ref), path=path)
    require(kinds == {"serializer"})
    if isinstance(node, facts.Constant) and (meta := ref.statement.parent) and meta.parent:
        return Reader(ref, "", class_of(case.evidence.index, meta.parent), path=(str(node.value),))
    if not isinstance(node, facts.Assign) or not isinstance(node.value, facts.Call):
        raise Unfixable
    given = keyword(node.value, "source")
    source = index.constant(ref.module, given) if given else last_name(node.targets[0])
    require(isinstance(source, str) and not last_name(node.value).endswith("MethodField"))
    owner = class_of(case.evidence.index, ref)
    return Reader(ref, "", owner, path=tuple(str(source).split(".")))


def _entered(call: NodeRef, own: dict[str, Path], inner: NodeRef) -> dict[str, Path]:
    """What the variables around `inner` stand for, when the call or include leads there."""
    node = numbers.unawaited(call).node
    if isinstance(node, facts.Include):
        given = {k.name: row_path(k.value, own) for k in node.bindings if k.name}
        known = given if node.only else given | {n: p for n, p in own.items() if n not in given}
        require(not inner.site.path.endswith(".py") and not inner.functions)
        return {
            name: path
            for name, path in known.items()
            if path is not None and not variables.is_bound(inner.module, name)
        }
    require(len(inner.functions) == 1 and inner.site.path.endswith(".py"))
    function, bound = inner.functions[0], {}
    require(all(last_name(one).endswith(("property", "method")) for one in function.decorators))
    names = [parameter.name for parameter in function.parameters]
    if isinstance(node, facts.Call) and "" not in own:
        require(all(path_of(given) for given in (*node.args, *(k.value for k in node.keywords))))
        listed = names[1:] if names[:1] in (["self"], ["cls"]) else names
        pairs = [*zip(listed, node.args, strict=False), *((k.name, k.value) for k in node.keywords)]
        for name, value in pairs:
            if name and (path := row_path(value, own)) is not None:
                bound[name] = path
        node = node.func
    path = own[""] if "" in own else row_path(node, own)
    require((path[-1] if path else last_name(node)) == function.name)
    if path and names:
        bound[names[0]] = path[:-1]
    require(all(len(variables.mentions(inner, name)[1]) == 1 for name in bound))
    return bound


def _is_all_it_does(reader: Reader) -> bool:
    """Whether the function around the reader does nothing but return the number."""
    ref = reader.ref
    if not ref.site.path.endswith(".py"):
        return False
    *others, last = ref.functions[0].body.get()
    spent = [value.statement.node for value in (*reader.carriers, *reader.builders)]
    if not isinstance(last, facts.Exit) or last.kind != "return" or last.value is None:
        return False
    is_number = ref.text_of(last.value) in (ref.text, f"{ref.text} or 0", f"int({ref.text})")
    return is_number and ref.statement.node is last and all(node in spent for node in others)
