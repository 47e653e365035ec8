"""Checks an editor's open files as `pagelint check` would, with the buffers in their place."""

from __future__ import annotations

import ast
import gc
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pagelint.findings import Finding
from pagelint.run import settings
from pagelint.run.plan import Options, Plan, all_cores, prepare
from pagelint.run.review import Review, review
from pagelint.run.session import Session
from pagelint.run.settings import UsageError
from pagelint.source import discovery
from pagelint.source.cache import Store
from pagelint.source.facts import Module
from pagelint.source.limits import MAX_BYTES, PYTHON_SUFFIXES
from pagelint.source.parallel import Progress
from pagelint.source.sources import Sources, encode

# Garbage is collected when the server is idle, or else after this many checks.
_CHECKS_PER_COLLECTION = 5
# Of the files just opened, an edit is expected in the last few.
_FILES_WARMED = 3


@dataclass
class Checked:
    """One project as last checked."""

    review: Review
    session: Session
    # With advice, unless the settings give a level.
    findings: list[Finding]
    # The open files that don't parse. Their last version that did stands in for them.
    unparsable: frozenset[str]

    @property
    def plan(self) -> Plan:
        return self.review.plan


@dataclass
class Outcome:
    projects: list[Checked] = field(default_factory=list)
    # Why other projects were not checked, such as bad settings.
    errors: list[str] = field(default_factory=list)

    def find(self, file: Path) -> tuple[Checked, str] | None:
        """The innermost project that reports on the file, and the file's path there."""
        for one in sorted(self.projects, key=lambda one: one.plan.root, reverse=True):
            if file.is_relative_to(one.plan.root):
                path = file.relative_to(one.plan.root).as_posix()
                return (one, path) if path in one.plan.job.files else None
        return None


class Workspace:
    def __init__(self) -> None:
        self._sessions: dict[Path, Session] = {}
        # Each with whether it shows advice.
        self._plans: list[tuple[Plan, bool]] = []
        self._errors: list[str] = []
        # By open file: the text last seen, whether it parses, and the last bytes that did.
        self._buffers: dict[Path, tuple[str, bool, bytes]] = {}
        self._checks = 0
        self._warm: set[Path] = set()
        self._settled: set[Path] = set()

    def check(
        self,
        buffers: Mapping[Path, str],
        folders: Sequence[Path],
        reread: bool = True,
        progress: Progress | None = None,
    ) -> Outcome:
        """Without `reread`, the same files must be open, and nothing is read from the disk."""
        self._buffers = {file: self._take(file, text) for file, text in buffers.items()}
        unsaved = {file: data for file, (_, _, data) in self._buffers.items()}
        if reread:
            self._prepare(unsaved, folders)
        self._checks += 1
        if self._checks > _CHECKS_PER_COLLECTION:
            self._collect()
        outcome = Outcome(errors=list(self._errors))
        for plan, with_advice in self._plans:
            own = {
                file.relative_to(plan.root).as_posix(): file
                for file in unsaved
                if file.is_relative_to(plan.root)
            }
            files = dict(plan.job.files)
            files |= {path: unsaved[file] for path, file in own.items() if path in files}
            # What is only typed is not worth writing to the cache.
            job = replace(plan.job, files=files, progress=progress, writes_cache=reread)
            session = self._sessions.setdefault(plan.root, Session())
            try:
                result = review(replace(plan, job=job), session=session, fixes=False)
            except UsageError as error:
                outcome.errors.append(str(error))
                continue
            findings = result.findings + (result.below_level if with_advice else [])
            broken = frozenset(path for path, file in own.items() if not self._buffers[file][1])
            outcome.projects.append(Checked(result, session, findings, broken))
        return outcome

    def settle(self, outcome: Outcome) -> None:
        """Work for an idle moment, which makes the next check quicker."""
        for one in outcome.projects:
            root = one.plan.root
            opened = [f for f in self._buffers if f not in self._warm and f.is_relative_to(root)]
            paths = [file.relative_to(root).as_posix() for file in opened[-_FILES_WARMED:]]
            one.session.warm(one.plan.job, paths)
        self._warm = set(self._buffers)
        if self._settled != self._sessions.keys():
            # Facts and traces last and have no cycles, and searching them all takes a second.
            self._settled = set(self._sessions)
            gc.unfreeze()
            gc.collect()
            gc.freeze()
        self._collect()

    def _collect(self) -> None:
        self._checks = 0
        gc.collect()

    def _take(self, file: Path, text: str) -> tuple[str, bool, bytes]:
        known = self._buffers.get(file)
        if known and known[0] == text:
            return known
        data = encode(file.name, text)
        try:
            before = known[2] if known else discovery.read(file)
        except OSError:
            before = data
        return (text, False, before) if _breaks(file.name, data, before) else (text, True, data)

    def _prepare(self, unsaved: dict[Path, bytes], folders: Sequence[Path]) -> None:
        groups: dict[Path, set[Path]] = {}
        for file in unsaved:
            if paths := _paths_to_check(file, folders):
                groups.setdefault(paths[0], set()).update(paths[1:])
        self._plans, self._errors = [], []
        for root, named in groups.items():
            is_project = root in folders or discovery.marked_root(root) is not None
            options = Options(unsaved=unsaved, cache=is_project, processes=all_cores())
            try:
                for plan in prepare(named, options).plans:
                    self._plans.append((plan, settings.load(plan.root).selection.level is None))
            except UsageError as error:
                self._errors.append(str(error))
        roots = {plan.root for plan, _ in self._plans}
        self._sessions = {
            root: session
            for root, session in self._sessions.items()
            if root in roots or any(map(root.is_relative_to, folders))
        }


def _paths_to_check(file: Path, folders: Sequence[Path]) -> list[Path]:
    """The root of the file's project, and the paths to name. None for a library's file, which an
    editor opens to show a definition."""
    root = discovery.marked_root(file.parent)
    holders = [folder for folder in folders if file.is_relative_to(folder)]
    if root and (holders or not folders or any(f.is_relative_to(root) for f in folders)):
        return [root, file]
    if holders:  # the folder is the project, as if it were named on the command line
        return [max(holders), max(holders), file]
    is_library = folders or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return [] if is_library else [discovery.import_root(file), file]


def _breaks(name: str, data: bytes, before: bytes) -> bool:
    """Whether the file could be read before, and can't be now."""
    if data == before or len(data) > MAX_BYTES:  # that is no passing state, and gets its PGL001
        return False
    now, earlier = (Sources({name: one}, Store(None)) for one in (data, before))
    if not name.endswith(PYTHON_SUFFIXES):
        return discovery.is_source(f"templates/{name}") and any(
            not isinstance(now.template(name, language), Module)
            and isinstance(earlier.template(name, language), Module)
            and (language == "django") == isinstance(earlier.template(name, "django"), Module)
            for language in ("django", "jinja")
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(data)  # far quicker than LibCST, but it may be older than the file's syntax
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return not isinstance(now.python(name), Module) and isinstance(earlier.python(name), Module)
    return False
