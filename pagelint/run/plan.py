"""Turns paths and flags into the work to do: a plan, with its job, for each project they reach."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pagelint.findings import LEVELS, Finding, Level
from pagelint.project.sizes import Sizes
from pagelint.rules import FOR_LARGE_TABLES, rule_names
from pagelint.run import settings
from pagelint.run.job import Job
from pagelint.run.session import Session
from pagelint.run.settings import Selection, UsageError
from pagelint.source import discovery
from pagelint.source.context import context_files
from pagelint.source.discovery import Listing
from pagelint.source.globs import Globs
from pagelint.source.parallel import Progress
from pagelint.source.places import Location

if TYPE_CHECKING:
    from pagelint.run.review import Review

CACHE_FOLDER = ".pagelint_cache"
NOT_ANALYSED = "PGL001"
EXCLUDED = "excluded"
NOT_SOURCE = "neither a Python file nor a template"


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    # Codes that report at every level if they run, as those that flake8 is given in full do.
    named_codes: frozenset[str] = frozenset()
    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    # Contents to analyse in place of what is on disk, by the path that `locate` gives.
    unsaved: Mapping[Path, bytes] = field(default_factory=dict)
    cache: bool = True
    baseline: bool = True
    noqa: bool = True
    processes: int = 1
    progress: Progress | None = None
    note: Callable[[str], None] | None = None


@dataclass(frozen=True)
class Plan:
    """One project. Paths start at its root; a folder's ends in a slash, and the root's is ""."""

    root: Path
    options: Options
    job: Job
    # The codes to report. The job has PGL001 besides, so that no file is passed over unseen.
    codes: frozenset[str]
    # Those among them that report only on tables that are measured large.
    for_large_tables: frozenset[str]
    lowest_levels: Mapping[str, Level]
    ignores_unanalysed: bool
    # The files and folders asked for, and the files in them that are not skipped or excluded.
    asked: frozenset[str]
    targets: frozenset[str]
    exclude: Globs
    per_file_ignores: tuple[tuple[Globs, tuple[str, ...]], ...]
    unopened: tuple[Finding, ...]
    # The files and folders that are skipped, or belong to other projects.
    unread: frozenset[str]
    session: Session = field(default_factory=Session)
    # Chooses among the whole project's findings.
    narrow: Callable[[Review, list[Finding]], list[Finding]] | None = None

    def reports(self, finding: Finding) -> bool:
        """Whether its level is high enough. No level hides that a file was not analysed."""
        lowest = LEVELS.index(self.lowest_levels[finding.code])
        return finding.code == NOT_ANALYSED or LEVELS.index(finding.level) >= lowest

    def ignores(self, path: str, code: str) -> bool:
        return bool(self.exclude.verdict(path)) or any(
            code.startswith(codes) and globs.verdict(path) for globs, codes in self.per_file_ignores
        )


@dataclass
class Work:
    plans: list[Plan] = field(default_factory=list)
    # What was left out, and why: paths that were named, and paths inside named folders.
    refused: dict[Path, str] = field(default_factory=dict)
    skipped: dict[Path, str] = field(default_factory=dict)


def all_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def locate(path: str | os.PathLike[str]) -> Path:
    """The absolute path, free of links, unless the file is a link that leaves its project."""
    real = Path(os.path.realpath(path))
    if os.path.islink(path) and not os.path.isdir(path):
        link = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        root = discovery.marked_root(link.parent) or link.parent
        if not (real.is_relative_to(root) and os.path.isfile(real)):
            return link
    return real


def locate_stdin(name: str) -> Path:
    """Text from an editor is Python unless its name says otherwise."""
    path = locate(name)
    return path if path.suffix else Path(f"{path}.py")


def lineage(path: str) -> list[str]:
    """The path and the folders that hold it, innermost first."""
    return [path, *(path[: i + 1] for i in range(len(path) - 2, -1, -1) if path[i] == "/"), ""]


def prepare(paths: Iterable[str | os.PathLike[str]], options: Options) -> Work:
    named = []
    for given in paths:
        path = locate(given)
        if not os.fspath(given) or not (path in options.unsaved or os.path.lexists(path)):
            raise UsageError(f"{os.fspath(given)!r}: no such file or folder")
        named.append(path)
    pending, guessed = _by_root(named)
    work = Work()
    while pending:
        root = min(pending)  # an outer project first: it hands paths on to those inside it
        asked = {_relative(path, root) for path in pending.pop(root)}
        for folder, inside in _add_plan(root, asked, root in guessed, options, work):
            pending.setdefault(root / folder, set()).add(root / inside)
    return work


def _by_root(paths: list[Path]) -> tuple[dict[Path, set[Path]], set[Path]]:
    roots: dict[Path, set[Path]] = {}
    guessed = set()
    folders = sorted(path for path in paths if os.path.isdir(path))
    current = discovery.nearest(Path.cwd(), discovery.PYPROJECT)
    for path in paths:
        if path in folders:
            root = discovery.marked_root(path)
        elif current and path.is_relative_to(current):
            # A hook names every changed file, those of a vendored or a test's project too.
            root = current
        else:
            root = discovery.marked_root(path.parent)
        root = root or next((folder for folder in folders if path.is_relative_to(folder)), None)
        if root is None:
            root = discovery.import_root(path)
            if root not in folders and not os.path.exists(root / "manage.py"):
                guessed.add(root)
        roots.setdefault(root, set()).add(path)
    return roots, guessed


def _relative(path: Path, root: Path) -> str:
    if path == root:
        return ""
    return path.relative_to(root).as_posix() + ("/" if os.path.isdir(path) else "")


def _from_root(pattern: str, root: Path) -> str:
    """A flag's pattern with a slash in it starts at the working directory, as a path would."""
    if "/" not in pattern.rstrip("/") or pattern.startswith(("**", "!")):
        return pattern
    for path in (Path(os.path.normpath(pattern)), Path(os.path.abspath(pattern.lstrip("/")))):
        if path.is_relative_to(root):
            return f"/{path.relative_to(root).as_posix()}"
    return pattern


