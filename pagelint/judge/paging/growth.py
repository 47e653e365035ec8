"""Whether a set of rows grows, by the evidence in the project."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.events.pages import Creation
from pagelint.flow.values.query import Parent, Query
from pagelint.judge.evidence import Occurrence
from pagelint.judge.paging import orders
from pagelint.project.schema import FOREIGN, Field, Model
from pagelint.project.symbols import ClassInfo
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_POSITIONS = {"position", "order", "ordering", "sort", "sortorder", "sortkey", "sortindex"}
_POSITIONS |= {"displayorder", "orderindex", "menuorder", "sortposition"}
# What one owner sets up a few of.
_SETTINGS = re.compile(
    "(Address|Token|Key|Settings?|Preference|Role|Rule|Layout|Template|Web[hH]ook|Credential)$"
)
# What the whole installation has one of for each name.
_CONFIGURATION = re.compile("(Variable|Settings?|Config|Configuration|FeatureFlag)$")
_PEOPLE, _OF_PEOPLE = ("User", "Customer"), ("Profile", "Membership", "Device")
# Words in a file's path: code for administrators, and code that fills a new database.
_ADMIN = {"admin", "dashboard", "management", "manage", "control", "backoffice", "staff", "panel"}
_SEEDING = {"migrations", "alembic", "fixtures", "populate", "seed", "seeds", "factories", "demo"}
_SEEDING |= {"install", "setup", "bootstrap", "testutils", "testing", "fake", "faker"}
# The frameworks' own tables that only administrators fill.
_SMALL_ELSEWHERE = {
    FOREIGN + name for name in ("group", "permission", "contenttype", "site", "flatpage")
}
# The database's catalogue, and the books that migration tools keep.
_CATALOGUE = re.compile(r"(sqlite|pg)_\w+|alembic_version|django_migrations")
_NO_TABLE = re.compile(r"\bfrom\s+(information_schema\.|\w+\()", re.I)
_ENUMERATED = re.compile(r"\bchoices\s*=|Enum\w*\(")
_BY_CALENDAR = re.compile(r"Trunc(Month|Quarter|Year)|Extract[A-Z]|['\"](month|quarter|year)['\"]")


@dataclass(frozen=True, slots=True)
class Growth:
    """Why a set is taken to grow, as a clause, and the code that shows it."""

    reason: str
    site: Span | None = None


def growth(evidence: Evidence, query: Query) -> Growth | None:
    """None if the set is bounded or likely small."""
    if query.inner is not None and (query.inner.limit or not growth(evidence, query.inner)):
        return None
    model = evidence.schema[query.model]
    held = set(orders.fixed(query.filters, ("=", "in")))
    if evidence.is_bounded(model.key) or any(key <= held for key in orders.unique_keys(model)):
        return None
    if _is_one_owners_settings(model, query) or (not model.fields and _NO_TABLE.search(query.text)):
        return None
    if query.group and all(_has_few_values(evidence, query, name) for name in query.group):
        return None
    if _is_one_for_each_of_few(evidence, query) or _is_named_as_few(evidence, query):
        return None
    return _verdict(evidence, model)


def grows(evidence: Evidence, query: Query) -> bool:
    return growth(evidence, query) is not None


def _verdict(evidence: Evidence, model: Model) -> Growth | None:
    known = evidence.derived(_verdicts)
    if model.key not in known:
        known[model.key] = _of_table(evidence, model)
    return known[model.key]


def _is_one_owners_settings(model: Model, query: Query) -> bool:
    """Whether it is one parent's addresses, tokens or the like, or its entries by `key`."""
    held = set(orders.fixed(query.filters)) & model.fields.keys()
    if any("key" in key and key & held for key in orders.unique_keys(model)):
        return True
    owners = [model.fields[name].target for name in held] + [query.parent and query.parent.model]
    if any(owner and owner.endswith(_PEOPLE) for owner in owners) and model.name.endswith(
        _OF_PEOPLE
    ):
        return True
    return any(owners) and bool(_SETTINGS.search(model.name))


def _has_few_values(evidence: Evidence, query: Query, name: str) -> bool:
    """Whether it is a flag, one of a list of choices, a month, or the key of a small table."""
    computed = next((a.site for a in query.annotations if a.name == name), None)
    if computed is not None:
        return bool(_BY_CALENDAR.search(evidence.text(computed)))
    field = evidence.schema[query.model].find_field(name)
    if field is None:
        return False
    if field.target:
        return is_small(evidence, field.target)
    return field.kind == "boolean" or _is_enumerated(evidence, field)


def _is_enumerated(evidence: Evidence, field: Field) -> bool:
    if field.site is None or not field.site.path.endswith(".py"):
        return False
    text, module = evidence.text(field.site), evidence.index.module(field.site.path)
    types = (evidence.index.lookup(module, name) for name in re.findall(r"\b[A-Z]\w+", text))
    classes = [found for found in types if isinstance(found, ClassInfo)]
    bases = (base for cls in classes for base in evidence.index.library_bases(cls))
    return bool(_ENUMERATED.search(text)) or any(base.startswith("enum.") for base in bases)


