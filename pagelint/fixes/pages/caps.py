"""PGL205's code: a maximum for the page size, where the size is read or declared."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.draft import require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet, show, top_of
from pagelint.flow.events.pages import Page
from pagelint.project.symbols import Variable, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import calls, conditions, nodes, values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_MOST = 100
# A link that asks for more wants every row.
_MOST_ASKED = 1000


def size_cap(evidence: Evidence, seen: Occurrence[Page], site: Span) -> Fix | None:
    """`site` is where the finding stands: the paginator, or the size's source."""
    pager = seen.action.pager

    def build(snippet: Snippet) -> None:
        ref = nodes.around(evidence.index, site)
        if pager and pager.uncapped:
            _set_maximum(snippet, ref, seen)
        elif isinstance(ref.node, facts.Parameter | facts.Assign) and ref.node.annotation:
            _bound_declaration(snippet, ref)
        else:
            _cap_value(snippet, ref, seen)

    return show(evidence, "Cap the size", build)


def _most(snippet: Snippet, ref: NodeRef) -> int:
    """No less than a default in the code, or a size that the project's own links ask for."""
    index, found = snippet.evidence.index, [_MOST]
    for one in variables.below(ref):
        value = index.constant(ref.module, one.node)
        if str(value).isdecimal():
            found.append(int(str(value)))
        elif isinstance(value, str) and value.isidentifier():
            found += _asked_for(snippet, value)
    if isinstance(ref.node, facts.Parameter):
        found += _asked_for(snippet, ref.node.name)
    return max(found)


def _asked_for(snippet: Snippet, name: str) -> Iterator[int]:
    """The numbers in URLs such as `?size=500`, and those that a template's menus and tags offer."""
    sources, found = snippet.evidence.index.sources, list[str]()
    for path in {site.path for site in references.occurrences(snippet.evidence, name)}:
        text = sources.text(path).text
        found += re.findall(rf"[?&;]{name}=(\d{{1,9}})\b", text)
        if not path.endswith(".py"):
            tags = " ".join(re.findall(r"\{[{%].*?[%}]\}", text))
            found += re.findall(rf"""\b{name}(?:_\w+)?["'\s=:]+(\d{{1,9}})\b""", tags)
            menus = re.findall(rf"""(?s)<select[^>]*\bname=["']?{name}\b(.*?)</select""", text)
            found += re.findall(r"\b\d{1,9}\b(?![%\w])", " ".join(map(_unstyled, menus)))
    require(all(int(number) <= _MOST_ASKED for number in found))
    yield from map(int, found)


def _unstyled(html: str) -> str:
    return re.sub(r"""\b(class|style)=(".*?"|'.*?')""", "", html)


def _capped(snippet: Snippet, number: str, source: NodeRef) -> str:
    """The default must be known, or the cap might cut it."""
    for one in variables.below(source):
        node, default = one.node, None
        require(not _is_read_again(one))
        if isinstance(node, facts.Call) and one.method_call:
            default = argument(node, 1, "default")
        elif isinstance(node, facts.Boolean):
            default = node.operands[-1]
        is_known = default is None or isinstance(default, facts.Constant)
        require(is_known or snippet.evidence.index.constant(one.module, default) is not None)
    return f"min({number}, {_most(snippet, source)})"


def _add_keyword(snippet: Snippet, call: NodeRef, option: str) -> None:
    node = call.node
    if not isinstance(node, facts.Call) or any(one.name is None for one in node.keywords):
        raise Unfixable
    require(keyword(node, option.partition("=")[0]) is None)
    before = call.source[: node.end - 1].rstrip()
    require("#" not in before.rpartition("\n")[2])
    gap = "" if before.endswith("(") else " " if before.endswith(",") else ", "
    snippet.edit(Span(call.site.path, len(before), len(before)), gap + option)


