"""A query that a function returns is run by a framework, or by a caller out of sight."""

from pagelint.flow.library import Library
from pagelint.flow.searches import note_result

LIBRARY = Library(results=[note_result])
