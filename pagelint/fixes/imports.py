"""Says a name through a file's own imports, or adds an import in the file's style."""

from __future__ import annotations

import posixpath
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from pagelint.project.symbols import External, ModuleInfo, Package, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef, Unfixable, line_end, line_start, start_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence
    from pagelint.project.layout import Layout

_LINE_LENGTH = 88


class Imports:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.index = evidence.index
        # The names wanted from each module, at the top of a file or before a function's statement.
        self._wanted: dict[tuple[ModuleInfo, facts.Node | None, str], set[str]] = defaultdict(set)

    @staticmethod
    def bound_by(nodes: Iterable[facts.Node]) -> set[str]:
        """The names that these nodes bind."""
        names, targets = set(), []
        for node in nodes:
            if isinstance(node, facts.Import):
                names.add(node.binds)
            elif isinstance(node, facts.Parameter | facts.Function | facts.Class):
                names.add(node.name)
            else:
                targets += [getattr(node, "target", None), *getattr(node, "targets", ())]
        for target in targets:
            if isinstance(target, facts.Name | facts.Display | facts.Starred):
                names |= {node.id for node in walk([target]) if isinstance(node, facts.Name)}
        return names

    def library(self, ref: NodeRef, name: str, modules: tuple[str, ...]) -> str:
        local = _local_names(ref)
        for node in _visible(ref, local):
            dotted = ".".join(filter(None, (node.module, node.member)))
            found = self.index.imported(ref.module.path, node) if node.member == name else None
            # Another module of the same package, or one of the project's, may pass the name on.
            if isinstance(found, External) and found.name in _forms(name, modules):
                return node.binds
            if not node.level and dotted in modules:
                return f"{node.binds}.{name}"
        if name not in local and name not in ref.module.names and f"{name}(" in ref.source:
            starred = self.index.lookup(ref.module, name)
            if isinstance(starred, External) and starred.name in _forms(name, modules):
                return name  # the file has it by a star import, and relies on that
        if name in local or name in ref.module.names:
            alias = f"{modules[0].partition('.')[0]}_{name}"
            self._want(ref, modules[0], f"{name} as {alias}", alias in local, top=True)
            return alias
        self._want(ref, modules[0], name, False, top=True)
        return name

    def project(self, ref: NodeRef, key: str) -> str:
        path, _, name = key.partition("::")
        module, local = ref.module, _local_names(ref)
        target = self.index.module(path).names.get(name) if path.endswith(".py") else None
        if target is None or isinstance(target, facts.Import):
            raise Unfixable
        if path == module.path:
            is_later = not ref.functions and target.node.start >= _top(ref).start
            if name in local or is_later:
                raise Unfixable
            return name
        for node in _visible(ref, local):
            if node.member in (name, None) or node.member == _stem(path).rpartition("/")[2]:
                found = self.index.imported(module.path, node)
                if found is target:
                    return node.binds
                if isinstance(found, Package) and self.index.inside(found, name) is target:
                    return f"{node.binds}.{name}"
        source = self._known_module(module, name, target)
        top = source is not None or self._can_load(module.path, path)
        taken = name in local or (top and name in module.names)
        if name in module.names and self.index.lookup(module, name) is target:
            top, taken = False, name in local  # so far imported for the type checker alone
        elif name in module.names:
            taken = True
        self._want(ref, source or self._module_name(module, path), name, taken, top)
        return name

    def _want(self, ref: NodeRef, source: str, name: str, taken: bool, top: bool) -> None:
        before = None
        if not top:
            outermost = ref.functions[-1] if ref.functions else None
            if outermost is None or outermost.name == "<lambda>":
                raise Unfixable
            before = outermost.body.get()[0]
        if taken or (name.rpartition(" ")[2] in ref.module.names and top):
            raise Unfixable
        self._wanted[ref.module, before, source].add(name)

    # Which module of the project, and whether it can be imported at the top

    def _known_module(self, module: ModuleInfo, name: str, target: object) -> str | None:
        """A module that the file imports from already, and that gives the name on purpose."""
        for node in _header(module):
            stem = self.index.layout.imported(module.path, node.module, node.level)
            path = None if stem is None or node.member is None else self.index.layout.file(stem)
            home = str(getattr(target, "path", ""))
            is_package = path and posixpath.basename(path) == "__init__.py"
            if path and (
                path == home or (is_package and home.startswith(posixpath.dirname(path) + "/"))
            ):
                given = self.index.lookup(self.index.module(path), name) is target
                # In a cycle, the name may not be there yet when this file is read.
                if given and module.path not in _loaded(self.evidence, path, module.path):
                    return _source(node)
        return None

    def _can_load(self, importer: str, path: str) -> bool:
        """A file that loads no model yet may be read before models can be defined."""
        if importer in _loaded(self.evidence, path, importer):
            return False
        homes = self.evidence.derived(_model_files)
        loaded = _loaded(self.evidence, importer, importer)
        return path not in homes or not homes.isdisjoint(loaded)

    def _module_name(self, module: ModuleInfo, path: str) -> str:
        layout, stem = self.index.layout, _stem(path)
        parts = stem.split("/")
        packages = (n for n in range(len(parts)) if layout.file("/".join(parts[: n + 1])))
        first = next(packages, 0)
        if first == len(parts) - 1:  # no __init__.py on the way
            first = int(parts[0] == "src")
        dotted = ".".join(parts[first:])
        folder = posixpath.dirname(module.path)
        relative = posixpath.relpath(stem, folder or ".").split("/")
        ups = relative.count("..")
        levels = [node.level for node in module.imports]
        if max(levels, default=0) > ups or layout.file(""):
            return "." * (ups + 1) + ".".join(part for part in relative[ups:] if part != ".")
        if usual := self._usual_name(module, parts):
            return usual
        if layout.imported(module.path, dotted, 0) != stem:
            raise Unfixable
        return dotted

    def _usual_name(self, module: ModuleInfo, parts: list[str]) -> str:
        """The module's name as the project imports it, or else the nearest package around it.

        Start-up code may put any folder on `sys.path`, and under a second name a module runs twice.
        """
        for end in range(len(parts), 0, -1):
            stem = "/".join(parts[:end])
            said = Counter(
                start
                for start in range(end)
                for node in self._imports_from(".".join(parts[start:end]))
                if f"{self.index.stem(module.path, node)}/".startswith(f"{stem}/")
            )
            if said:
                return ".".join(parts[said.most_common(1)[0][0] :])
        return ""

    def _imports_from(self, dotted: str) -> Iterator[facts.Import]:
        for path in self.index.sources.saying(f"from {dotted}"):
            imports = self.index.module(path).imports if path.endswith(".py") else []
            own = (node for node in imports if not node.level)
            yield from islice((n for n in own if f"{n.module}.".startswith(f"{dotted}.")), 1)

    # The edits

    def lines(self, path: str = "", top: bool = False) -> list[str]:
        """The import statements that are wanted, in that file or in any; or only at its `top`."""
        return sorted(
            f"from {source} import {', '.join(sorted(names, key=_rank))}"
            for (module, before, source), names in self._wanted.items()
            if path in ("", module.path) and not (top and before)
        )

    def edits(self, top: bool = True) -> Iterator[tuple[Span, str]]:
        # New lines at one place are one block, with one gap after it.
        blocks: dict[Span, list[str]] = defaultdict(list)
        for (module, before, source), names in sorted(self._wanted.items(), key=lambda w: w[0][2]):
            text, ordered = self.index.sources.text(module.path).text, sorted(names, key=_rank)
            line = f"from {source} import {', '.join(ordered)}\n"
            if before is not None:
                at = line_start(text, start_of(before))
                margin = text[at : start_of(before)].removesuffix("@")
                if margin.strip():
                    raise Unfixable
                gap = "" if isinstance(before, facts.Import) else "\n"
                blocks[Span(module.path, at, at)].append(f"{margin}{line}{gap}")
            elif not top:
                continue
            elif extended := _extended(module, text, source, ordered):
                yield extended
            else:
                at, line = _new_line(self.index.layout, module, text, source, line)
                blocks[Span(module.path, at, at)].append(line)
        for site, (*lines, last) in blocks.items():
            yield from ((site, line.rstrip("\n") + "\n") for line in lines)
            yield site, last