def _set_maximum(snippet: Snippet, ref: NodeRef, seen: Occurrence[Page]) -> None:
    pager = seen.action.pager
    assert pager is not None
    record, node = pager.paginator, ref.node
    require(record.maximum_as)
    holder = next((one for one in ref.upwards() if isinstance(one.node, facts.Class)), None)
    line = f"{record.maximum} = {_most(snippet, holder or ref)}"
    if record.maximum_as == "argument":
        require(ref.site == seen.event.site)
        if isinstance(node, facts.Name):
            module = f"{record.calls[0].partition('.')[0]}.pagination"
            given = snippet.library(top_of(ref), pager.name, module)
            return snippet.edit(ref.site, f"{ref.text}({given}, {line.replace(' ', '')})")
        return _add_keyword(snippet, ref, f"{record.maximum}={_most(snippet, ref)}")
    if pager.name != record.name and holder and isinstance(holder.node, facts.Class):
        body = holder.node.body.get()
        require(body and holder.node.name == pager.name and record.maximum not in holder.source)
        return snippet.insert_before(holder.child(body[0]), line)
    # The library's own class, named by the view, needs a subclass.
    require(isinstance(node, facts.Assign) and node.value and last_name(node.value) == record.name)
    assert isinstance(node, facts.Assign) and node.value
    name = snippet.fresh(ref, f"Capped{record.name}")
    snippet.define(ref, f"class {name}({ref.text_of(node.value)}):\n    {line}")
    snippet.replace(ref.child(node.value), name)


def _bound_declaration(snippet: Snippet, ref: NodeRef) -> None:
    """A typed parameter of FastAPI or ninja, or a field of a pydantic model."""
    node, bound = ref.node, f"le={_most(snippet, ref)}"
    if isinstance(node, facts.Assign):
        _check_own_sizes(snippet, last_name(node.targets[0]), _most(snippet, ref))
    # With a default of None, a request that names no size would still get every row.
    given = getattr(node, "default", None) or getattr(node, "value", None)
    given = argument(given, 0, "default") if isinstance(given, facts.Call) else given
    require(not isinstance(given, facts.Constant) or given.value is not None)
    makers = [one for one in variables.below(ref) if isinstance(one.node, facts.Call)]
    if declared := [one for one in makers if last_name(one.node) in ("Query", "Field")]:
        return _add_keyword(snippet, declared[0], bound)
    packages = ref.module.packages
    if isinstance(node, facts.Parameter):
        function = ref.parent.node if ref.parent else None
        require(
            not {"fastapi", "ninja"}.isdisjoint(packages) and getattr(function, "decorators", ())
        )
        # A call from Python would get the declaration as its default.
        require(not any(references.uses(snippet.evidence, getattr(function, "name", ""))))
        maker, source = "Query", "fastapi" if "fastapi" in packages else "ninja"
    else:
        cls = calls.class_of(snippet.evidence.index, ref)
        bases = snippet.evidence.index.library_bases(cls) if cls else ()
        require(any(base.startswith(("pydantic.", "ninja.")) for base in bases))
        require(not ref.functions and not makers)
        maker, source = "Field", "pydantic"
    annotation = ref.child(getattr(node, "annotation", node))
    require(windows.words(annotation.text) <= {"int", "None", "Optional"})
    default = getattr(node, "default", None) or getattr(node, "value", None)
    made = snippet.library(top_of(ref), maker, source)
    if default:
        snippet.replace(ref.child(default), f"{made}({ref.text_of(default)}, {bound})")
    else:
        annotated = snippet.library(top_of(ref), "Annotated", "typing")
        snippet.replace(annotation, f"{annotated}[{annotation.text}, {made}({bound})]")


def _check_own_sizes(snippet: Snippet, name: str, most: int) -> None:
    """The project's own code may ask for more than the cap, or for all rows with -1."""
    for site in references.occurrences(snippet.evidence, name):
        text = snippet.evidence.index.sources.text(site.path).text
        if given := re.match(r" ?==? ?(-?\d+)", text[site.end : site.end + 20]):
            require(0 <= int(given[1]) <= most)