def _choose(
    root: Path, asked: set[str], listing: Listing, exclude: Globs, include: Globs, work: Work
) -> tuple[set[str], list[tuple[str, str]]]:
    """The paths to report on, and those that belong to nested projects, each after its root."""

    def is_asked(path: str) -> bool:
        return "" in asked or not asked.isdisjoint(lineage(path))

    found = {*listing.files, *listing.unlistable}
    left_out = listing.skipped | {f: EXCLUDED for f in listing.nested if exclude.verdict(f)}
    nested = set(listing.nested) - left_out.keys()
    handed_on = [(folder, folder) for folder in nested if is_asked(folder)]
    for path in asked - found - {""}:
        holder = next((p for p in lineage(path) if p in left_out or p in nested), None)
        if holder in nested:
            handed_on.append((holder, path))
        elif holder is not None:
            left_out[path] = left_out[holder]
        elif path.endswith("/"):
            continue
        elif not discovery.is_source(path):
            left_out[path] = NOT_SOURCE
        elif (reason := discovery.reason_by_name(path)) and not include.verdict(path):
            left_out[path] = reason
        else:
            found.add(path)  # not saved yet, or in a folder that can't be listed

    left_out |= {path: EXCLUDED for path in found if is_asked(path) and exclude.verdict(path)}
    targets = set(filter(is_asked, found - left_out.keys()))
    for path in filter(is_asked, left_out):
        is_refused = path in asked and not (
            path.endswith("/") and any(target.startswith(path) for target in targets)
        )
        (work.refused if is_refused else work.skipped)[root / path] = left_out[path]
    return targets, handed_on


def _read(
    root: Path, paths: Iterable[str], options: Options
) -> tuple[dict[str, bytes], dict[str, OSError]]:
    unsaved = {_relative(p, root): d for p, d in options.unsaved.items() if p.is_relative_to(root)}
    files, errors = {}, {}
    for path in sorted(paths):
        try:
            files[path] = unsaved[path] if path in unsaved else discovery.read(f"{root}/{path}")
        except OSError as error:
            errors[path] = error
    return files, errors


def _add_plan(
    root: Path, asked: set[str], guessed: bool, options: Options, work: Work
) -> list[tuple[str, str]]:
    """Returns what `_choose` hands on to nested projects."""
    written = settings.load(root)
    exclude = Globs([*written.exclude, *(_from_root(p, root) for p in options.exclude)])
    include = Globs([*written.include, *(_from_root(p, root) for p in options.include)])
    listing = discovery.list_files(root, include, only_packages=guessed)
    targets, handed_on = _choose(root, asked, listing, exclude, include, work)
    if not targets:
        return handed_on
    files, errors = _read(root, {*listing.files, *targets} - listing.unlistable.keys(), options)
    files = context_files(root, listing) | files

    def selected(defaults: frozenset[str]) -> frozenset[str]:
        return options.selection.apply(written.selection.apply(defaults))

    codes = for_all = selected(settings.default_codes())
    if written.knowledge.sizes != Sizes():
        codes = selected(settings.default_codes() | (FOR_LARGE_TABLES & rule_names().keys()))
    job = Job(
        files=files,
        codes=codes | {NOT_ANALYSED},
        knowledge=written.knowledge,
        cache_dir=root / CACHE_FOLDER if options.cache else None,
        processes=options.processes,
        progress=options.progress,
        note=options.note,
    )
    plan = Plan(
        root=root,
        options=options,
        job=job,
        codes=codes,
        for_large_tables=codes - for_all,
        lowest_levels=settings.lowest_levels(
            written.selection, options.selection, options.named_codes
        ),
        ignores_unanalysed=NOT_ANALYSED.startswith(
            written.selection.ignore + options.selection.ignore
        ),
        asked=frozenset(asked),
        targets=frozenset(targets),
        exclude=exclude,
        per_file_ignores=tuple(
            # As in ruff, a leading "!" means every file but these.
            (Globs(["*", pattern] if pattern.startswith("!") else [pattern]), prefixes)
            for pattern, prefixes in written.per_file_ignores.items()
        ),
        unopened=tuple(_unopened(*failure) for failure in (listing.unlistable | errors).items()),
        unread=frozenset((*listing.skipped, *listing.nested)),
    )
    work.plans.append(plan)
    return handed_on


def _unopened(path: str, error: OSError) -> Finding:
    return Finding(
        NOT_ANALYSED,
        f"not analysed: it cannot be opened: {error.strerror}",
        Location(path, 1, 1, 1, 1),
        help="Make it readable, or list it under `exclude` in [tool.pagelint].",
        level="error",
        reason="nothing in the file was checked",
    )
