"""What a view and its templates ask of a paginator's page, and whether a seek's page has it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.fixes.draft import require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet
from pagelint.flow.events.pages import Page
from pagelint.project.layout import is_jinja
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, ModuleInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence


@dataclass(frozen=True)
class Interface:
    language: facts.Language
    # The rest of the class of a seek's page, and the attributes that it keeps.
    members: str
    kept: tuple[str, ...]
    # What only a numbered page has.
    numbered: tuple[str, ...]


DJANGO = Interface(
    "django",
    "        self.object_list = self\n\n"
    "    def has_next(self):\n        return self.cursor is not None\n\n"
    "    def next_page_number(self):\n        return self.cursor\n\n"
    "    has_other_pages = has_next",
    ("object_list", "has_next", "next_page_number", "has_other_pages"),
    ("paginator", "num_pages", "page_range", "previous_page_number", "start_index", "number"),
)
FLASK = Interface(
    "jinja",
    "        self.items, self.per_page = self, size\n"
    "        self.has_next, self.next_num = self.cursor is not None, self.cursor",
    ("items", "per_page", "has_next", "next_num"),
    ("iter_pages", "pages", "page", "total", "prev_num"),
)
_IN_CONTEXT = {"paginator", "page_obj", "object_list"}


def adapt(
    snippet: Snippet,
    page: NodeRef,
    paginator_uses: list[NodeRef],
    interface: Interface,
    group: list[Occurrence[Page]],
) -> list[Span]:
    """Takes out what reports page numbers, and gives those places. Raises if more needs them."""
    removed: list[Span] = []
    for use in paginator_uses:
        windows.remove_entry(snippet, use)
        removed.append([use, *values.following(use)][-1].site)
    for use in values.uses_of(page):
        holder = use.parent.node if use.parent else None
        if any(site.holds(use.site) for site in removed) or windows.takes_a_list(use):
            continue
        if isinstance(holder, facts.Attribute) and holder.name not in interface.kept:
            windows.remove_entry(snippet, use)
            removed.append([use, *values.following(use)][-1].site)
        elif isinstance(holder, facts.Attribute):
            assert use.parent is not None
            # The rows are a list now, where Django's page held a query.
            require(not values.next_call(use.parent) or holder.name != "object_list")
        elif isinstance(holder, facts.Exit):
            require(all(len(seen.event.chain) == 1 for seen in group))
        elif isinstance(holder, facts.Call):
            require(any(one.name == "many" for one in holder.keywords))  # a serializer
        else:
            require(isinstance(holder, facts.Dictionary | facts.Keyword | facts.Assign))
            strings = variables.below(variables.function_of(use))
            names = [getattr(one.node, "value", None) for one in strings]
            names = [name for name in names if isinstance(name, str) and name.endswith(".html")]
            _check_templates(snippet, use.site.path, names, interface, _context_keys(use))
    if removed:
        snippet.notes.append("a seek has no page numbers or total, so what reported them goes.")
    return removed


def _context_keys(use: NodeRef) -> set[str]:
    """The names that a dictionary, a keyword or `context["name"] = ...` gives the value."""
    holder = use.holder
    if isinstance(holder, facts.Keyword):
        return {holder.name or ""}
    keys = [getattr(target, "index", None) for target in getattr(holder, "targets", ())]
    if isinstance(holder, facts.Dictionary):
        keys = [
            key for key, value in zip(holder.keys, holder.values, strict=True) if value is use.node
        ]
    return {str(key.value) for key in keys if isinstance(key, facts.Constant)}


def check_view(snippet: Snippet, view: ClassInfo, model: Model) -> None:
    """Raises `Unfixable` unless only its template reads the page of a list view."""
    index = snippet.evidence.index
    own = (index.member(view, name) for name in ("context_object_name", "template_name"))
    rows, template = (
        index.constant(one.scope, one.value) if isinstance(one, Variable) else None for one in own
    )
    for node in walk([cls.node for cls in index.ancestors(view)], bodies=True):
        given = getattr(node, "args", ()) if last_name(node) == "get" else ()
        for key in (getattr(node, "index", None), *given):
            require(not isinstance(key, facts.Constant) or key.value not in {rows, *_IN_CONTEXT})
    require(not index.member(view, "get_template_names"))
    if not index.member(view, "template_name"):
        template = f"{model.app}/{model.name.lower()}_list.html"
    _check_templates(snippet, view.path, [template], DJANGO, {"paginator", "page_obj"})


def _check_templates(
    snippet: Snippet, user: str, names: list[object], interface: Interface, held: set[str]
) -> None:
    """`held` has the names under which the templates may get the page."""
    require(names)
    templates = list(_reached(snippet, user, names, interface.language))
    nodes = {one.path: list(walk(one.body, bodies=True)) for one in templates}
    read = {
        path: {node.name for node in found if isinstance(node, facts.Attribute)}
        for path, found in nodes.items()
    }
    # What a tag of the project's asks of the page is not in the templates.
    tags = [node for found in nodes.values() for node in found if isinstance(node, facts.Tag)]
    given = (part for tag in tags for part in (*tag.args, *(one.value for one in tag.keywords)))
    require(not any(isinstance(part, facts.Name) and part.id in held for part in given))
    numbered = sorted(path for path in read if not read[path].isdisjoint(interface.numbered))
    if not templates:
        snippet.notes.append('the template keeps its "next" link, and loses its other page links.')
    if not numbered:
        return
    # Jinja fails on what is missing. Django leaves it out, which must not hide the next link.
    require(interface.language == "django" and not any(map(is_jinja, read)))
    require(any("next_page_number" in names for names in read.values()))
    tests = (n.test for found in nodes.values() for n in found if isinstance(n, facts.Branch))
    require(
        not any(last_name(part) in ("paginator", "num_pages", "number") for part in walk(tests))
    )
    require(all(map(str.isprintable, numbered)))
    note = f'the "next" link now carries the cursor; {numbered[0]} loses its other page links.'
    snippet.notes += [note] if note not in snippet.notes else []


def _reached(
    snippet: Snippet, user: str, names: list[object], language: facts.Language
) -> Iterator[ModuleInfo]:
    """The templates of those names and all that they bring in, as far as the project has them."""
    index, seen = snippet.evidence.index, set()
    for name in names:
        require(isinstance(name, str))
        path = index.layout.template(str(name), user)
        if path is None or path in seen:
            continue
        seen.add(path)
        template = index.template(path, "jinja" if is_jinja(path) else language)
        require(isinstance(template, ModuleInfo))
        assert isinstance(template, ModuleInfo)
        yield template
        for node in walk(template.body, bodies=True):
            if isinstance(node, facts.Include | facts.Extends | facts.MacroImport):
                given = (getattr(part, "value", None) for part in walk([node.template]))
                names += [value for value in given if isinstance(value, str)]
