"""A mark or a label on any line of a Python statement stands for the whole statement."""

import functools
import io
import tokenize


@functools.cache
def _first_lines(text):
    starts, first = {}, None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE and first:
            starts |= dict.fromkeys(range(first, token.end[0] + 1), first)
            first = None
        elif first is None and token.string.strip() and token.type != tokenize.COMMENT:
            first = token.start[0]
    return starts


def first_line(path, text, row):
    """Where the statement on this row starts. In a template, the row itself."""
    return _first_lines(text).get(row, row) if path.endswith(".py") else row