def _forms(name: str, modules: tuple[str, ...]) -> set[str]:
    return {f"{module.partition('.')[0]}.{name}" for module in modules}


def _stem(path: str) -> str:
    return path[:-3].removesuffix("/__init__")


def _source(node: facts.Import) -> str:
    return "." * node.level + node.module


def _rank(name: str) -> tuple[bool, bool, str]:
    """As isort has it: constants, classes, then the rest."""
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def _top(ref: NodeRef) -> facts.Node:
    return list(ref.upwards())[-1].node


def _local_names(ref: NodeRef) -> set[str]:
    """The names that hide the module's at the node."""
    if ref.functions:
        return Imports.bound_by(walk(ref.functions[-1:], bodies=True))
    classes = [outer.node for outer in ref.upwards() if isinstance(outer.node, facts.Class)]
    return Imports.bound_by(walk(node for cls in classes for node in cls.body.get()))


def _visible(ref: NodeRef, local: set[str]) -> Iterator[facts.Import]:
    """The imports that are sure to have run by the time the node does."""
    module, in_function = ref.module, bool(ref.functions)
    for outer in ref.upwards():
        if outer.parent is not None:
            earlier = (node for node in outer.block or () if node.start < outer.node.start)
            yield from (node for node in earlier if isinstance(node, facts.Import))
    for node in module.imports:
        if node.start == line_start(ref.source, node.start) and node.binds not in local:
            is_last = module.names[node.binds] is node
            if is_last and (in_function or node.start < ref.node.start):
                yield node


