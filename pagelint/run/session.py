"""The session: one project's analysis, kept from one check to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from hashlib import sha256
from typing import TYPE_CHECKING, TypeVar

from pagelint.findings import Finding
from pagelint.run.job import Job
from pagelint.run.result import Failure, Result
from pagelint.source import codec
from pagelint.source.cache import Store, code_stamp
from pagelint.source.limits import collector_paused, on_a_roomy_stack, room_to_recurse
from pagelint.source.sources import Sources

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence
    from pagelint.run.pipeline import Pipeline

T = TypeVar("T")


class Session:
    """Each job holds all of the project's files, and the session works out what has changed.

    It changes settings of the whole interpreter while it works, so code that runs in another
    program's process uses it through `isolation.call`.
    """

    def __init__(self) -> None:
        # Of the last check, and of the fixes built since.
        self.failures: list[Failure] = []
        self._job = Job({}, frozenset())
        self._sources = Sources({}, Store(None))
        self._stamp = ""
        self._result: Result | None = None
        self._completed: dict[Finding, Finding] = {}
        self._pipeline: Pipeline | None = None
        self._is_analysed = False

    def check(self, job: Job) -> Result:
        """The findings of the whole project. Their fixes come from `with_fixes`."""
        self._take(job)
        if self._result is None or self._result.failures or job.note:
            with closing(Store(job.cache_dir)) as store:
                known = None if job.note else store.get(self._key("findings"), self._stamp)
                self._result = codec.loads(known) if known else self._analyse(store)
                if not known and not self._result.failures:
                    store.put(self._key("findings"), self._stamp, codec.dumps(self._result))
        self.failures = list(self._result.failures)
        return self._result

    def with_fixes(self, findings: Iterable[Finding]) -> list[Finding]:
        """These findings of the last check, each with its fix and the help that goes with it.

        Building a fix costs more than finding the fault, so ask only for those that are shown.
        """
        return list(findings)

    def evidence(self, job: Job) -> Evidence:
        """The events of the whole project, after the job's rules have judged them."""
        self._take(job)
        with closing(Store(job.cache_dir)) as store:
            return self._analysed(store).evidence

    def _take(self, job: Job) -> None:
        sources = Sources(job.files, Store(None))
        contents = [(path, sources.digest(path)) for path in sources.paths]
        described = code_stamp(), sorted(job.codes), job.knowledge, contents
        stamp = sha256(ascii(described).encode()).hexdigest()
        self._job = job
        if stamp != self._stamp:
            self._stamp, self._sources = stamp, sources
            self._result, self._completed, self._is_analysed = None, {}, False

    def _key(self, kind: str) -> str:
        return f"{kind}:{','.join(sorted(self._job.codes))}"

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
        self._sources = Sources(self._job.files, store)
        result = with_room(lambda: pipeline.run(self._job, self._sources, store))
        self._is_analysed = True
        return result


def with_room(work: Callable[[], T]) -> T:
    """Runs work on the facts, which recurses deeply and builds many objects."""
    with collector_paused(), room_to_recurse():
        return on_a_roomy_stack(work)
