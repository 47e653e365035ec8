"""The session: one project's analysis, kept from one check to the next."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING

from pagelint.findings import Finding, Fix
from pagelint.run.job import Job
from pagelint.run.result import Failure, Result
from pagelint.source import codec
from pagelint.source.cache import Store, code_stamp
from pagelint.source.limits import with_room
from pagelint.source.places import Location
from pagelint.source.sources import Sources

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence
    from pagelint.run.pipeline import Pipeline

# `source.watch` records for one analysis at a time, and a host may check from several threads.
_ONE_AT_A_TIME = threading.Lock()

__all__ = ["Session", "with_room"]


class Session:
    """Each job holds all of the project's files, and the session works out what has changed."""

    def __init__(self) -> None:
        # Of the last check, and of the fixes built since.
        self.failures: list[Failure] = []
        self._job = Job({}, frozenset())
        self._sources = Sources({}, Store(None))
        self._stamp = ""
        self._result: Result | None = None
        # The help and the fix of each finding that they were asked for.
        self._fixes: dict[tuple[Location, str], tuple[str, Fix | None]] = {}
        self._pipeline: Pipeline | None = None
        self._is_analysed = False

    def check(self, job: Job) -> Result:
        """The findings of the whole project. Their fixes come from `with_fixes`."""
        self._take(job)
        if self._result is None or self._result.failures or job.note:
            with self._store() as store:
                known = None if job.note else store.get(self._key("findings"), self._stamp)
                self._result = codec.loads(known) if known else self._analyse(store)
                if store.is_writable and not known and not self._result.failures:
                    store.put(self._key("findings"), self._stamp, codec.dumps(self._result))
        self.failures = list(self._result.failures)
        return self._result

    def with_fixes(self, findings: Iterable[Finding]) -> list[Finding]:
        """These findings of the last check, each with its fix and the help that goes with it.

        Building a fix costs more than finding the fault, so ask only for those that are shown.
        """
        ours = {(f.location, f.code): f for f in self._result.findings} if self._result else {}
        findings = list(findings)
        wanted = [key for f in findings if (key := (f.location, f.code)) in ours]
        wanted = [key for key in wanted if key[1] != "PGL001" and key not in self._fixes]
        if wanted:
            with self._store() as store:
                self._build_fixes([ours[key] for key in wanted], store)
        return [
            replace(finding, help=built[0], fix=built[1])
            if (built := self._fixes.get((finding.location, finding.code)))
            else finding
            for finding in findings
        ]

    def evidence(self, job: Job) -> Evidence:
        """The events of the whole project, after the job's rules have judged them."""
        self._take(job)
        with self._store() as store:
            pipeline = self._analysed(store)
            self._sources.fetch()
            with _ONE_AT_A_TIME:
                return with_room(pipeline.evidence)

    def warm(self, job: Job, paths: Iterable[str]) -> None:
        """Does now what the first edit to one of these files would have to wait for."""
        self._take(job)
        with self._store() as store:
            pipeline = self._analysed(store)
            self._sources.fetch()
        with _ONE_AT_A_TIME:
            with_room(lambda: pipeline.warm(paths))

    def _build_fixes(self, findings: list[Finding], store: Store) -> None:
        if known := store.get(self._key("fixes"), self._stamp):
            self._fixes.update(codec.loads(known))
        findings = [f for f in findings if (f.location, f.code) not in self._fixes]
        if not findings:
            return
        pipeline = self._analysed(store)
        with _ONE_AT_A_TIME:
            fixes = with_room(lambda: pipeline.fixes(findings, store))
        for finding, built in zip(findings, fixes, strict=True):
            if isinstance(built, Failure):
                self.failures.append(built)
            else:
                self._fixes[finding.location, finding.code] = built
        self._sources.store_searches(store)
        if not self.failures:
            store.put(self._key("fixes"), self._stamp, codec.dumps(tuple(self._fixes.items())))

    def _take(self, job: Job) -> None:
        sources = Sources(job.files, Store(None), self._sources)
        contents = [(path, sources.digest(path)) for path in sources.paths]
        described = code_stamp(), sorted(job.codes), job.knowledge, contents
        stamp = sha256(ascii(described).encode()).hexdigest()
        self._job = job
        if stamp != self._stamp:
            self._stamp, self._sources = stamp, sources
            self._result, self._fixes, self._is_analysed = None, {}, False

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with closing(Store(self._job.cache_dir, self._job.writes_cache)) as store:
            self._sources.store = store  # facts are loaded when they are first asked for
            yield store

    def _key(self, kind: str) -> str:
        return f"{kind}:{self._job.label}:{','.join(sorted(self._job.codes))}"

    def _analysed(self, store: Store) -> Pipeline:
        if not self._is_analysed:
            self._result = self._analyse(store)
            self.failures = list(self._result.failures)
        assert self._pipeline is not None
        return self._pipeline

    def _analyse(self, store: Store) -> Result:
        # A check that the cache answers never imports the engine.
        from pagelint.run.pipeline import Pipeline

        self._is_analysed = False
        self._pipeline = pipeline = self._pipeline or Pipeline()
        self._sources = Sources(self._job.files, store, self._sources)
        with _ONE_AT_A_TIME:
            result = with_room(lambda: pipeline.run(self._job, self._sources, store))
        self._is_analysed = True
        self._sources.store_searches(store)
        return result
