"""What a view and its templates ask of a paginator's page, and whether a seek's page has it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.fixes.draft import require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet
from pagelint.project.layout import is_jinja
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, ModuleInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable


@dataclass(frozen=True)
class Interface:
    language: facts.Language
    # The rest of the class of a seek's page, and the attributes that it keeps.
    members: str
    kept: tuple[str, ...]


DJANGO = Interface(
    "django",
    "        self.object_list = self\n\n"
    "    def has_next(self):\n        return self.cursor is not None\n\n"
    "    def next_page_number(self):\n        return self.cursor\n\n"
    "    has_other_pages = has_next",
    ("object_list", "has_next", "next_page_number", "has_other_pages"),
)
FLASK = Interface(
    "jinja",
    "        self.items, self.per_page = self, size\n"
    "        self.has_next, self.next_num = self.cursor is not None, self.cursor",
    ("items", "per_page", "has_next", "next_num"),
)
_IN_CONTEXT = {"paginator", "page_obj", "object_list"}
_BACK = ("has_previous", "has_prev")
_NEXT = ("next_page_number", "next_num")


def adapt(
    snippet: Snippet,
    page: NodeRef,
    paginator_uses: list[NodeRef],
    interface: Interface,
) -> list[Span]:
    """Takes out what reports page numbers, and gives those places. Raises if more needs them."""
    removed: list[Span] = []
    is_linked = False
    for use in paginator_uses:
        windows.remove_entry(snippet, use)
        removed.append([use, *values.following(use)][-1].site)
    for use in values.uses_of(page):
        holder = use.parent.node if use.parent else None
        if use != page and values.variable_of(page):
            # On another branch the variable holds a page that still goes by its number.
            others = (one for one in variables.reaching(use, use.text) if one != page.statement)
            retry = page.statement.parent
            is_try = retry is not None and isinstance(retry.node, facts.Try)
            require(all(retry and is_try and retry.site.holds(one.site) for one in others))
        if any(site.holds(use.site) for site in removed) or windows.takes_a_list(use):
            continue
        if isinstance(holder, facts.Attribute) and holder.name not in interface.kept:
            windows.remove_entry(snippet, use)
            removed.append([use, *values.following(use)][-1].site)
        elif isinstance(holder, facts.Attribute):
            assert use.parent is not None
            is_linked |= holder.name in _NEXT
            # The rows are a list now, where Django's page held a query.
            require(not values.next_call(use.parent) or holder.name != "object_list")
        elif isinstance(holder, facts.Call):
            require(any(one.name == "many" for one in holder.keywords))  # a serializer
        else:
            require(isinstance(holder, facts.Dictionary | facts.Keyword | facts.Assign))
            strings = variables.below(variables.function_of(use))
            names = [getattr(one.node, "value", None) for one in strings]
            names = [name for name in names if isinstance(name, str) and name.endswith(".html")]
            _check_templates(snippet, use.site.path, names, interface, _context_keys(use))
            is_linked = True
    # The client must be given the cursor.
    require(is_linked)
    snippet.notes.append("the next page's number is now a cursor; a number gives the first page.")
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
    _check_templates(
        snippet,
        view.path,
        [template],
        DJANGO,
        {*_IN_CONTEXT, str(rows or f"{model.name.lower()}_list")},
    )


def _check_templates(
    snippet: Snippet, user: str, names: list[object], interface: Interface, held: set[str]
) -> None:
    """`held` has the names under which the templates may get the page."""
    require(names)
    found = [
        node for one in _reached(snippet, user, names, interface.language) for node in one.body
    ]
    # A seek's page has no way back, so what hangs on one is left out, in both languages.
    every = list(walk(found, bodies=True))
    backwards = (n for n in every if isinstance(n, facts.Branch) and last_name(n.test) in _BACK)
    left_out = {part for node in backwards for part in walk([node], bodies=True)}
    for node in (one for one in every if one not in left_out):
        if isinstance(node, facts.Attribute):
            require(last_name(node.value) not in held or node.name in interface.kept)
            require(last_name(node.value) != "object_list")
        elif isinstance(node, facts.Name):
            require(node.id != "paginator")
        elif isinstance(node, facts.Include):
            require(isinstance(node.template, facts.Constant))
        # What a tag, a macro or a partial asks of the page under another name is not followed.
        given = (
            *getattr(node, "args", ()),
            *getattr(node, "keywords", ()),
            *getattr(node, "bindings", ()),
        )
        for part in given:
            value = part.value if isinstance(part, facts.Keyword) else part
            is_same = (
                isinstance(part, facts.Keyword)
                and not isinstance(node, facts.Tag)
                and part.name in held
            )
            require(is_same or not isinstance(value, facts.Name) or value.id not in held)
        require(not (isinstance(node, facts.Tag) and re.search("pag(e|in)", node.name)))
    # Without a link that carries the cursor, no second page can be reached.
    require(any(last_name(node) in _NEXT for node in every))
    note = 'the "next" link now carries the cursor, and there is no "previous" link.'
    snippet.notes += [note] if note not in snippet.notes else []


def _reached(
    snippet: Snippet, user: str, names: list[object], language: facts.Language
) -> Iterator[ModuleInfo]:
    """The templates of those names and all that they bring in. The project must have them all."""
    index, seen = snippet.evidence.index, set()
    for name in names:
        require(isinstance(name, str))
        path = index.layout.template(str(name), user)
        if path is None:
            raise Unfixable
        if path in seen:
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
