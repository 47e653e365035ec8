"""From a project's files to its findings: facts, index, flow, rules."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from hashlib import sha256

from pagelint.findings import Finding
from pagelint.run.job import Job
from pagelint.source import codec
from pagelint.source.cache import Store, code_stamp
from pagelint.source.limits import collector_paused, room_to_recurse
from pagelint.source.sources import Sources


def analyse(job: Job) -> list[Finding]:
    with closing(Store(job.cache_dir)) as store, collector_paused(), room_to_recurse():
        sources = Sources(job.files, store)
        key = f"findings:{','.join(sorted(job.codes))}"
        contents = [(path, sources.digest(path)) for path in sources.paths]
        stamp = sha256(ascii((code_stamp(), job.knowledge, contents)).encode()).hexdigest()
        known = None if job.note else store.get(key, stamp)
        if known is not None:
            return list(codec.loads(known))

        from pagelint.run.pipeline import run

        findings = _on_a_roomy_stack(lambda: run(job, sources, store))
        store.put(key, stamp, codec.dumps(tuple(findings)))
        return findings


def _on_a_roomy_stack(work: Callable[[], list[Finding]]) -> list[Finding]:
    """CPython maps and unmaps a piece of its frame stack each time that calls cross into it, which
    costs the analysis a tenth of its time. One huge frame leaves it a piece that is large enough.
    """

    def call() -> list[Finding]:
        return work()

    call.__code__ = call.__code__.replace(co_stacksize=140_000)
    return call()