def _cap_value(snippet: Snippet, ref: NodeRef, seen: Occurrence[Page]) -> None:
    """Where the size is turned into a number, or else where it is used as one."""
    page, limit = nodes.at(snippet.evidence.index, seen.event.site), seen.action.query.limit
    size = windows.words(snippet.evidence.text(limit.site)) if limit and limit.site else set()
    # Where the limit is only applied if a size is given, a request without one is still unbounded.
    tests = (test for _, (test, _) in conditions.tests_around(page)) if page else ()
    require(all(size.isdisjoint(windows.words(test.text)) for test in tests))
    outer = ref.parent
    while outer and isinstance(outer.node, facts.Boolean):
        ref, outer = outer, outer.parent
    require(not _is_checked(ref))
    if outer and last_name(outer.node) == "int" and isinstance(outer.node, facts.Call):
        return snippet.replace(outer, _capped(snippet, outer.text, outer))
    uses = values.uses_of(ref) if values.variable_of(ref) else []
    numbers = [one.parent for one in uses if one.parent and calls.is_builtin(one.parent, "int")]
    if uses and len(numbers) == len(uses):
        for made in numbers:
            snippet.replace(made, _capped(snippet, made.text, ref))
        return None
    node = ref.node
    if isinstance(node, facts.Call) and last_name(keyword(node, "type")) == "int":
        require(_has_default(node))
        return snippet.replace(ref, _capped(snippet, ref.text, ref))
    # Any other use would go on with the size that was asked for.
    require(len(uses) < 2)
    used = snippet.at(limit.site if limit else None)
    # In `[start:stop]` the size is no expression of its own, and a size of None is no number.
    holder = used.parent.node if used.parent else None
    require(getattr(holder, "lower", None) is None and used.site != seen.event.site)
    require(not isinstance(snippet.evidence.index.resolve(used.module, used.node), Variable))
    source = variables.value_of(used)
    require(last_name(source.node) == "int" or _has_default(source.node))
    number = used.text if last_name(source.node) == "int" else f"int({used.text})"
    # An offset or a number of pages that is computed from the size must get the same one.
    require(source == used or len(values.uses_of(source)) == 1)
    snippet.replace(used, _capped(snippet, number, source))


def _is_read_again(size: NodeRef) -> bool:
    """Whether the function takes the size from the request a second time, and so without a cap."""
    inside = variables.below(variables.function_of(size)) if size.functions else ()
    is_read = size.method_call or isinstance(size.node, facts.Subscript)
    return bool(is_read) and any(one != size and one.text == size.text for one in inside)


def _has_default(read: facts.Node) -> bool:
    """Whether a call such as `get("size", 20)` gives something other than None by default."""
    default = argument(read, 1, "default") if isinstance(read, facts.Call) else None
    return default is not None and getattr(default, "value", default) is not None


def _is_checked(size: NodeRef) -> bool:
    """Whether the function holds the size against a bound of its own, which a cap would hide.

    Or it has a size that means "all rows", which a cap would let through.
    """
    statement = size.statement.node
    target = statement.targets[0] if isinstance(statement, facts.Assign) else None
    if not isinstance(target, facts.Name) or not size.functions:
        return False
    for read in variables.mentions(size, target.id)[0]:
        use = read.parent if read.parent and calls.is_builtin(read.parent, "int") else read
        test = use.holder
        if isinstance(test, facts.Boolean) and getattr(test.operands[-1], "value", 0) is None:
            return True
        if isinstance(test, facts.Compare) and {"==", "!=", "in"}.intersection(test.ops):
            return True
        if isinstance(test, facts.Compare) and {"<", "<=", ">", ">="}.intersection(test.ops):
            others = (one for one in test.operands if one is not use.node)
            if any(getattr(one, "value", None) not in (0, 1) for one in others):
                return True
    return False
