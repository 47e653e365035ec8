"""Imports that seem to name one of the project's files, yet lead nowhere."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.project.hints_project import GENERATED_MODULE
from pagelint.project.index import Index
from pagelint.project.symbols import ModuleInfo, Package
from pagelint.source import facts
from pagelint.source.discovery import reason_by_name


def unresolved_imports(index: Index) -> list[tuple[str, int, str]]:
    """For each such module: the path and offset of its first import, and a message."""
    found: dict[str, tuple[str, int, str]] = {}
    for module in index.modules():
        # An import under `try` or `if` may be meant to fail.
        for node in module.body:
            if isinstance(node, facts.Import) and not module.path.startswith("../"):
                for key, cause in _causes(index, module, node):
                    name = "." * node.level + node.module
                    loss = "so findings that depend on it are missed"
                    message = f"the import of `{name}` {cause}, {loss}"
                    found.setdefault(key, (module.path, node.start, message))
    return list(found.values())


def _causes(index: Index, module: ModuleInfo, node: facts.Import) -> Iterator[tuple[str, str]]:
    layout, path = index.layout, module.path
    if layout.imported(path, node.module, node.level) is not None:
        return
    if not node.level and layout.elsewhere(node.module):
        if len(stems := index.providers(path, node)) > 1:
            yield node.module, f"may mean {' or '.join(layout.file(s) or s for s in stems[:3])}"
        return
    parts = node.module.split(".")
    if any(reason_by_name(f"{part}/") or reason_by_name(f"{part}.py") for part in parts if part):
        return
    if GENERATED_MODULE(parts[-1]):
        return
    if node.level:
        folder = path.split("/")[: -node.level]
        yield "/".join([*folder, *parts]), "names no file that is read"
    elif isinstance(top := index.imported(path, _top(node)), Package):
        # Another distribution may add to a namespace package, but not to a regular one.
        is_regular = (layout.file(top.stem) or "").endswith("__init__.py")
        # If the folder above is imported by name, it is a package and this means a library.
        is_top = top.stem.split("/")[-2:][0] not in module.packages - {parts[0]}
        if (
            is_regular
            and is_top
            and not index.module(f"{top.stem}/__init__.py").names.get("__path__")
        ):
            yield node.module, f"names no file that is read in {top.stem}/"


def _top(node: facts.Import) -> facts.Import:
    name = node.module.partition(".")[0]
    return facts.Import(node.start, node.end, name, name, None, 0)
