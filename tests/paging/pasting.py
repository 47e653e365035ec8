"""Follows the directions in shown code, as a user would."""

import re
from textwrap import dedent

from marks import lint

HEADER = re.compile(
    r"^# (?:(Import) in|(At) the end of|"
    r"(Above|In place of|Remove) lines? (\d+)(?:-(\d+))? of) (\S+)[:.]$"
    r"|^# Note: ",
    re.M,
)


def paste(files, code):
    files = {path: dedent(text).split("\n") for path, text in files.items()}
    headers = list(HEADER.finditer(code))
    assert headers and headers[0].start() == 0, code
    ends = [header.start() for header in headers[1:]] + [len(code)]
    # From the bottom up, so that the line numbers hold.
    for header, end in reversed(list(zip(headers, ends, strict=True))):
        imports, at_end, how, first, last, path = header.groups()
        block = code[header.end() : end].strip("\n")
        lines = block.split("\n") if block else []
        if imports:
            files[path][:0] = lines
        elif at_end:
            files[path] += lines
        elif how:
            stop = int(first) - 1 if how == "Above" else int(last or first)
            files[path][int(first) - 1 : stop] = lines
    return {path: "\n".join(lines) for path, lines in files.items()}


def pasted(files, select):
    """The project with the shown code of its one finding, which must then be gone."""
    (finding,) = lint(files, select)
    assert finding.fix and finding.fix.level == "shown"
    changed = paste(files, finding.fix.code)
    assert lint(changed, select) == [], finding.fix.code
    return changed


def has_code(files, select):
    (finding,) = lint(files, select)
    return finding.fix is not None
