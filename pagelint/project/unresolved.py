"""Imports that seem to name one of the project's files, yet lead nowhere."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.project.hints import GENERATED_MODULE
from pagelint.project.index import Index
from pagelint.project.symbols import ModuleInfo
from pagelint.source import facts
from pagelint.source.discovery import reason_by_name


def unresolved_imports(index: Index) -> list[tuple[str, int, str]]:
    """For each such module: the path and offset of its first import, and a message."""
    found: dict[str, tuple[str, int, str]] = {}
    for module in index.modules():
        # An import under `try` or `if` may be meant to fail.
        imports = {(n.module, n.level): n for n in module.body if isinstance(n, facts.Import)}
        for node in () if module.path.startswith("../") else imports.values():
            if index.layout.imported(module.path, node.module, node.level) is not None:
                continue
            for key, cause in _causes(index, module, node):
                name = "." * node.level + node.module
                message = (
                    f"the import of `{name}` {cause}, so findings that depend on it are missed"
                )
                found.setdefault(key, (module.path, node.start, message))
    return list(found.values())


def _causes(index: Index, module: ModuleInfo, node: facts.Import) -> Iterator[tuple[str, str]]:
    layout, path = index.layout, module.path
    top = layout.imported(path, node.module.partition(".")[0], 0)
    if not node.level and layout.elsewhere(node.module):
        if len(stems := index.providers(path, node)) > 1:
            yield node.module, f"may mean {' or '.join(layout.file(s) or s for s in stems[:3])}"
        return
    parts = node.module.split(".")
    if (top is None and not node.level) or GENERATED_MODULE(parts[-1]):
        return
    if any(reason_by_name(f"{part}/") or reason_by_name(f"{part}.py") for part in parts if part):
        return
    if node.level:
        folder = path.split("/")[: -node.level]
        yield "/".join([*folder, *parts]), "names no file that is read"
    # Another distribution may add to a namespace package, but not to a regular one.
    elif top and (opening := layout.file(top) or "").endswith("__init__.py"):
        # If the folder above is imported by name, it is a package and this means a library.
        is_top = top.split("/")[-2:][0] not in module.packages - {parts[0]}
        if is_top and "__path__" not in index.module(opening).names:
            yield node.module, f"names no file that is read in {top}/"
