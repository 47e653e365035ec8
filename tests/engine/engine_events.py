"""The events that flow records for a small project."""

from textwrap import dedent

from pagelint.flow.machine import Machine
from pagelint.flow.roots import analyse_file
from pagelint.judge.evidence import Evidence
from pagelint.libraries import all_frameworks
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.project.knowledge import Knowledge
from pagelint.source.cache import Store
from pagelint.source.sources import Sources


def machine_for(files, detail=False):
    sources = Sources({path: dedent(text).encode() for path, text in files.items()}, Store(None))
    return Machine(Index(sources), all_orms(), all_frameworks(), "postgres", detail)


def evidence_for(files, detail=False):
    machine = machine_for(files, detail)
    units = {path: analyse_file(machine, path) for path in machine.index.layout.python}
    return Evidence(machine.index, machine.schema, units, Knowledge(), None)
