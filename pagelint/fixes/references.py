"""Finds every use of a name in the project, to learn whether the analysis has seen them all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from pagelint.project import hints
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_LOOKING_UP = ("getattr", "globals", "vars", "eval", "import_string", "methodcaller")


def occurrences(evidence: Evidence, word: str) -> list[Span]:
    """Each place where the text stands as a whole word, in Python files and templates."""
    return evidence.derived(_search, word)


def _search(evidence: Evidence, word: str) -> list[Span]:
    return evidence.index.sources.places_of(word)


def nodes_saying(evidence: Evidence, word: str) -> list[NodeRef]:
    """The innermost node around each such place in a Python file."""
    return evidence.derived(_locate, word)


def _locate(evidence: Evidence, word: str) -> list[NodeRef]:
    found = (nodes.holding(evidence.index, site) for site in occurrences(evidence, word))
    return [ref for ref in found if ref is not None]


def in_routine_code(evidence: Evidence, *words: str) -> Iterator[NodeRef]:
    """As `nodes_saying`, outside tests and migrations."""
    for word in words:
        for ref in nodes_saying(evidence, word):
            if not hints.test_code(ref.module.path) and "migrations/" not in ref.module.path:
                yield ref


def definitions(evidence: Evidence, name: str) -> Iterator[NodeRef]:
    """The project's functions and methods of that name."""
    for ref in nodes_saying(evidence, f"def {name}"):
        if isinstance(ref.node, facts.Function) and ref.node.name == name:
            yield ref


def uses(evidence: Evidence, name: str) -> Iterator[NodeRef]:
    """The Python expressions and strings that say the name; not its definition or imports.

    Raises `Unfixable` if it is imported under another name.
    """
    for ref in nodes_saying(evidence, name):
        node = ref.node
        if isinstance(node, facts.Import) and re.search(rf"\b{name}\s+as\b", ref.text):
            raise Unfixable
        if isinstance(node, facts.Name | facts.Attribute | facts.Constant):
            yield ref


def subclasses(evidence: Evidence, cls: ClassInfo) -> list[NodeRef]:
    """Where other classes name it as a base."""
    return [
        use
        for use in uses(evidence, cls.name)
        if use.parent and isinstance(use.parent.node, facts.Class) and means(evidence, use, cls)
    ]


def means(evidence: Evidence, use: NodeRef, cls: ClassInfo) -> bool:
    """False only if the use is known to be of something else."""
    if isinstance(use.node, facts.Constant):
        return str(use.node.value).endswith(f".{cls.name}")
    found = evidence.index.resolve(use.module, use.node)
    is_super = use.parent is not None and last_name(use.parent.node) == "super"
    return not is_super and (found is cls or not isinstance(found, ClassInfo))


def may_call(use: NodeRef, function: str) -> bool:
    """False for a string that neither holds a call of the function, nor looks it up."""
    if not isinstance(use.node, facts.Constant):
        return True
    finder = last_name(getattr(use.holder, "value", use.holder))
    return f"{function}(" in use.text or finder in _LOOKING_UP


def is_rebound(evidence: Evidence, name: str) -> bool:
    """Whether a module's variable of that name may be given another value later on."""
    for site in occurrences(evidence, name):
        text = evidence.index.sources.text(site.path).text
        before = text[nodes.line_start(text, site.start) : site.start]
        is_set = before.endswith(".") and re.match(r"\s*[-+*|]?=[^=]", text[site.end :][:9])
        if is_set or before.lstrip().startswith("global "):
            return True
    return False


def frame_reader(evidence: Evidence) -> str:
    """Why a local variable may have readers that never say its name, or ""."""
    is_read = any(site.path.endswith(".py") for site in occurrences(evidence, "f_locals"))
    return "the project reads other functions' variables through `f_locals`" if is_read else ""


def are_all_callers_seen(
    evidence: Evidence, function: str, group: Iterable[Occurrence[Any]]
) -> bool:
    """Whether each call of a function of that name is on the way to one of these events."""
    steps = {site for seen in group for site in seen.event.chain}
    try:
        return all(
            ref.site in steps or (ref.parent is not None and ref.parent.site in steps)
            for ref in uses(evidence, function)
            if may_call(ref, function)
        )
    except Unfixable:
        return False