def is_small(evidence: Evidence, key: str) -> bool:
    """Whether the whole table is bounded or likely small."""
    return evidence.is_bounded(key) or _verdict(evidence, evidence.schema[key]) is None


def _is_one_for_each_of_few(evidence: Evidence, query: Query) -> bool:
    """Whether the filters hold all of a unique key but one column, and that has few values."""
    held = set(orders.fixed(query.filters))
    model = evidence.schema[query.model]
    # A partial constraint allows any number of rows beside those that it covers.
    partial = [set(index.fields) for index in model.indexes if index.partial]
    rests = (key - held for key in orders.unique_keys(model) if key & held and key not in partial)
    return any(len(rest) == 1 and _has_few_values(evidence, query, *rest) for rest in rests)


def _is_named_as_few(evidence: Evidence, query: Query) -> bool:
    """Whether rows of no known model are spelled as a relation that is small, as `user.tokens`."""
    if query.model != FOREIGN:
        return False
    found = re.match(r"(?:\w+\.)*?(\w+)\.(\w+)(?:\.\w+\(|$)", evidence.text(query.origin))
    owners = evidence.schema.called(found[1]) if found else []
    relation = owners[0].relations.get(found[2]) if found and len(owners) == 1 else None
    if relation is None or relation.target == FOREIGN:
        return False
    parent = Parent(owners[0].key, relation.name)
    return growth(evidence, query.but(model=relation.target, parent=parent)) is None


def _is_configuration(model: Model) -> bool:
    named = any(key in ({"key"}, {"name"}) for key in orders.unique_keys(model))
    return named and bool(_CONFIGURATION.search(model.name))


def _verdicts(evidence: Evidence) -> dict[str, Growth | None]:
    return {}


def _creations(evidence: Evidence) -> dict[str, list[Occurrence[Creation]]]:
    found = defaultdict(list)
    for seen in sorted(evidence.all(Creation), key=lambda seen: seen.event.site):
        model = evidence.schema[seen.action.model]
        if _SEEDING.isdisjoint(_words(seen.event.site.path)):
            for key in (model.key, *model.bases):
                found[key].append(seen)
    return found


def _words(path: str) -> set[str]:
    return set(re.split(r"[/_.]", path.replace("management/commands", "commands")))


def _of_table(evidence: Evidence, model: Model) -> Growth | None:
    if model.key.lower() in _SMALL_ELSEWHERE or _has_position(model):
        return None
    if _is_configuration(model) or (not model.fields and _CATALOGUE.fullmatch(model.name.lower())):
        return None
    made = evidence.derived(_creations).get(model.key, [])
    public = [seen for seen in made if seen.action.how != "admin" and not _by_staff(evidence, seen)]
    # Nearly every model is in the stock admin, but a form made for staff says who fills it;
    # an API for the same rows, or a helper that nothing calls, then serves the same people.
    if any(seen.action.how == "form" and _by_staff(evidence, seen) for seen in made):
        public = [s for s in public if s.action.how != "api" and not _is_unused(evidence, s)]
    if shown := [seen for seen in public if seen.action.certain]:
        best = min(
            shown,
            key=lambda seen: ("commands" in _words(seen.event.site.path), seen.action.how == "api"),
        )
        in_bulk = best.action.how == "bulk"
        reason = (
            "its rows are created in bulk" if in_bulk else "code outside the admin creates rows"
        )
        return Growth(reason, best.event.site)
    by_hand = any(seen.action.how in ("admin", "form") for seen in made)
    if by_hand and not public and not model.name.endswith("User"):
        return None
    return Growth("nothing in sight bounds it")


def _by_staff(evidence: Evidence, seen: Occurrence[Creation]) -> bool:
    """Whether the code is in the project's admin area, or builds on it as a plug-in does."""
    if seen.action.how == "bulk":
        return False
    path, layout = seen.event.site.path, evidence.index.layout
    imports = evidence.index.module(path).imports
    stems = filter(None, (layout.imported(path, node.module, node.level) for node in imports))
    return any(not _ADMIN.isdisjoint(_words(place)) for place in (path, *stems))


def _is_unused(evidence: Evidence, seen: Occurrence[Creation]) -> bool:
    return seen.action.how == "helper" and seen.root.key.rpartition(".")[0] not in evidence.reached


def _has_position(model: Model) -> bool:
    """People only sort by hand what is short."""
    return any(
        field.kind == "integer" and not field.target and name.replace("_", "") in _POSITIONS
        for name, field in model.fields.items()
    )


def declaring(evidence: Evidence, query: Query, found: Growth) -> str:
    """The sentence that says why the set is taken to grow, and how to say otherwise."""
    name = evidence.schema[query.model].name
    if not name:
        return "If the set stays small, add its model to `bounded` in `[tool.pagelint]`"
    return (
        f"`{name}` is taken to grow because {found.reason}; "
        f'if it stays small, add "{name}" to `bounded` in `[tool.pagelint]`'
    )
