"""Looks at the values and events of flow, which findings only show in part."""

from textwrap import dedent

from pagelint.flow.library import Library
from pagelint.flow.machine import Machine
from pagelint.flow.python import strings
from pagelint.flow.python.strings import HOLE
from pagelint.flow.roots import analyse_file
from pagelint.flow.values.domain import options
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.source.cache import Store
from pagelint.source.sources import Sources

__all__ = ["HOLE", "actions", "machine_for", "sent_texts"]
PATH = "app/code.py"


def machine_for(code, dialect="postgres", libraries=()):
    files = {PATH: code} if isinstance(code, str) else code
    sources = Sources({path: dedent(text).encode() for path, text in files.items()}, Store(None))
    return Machine(Index(sources), all_orms(), libraries, dialect, True)


def actions(code, kind=object, dialect="postgres"):
    unit = analyse_file(machine_for(code, dialect), PATH)
    found = [event.action for trace in unit.traces for event in trace.events]
    return [action for action in found if isinstance(action, kind)]


def sent_texts(code):
    """Each text that the code may pass to `probe`; an unknown value is one hole."""
    found, library = [], Library()

    @library.function("*.probe")
    def probe(frame, call):
        found.extend(strings.flatten(value)[0] for value in options(call.args[0]))

    analyse_file(machine_for(code, libraries=[library]), PATH)
    return found
