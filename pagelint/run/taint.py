"""Which files' findings may differ because some file could not be analysed.

Nothing is known of that file but its words, so the answer errs on the side of too many.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping

from pagelint.flow.machine import Machine
from pagelint.run.result import Taint

_IMPORT = re.compile(r"^\s*(?:from\s+(\.*)([\w.]*)\s+import\s+(\([^)]*|.*)|import\s+(.*))", re.M)


def taint(path: str, machine: Machine, reads: Mapping[str, Collection[str]]) -> Taint:
    """`reads` has, for each Python file, the files that its analysis read."""
    sources = machine.index.sources
    text = sources.data(path).decode(errors="replace").replace("\0", "").lstrip("\ufeff\ufffd")
    imports = _imports(text)
    orms = {package for orm in machine.orms.values() for package in orm.packages}
    imported = {
        found
        for module, level in imports
        if (stem := machine.index.layout.imported(path, module, level)) is not None
        and (found := machine.index.layout.file(stem))
    }
    # It may declare models, or hooks on them, and those bear on any file.
    if any(not level and module.partition(".")[0] in orms for module, level in imports):
        return Taint(path, tuple(other for other in sources.paths if other != path))
    # It may be a helper of the files that read it, or a caller of those that it imports.
    seeds = imported | {path}
    dependents = {file for read in reads.values() if not seeds.isdisjoint(read) for file in read}
    templates = [other for other in sources.paths if other not in reads]
    if any(posixpath.basename(template) in text for template in templates):
        dependents.update(templates)
    return Taint(path, tuple(sorted(dependents - {path})))


def _imports(text: str) -> list[tuple[str, int]]:
    """Each module that the text may import, with the number of dots before its name."""
    found = []
    for dots, module, members, plain in _IMPORT.findall(text):
        found += [(name, 0) for name in re.findall(r"[\w.]+", plain)]
        if not plain:
            inner = [f"{module}.{name}".lstrip(".") for name in re.findall(r"\w+", members)]
            found += [(name, len(dots)) for name in (module, *inner)]
    return found
