"""How large a whole table is likely to get, by its columns and the code that fills it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from pagelint.findings import Grade
from pagelint.flow.events.pages import Creation
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.sizes import Measured
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Model
from pagelint.source.places import Span

# With so many models, or creators in sight for so many, the project shows what fills its tables.
_ENOUGH_MODELS, _ENOUGH_CREATORS = 8, 3


class Scale(IntEnum):
    BOUNDED = 0  # proved small
    FEW = 1  # seldom more than a page
    SOME = 2  # several pages, with no reason to expect thousands of rows
    MANY = 3  # grows with use
    VAST = 4  # grows by itself, or is known to be large


@dataclass(frozen=True, slots=True)
class Size:
    """How large a set of rows is taken to be, and why, as a clause."""

    scale: Scale
    reason: str
    # The code that creates the rows, if that is the reason.
    site: Span | None = None
    # It is a small part of its table, such as one parent's rows.
    narrowed: bool = False
    measured: Measured | None = None

    @property
    def verdict(self) -> Grade | str:
        """The grade of a cost that grows with the set, or the proof that the set is small."""
        if self.scale == Scale.BOUNDED:
            return self.reason
        return Grade("warning" if self.scale >= Scale.MANY else "advice", self.reason)


def table_size(evidence: Evidence, key: str) -> Size:
    return evidence.derived(_of_table, key)


def _of_table(evidence: Evidence, key: str) -> Size:
    model = evidence.schema[key]
    name = model.name
    if not name:
        return Size(Scale.SOME, "the model is not in sight")
    if model.key.startswith(FOREIGN) and (reason := hints.FRAMEWORK_TABLE(name)):
        return Size(Scale.FEW, reason)
    made = evidence.derived(_creations).get(model.key, [])
    public = _public(evidence, made)
    by_hand = any(seen.action.how in ("admin", "form") for seen in made)
    if is_log(evidence, model):
        return Size(Scale.VAST, f"`{name}` looks like a log, which grows by itself")
    if is_person(model) and not hints.CONFIGURATION(name):
        return Size(Scale.MANY, f"`{name}` grows as people sign up")
    for field in model.fields.values():
        if field.kind == "integer" and not field.target and hints.POSITION(field.name):
            return Size(Scale.FEW, f"`{name}` rows are arranged by hand, by `{field.name}`")
    if by_hand and not public:
        return Size(Scale.FEW, f"only staff are seen to create `{name}` rows")
    if reason := hints.CONFIGURATION(name):
        return Size(Scale.FEW, reason)
    if hints.STAFF(name):
        return Size(Scale.SOME, f"the name `{name}` suggests rows that only staff add")
    shown = [seen for seen in public if seen.action.certain]
    if bulk := [seen for seen in shown if seen.action.how == "bulk"]:
        return Size(Scale.MANY, f"`{name}` rows are created in bulk", bulk[0].event.site)
    if reason := hints.CONTAINER(name):
        return Size(Scale.SOME, reason)
    return _by_creators(evidence, model, shown)


def shows_its_tables(evidence: Evidence) -> bool:
    """Whether enough of the project is in sight for the lack of a sign to mean something."""
    return evidence.derived(_is_whole)


def _is_whole(evidence: Evidence) -> bool:
    models = sum(not one.abstract for one in evidence.schema.models.values())
    return models >= _ENOUGH_MODELS or len(evidence.derived(_creations)) >= _ENOUGH_CREATORS


def _by_creators(evidence: Evidence, model: Model, shown: list[Occurrence[Creation]]) -> Size:
    """That ordinary code creates rows says little in a project where it creates all kinds."""
    name = model.name
    best = min(shown, key=lambda s: ("commands" in _parts(s), s.action.how == "api"), default=None)
    site = best.event.site if best else None
    if not shows_its_tables(evidence):
        reason = f"code outside the admin creates `{name}` rows"
        return Size(Scale.MANY, reason if best else f"nothing in sight bounds `{name}`", site)
    stamped = any(field.has_time_of_day for field in model.fields.values())
    # A `Status` with a name and no time is a list of choices.
    if (
        (stamped or not model.complete)
        and "name" not in model.fields
        and (reason := hints.STREAM(name))
    ):
        return Size(Scale.MANY, reason, site)
    if best is None:
        return Size(Scale.SOME, f"no code for ordinary users is seen to create `{name}` rows")
    return Size(Scale.SOME, f"nothing suggests that `{name}` gets thousands of rows")


def is_person(model: Model) -> bool:
    """Whether it has a row for each account. A `TeamMember` or a `ColourProfile` does not."""
    login = any(map(hints.LOGIN, model.fields))
    if login and any(map(hints.PASSWORD, model.fields)) and "email" in model.fields:
        return True
    extends = any(field.target and field.unique for field in model.fields.values())
    return bool(hints.PERSON(model.name)) and (login or extends or not model.complete)


def has_sign_up(evidence: Evidence) -> bool:
    return evidence.derived(_has_sign_up)


def _has_sign_up(evidence: Evidence) -> bool:
    """Where a library does the work, the project still has a template for it."""
    views = (trace.root.key.partition("::")[2] for trace in evidence.traces if trace.root.handler)
    return any(map(hints.SIGN_UP, views)) or evidence.index.layout.has_sign_up()


def is_log(evidence: Evidence, model: Model) -> bool:
    """Whether its rows are stamped records that the program writes, and little refers to."""
    if not (hints.LOG(model.name) or hints.LOG_ENTRY(model.name)):
        return False
    if model.complete and not any(field.kind == "time" for field in model.fields.values()):
        return False
    made = evidence.derived(_creations).get(model.key, [])
    typed = any(seen.action.how == "form" for seen in made)
    if hints.STAFF(model.name) or (made and all(_by_staff(evidence, seen) for seen in made)):
        return False  # it grows no faster than staff act
    settings = hints.CONFIGURATION(model.name) or any(map(hints.HEADING, model.fields))
    return not typed and not settings and referrers(evidence, model.key) < 3


def referrers(evidence: Evidence, key: str) -> int:
    """How many other models have a foreign key to this one."""
    return evidence.derived(_referrers)[key]


def _referrers(evidence: Evidence) -> Counter[str]:
    models = (model for model in evidence.schema.models.values() if not model.abstract)
    return Counter(
        target
        for model in models
        for target in {field.target for field in model.fields.values()}
        if target and target != model.key
    )


def _parts(seen: Occurrence[Creation]) -> list[str]:
    return seen.event.site.path.split("/")


def _creations(evidence: Evidence) -> dict[str, list[Occurrence[Creation]]]:
    found = defaultdict(list)
    for seen in sorted(evidence.all(Creation), key=lambda seen: seen.event.site):
        model, function = evidence.schema[seen.action.model], seen.root.key.rpartition("::")[2]
        if not any(map(hints.SEEDING, (*_parts(seen), function))):
            for key in (model.key, *model.bases):
                if key in evidence.schema.models and not evidence.schema[key].abstract:
                    found[key].append(seen)
    return found


def _public(evidence: Evidence, made: list[Occurrence[Creation]]) -> list[Occurrence[Creation]]:
    """The creators that are not only for staff."""
    public = [seen for seen in made if seen.action.how != "admin" and not _by_staff(evidence, seen)]
    # Nearly every model is in the stock admin, but a form made for staff says who fills it;
    # an API for the same rows, or a helper that nothing calls, then serves the same people.
    if any(seen.action.how == "form" and _by_staff(evidence, seen) for seen in made):
        return [s for s in public if s.action.how != "api" and not _is_unused(evidence, s)]
    return public


@lru_cache(maxsize=4096)
def staff_path(path: str) -> str:
    """The folder or file in the path whose name suggests code for staff, if there is one."""
    parts = path.removesuffix(".py").replace("management/commands", "commands").split("/")
    return next(filter(hints.STAFF, parts), "")


def _by_staff(evidence: Evidence, seen: Occurrence[Creation]) -> bool:
    """Whether the code is in the project's admin area, or builds on it as a plug-in does."""
    if seen.action.how == "bulk":
        return False
    path, layout = seen.event.site.path, evidence.index.layout
    imports = evidence.index.module(path).imports if seen.action.how == "form" else []
    stems = filter(None, (layout.imported(path, node.module, node.level) for node in imports))
    return any(map(staff_path, (path, *stems)))


def _is_unused(evidence: Evidence, seen: Occurrence[Creation]) -> bool:
    return seen.action.how == "helper" and seen.root.key.rpartition(".")[0] not in evidence.reached