def _header(module: ModuleInfo) -> list[facts.Import]:
    """The imports at the top of the file, before anything is defined."""
    found = []
    for node in module.body:
        if isinstance(node, facts.Import):
            found.append(node)
        elif found or isinstance(node, facts.Class | facts.Function):
            break
    return found


def _extended(
    module: ModuleInfo, text: str, source: str, names: list[str]
) -> tuple[Span, str] | None:
    """The file's own `from source import ...` with more names, if its layout is a usual one."""
    same = [node for node in _header(module) if node.member and _source(node) == source]
    if not same or same[0].member == "*" or len({node.start for node in same}) > 1:
        return None
    site = module.site(same[0])
    old = text[site.start : site.end]
    if "#" in text[site.start : line_end(text, site.end)] or "\\" in old:
        return None
    had = [n.binds if n.binds == n.member else f"{n.member} as {n.binds}" for n in same]
    for name in names:
        had.insert(
            next((i for i, one in enumerate(had) if _rank(one) > _rank(name)), len(had)), name
        )
    new = f"from {source} import {', '.join(had)}"
    if "\n" in old or len(new) > _LINE_LENGTH:
        margin = re.search(r"\n([ \t]+)", old)
        lines = _filled(had) if re.search(r",[ \t]*\w", old) and "\n" in old else had
        listed = "".join(f"{margin[1] if margin else '    '}{line},\n" for line in lines)
        new = f"from {source} import (\n{listed})"
    return site, new


def _filled(names: list[str]) -> list[str]:
    lines = names[:1]
    for name in names[1:]:
        if len(f"{lines[-1]}, {name}") < 75:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return lines


def _new_line(
    layout: Layout, module: ModuleInfo, text: str, source: str, line: str
) -> tuple[int, str]:
    """Where a new import goes: in order among its package's, else after the others."""

    def is_own(name: str) -> bool:
        return name.startswith(".") or layout.imported(module.path, name, 0) is not None

    header = _header(module)
    if not header:
        at = line_start(text, start_of(module.body[0]))
        while (above := text[line_start(text, at - 1) : at]).startswith("#") and at > len(above):
            at -= len(above)  # a comment stays with what it is about
        if '"""' in text[at : module.body[0].start] or re.match(r"#.*coding[:=]", text[at:]):
            raise Unfixable
        return at, f"{line}\n\n"
    package = source.partition(".")[0]
    kin = [node for node in header if _source(node).partition(".")[0] == package]
    after = [node for node in kin if node.member is None or _source(node) <= source]
    if kin and not after and not text[line_start(text, kin[0].start) : kin[0].start]:
        return kin[0].start, line
    if not kin and not is_own(source):
        # A library's import goes in order among the other libraries', above the project's own.
        names = sys.stdlib_module_names
        outside = [n for n in header if n.module.partition(".")[0] not in names]
        libraries = [node for node in outside if not is_own(_source(node))]
        after = [node for node in libraries if node.member is None or node.module < source]
        first = (libraries or outside or header)[0]
        if outside and not after and first.start == line_start(text, first.start):
            return first.start, line if libraries else f"{line}\n"
    last = (after or header)[-1]
    at = line_end(text, last.end)
    if text[last.end : at].strip()[:1] not in "#" or at == len(text):
        raise Unfixable
    return at + 1, line


def _model_files(evidence: Evidence) -> set[str]:
    return {key.partition("::")[0] for key in evidence.schema.models}


def _graph(evidence: Evidence) -> dict[str, set[str]]:
    return {}


def _loaded(evidence: Evidence, start: str, running: str) -> set[str]:
    """The project's files that importing `start` reads, from within the file `running`."""
    graph, layout = evidence.derived(_graph), evidence.index.layout
    # The packages around a running file have begun already, and are not read again.
    begun = set(_packages(evidence, running)) - {start}
    seen = {start, *(path for path in _packages(evidence, start) if path not in begun)}
    pending = list(seen)
    while pending:
        path = pending.pop()
        if path not in graph:
            graph[path] = set()
            for node in _run_on_import(evidence.index.module(path).body):
                stem = layout.imported(path, node.module, node.level)
                stems = () if stem is None else (stem, posixpath.join(stem, node.member or ""))
                graph[path].update(filter(None, map(layout.file, stems)))
        around = {p for file in graph[path] for p in _packages(evidence, file)} - begun
        pending += (graph[path] | around) - seen
        seen |= graph[path] | around
    return seen


def _packages(evidence: Evidence, path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        if found := evidence.index.layout.file(path):
            yield found


def _run_on_import(body: Iterable[facts.Node]) -> Iterator[facts.Import]:
    for node in body:
        if isinstance(node, facts.Import):
            yield node
        elif isinstance(node, facts.If | facts.Try):
            is_typing = isinstance(node, facts.If) and (
                last_name(node.branches[0].test) == "TYPE_CHECKING"
            )
            inside = walk(node.otherwise if is_typing else [node])
            yield from (one for one in inside if isinstance(one, facts.Import))
