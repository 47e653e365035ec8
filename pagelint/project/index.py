"""What names mean across the files of a project."""

from __future__ import annotations

import builtins
import posixpath
from collections.abc import Iterator
from functools import partial

from pagelint.project.layout import Layout
from pagelint.project.memo import Memo
from pagelint.project.symbols import (
    Binding,
    ClassInfo,
    External,
    FunctionInfo,
    ModuleInfo,
    Package,
    Scope,
    Symbol,
    TemplateInfo,
    Variable,
    last_name,
)
from pagelint.source import facts
from pagelint.source.sources import Sources

Base = ClassInfo | External
Member = ClassInfo | FunctionInfo | Variable
UNRESOLVED = External("unresolved")
_SETTINGS_WORDS = ("settings", "config", "conf.py", "defaults")
_BUILTINS = frozenset(dir(builtins))


class Index:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.layout = Layout(sources.paths)
        self.memo = Memo(sources.paths)
        self._modules: dict[str, ModuleInfo] = {}
        self._templates: dict[tuple[str, str], TemplateInfo] = {}

    def take_over(self, previous: Index) -> None:
        """Keeps the symbols of unchanged files, so that results which hold them stay of use."""
        if previous.sources.paths != self.sources.paths:
            return
        self.layout = previous.layout
        same = {
            path for path in self.sources.paths if self.sources.is_as_in(previous.sources, path)
        }
        self._modules = {path: one for path, one in previous._modules.items() if path in same}
        self._templates = {key: one for key, one in previous._templates.items() if key[0] in same}

    def forget(self) -> None:
        """Drops what was worked out for one reader, so that the next is seen to read it too."""
        self.memo.clear()
        for module in self._modules.values():
            module.notes.clear()

    def module(self, path: str) -> ModuleInfo:
        self.memo.read(path)
        if path not in self._modules:
            parsed = self.sources.python(path)
            body = parsed.body if isinstance(parsed, facts.Module) else ()
            self._modules[path] = ModuleInfo(path, "", body)
        return self._modules[path]

    def template(self, path: str, language: facts.Language) -> TemplateInfo | facts.Unreadable:
        self.memo.read(path)
        parsed = self.sources.template(path, language)
        if isinstance(parsed, facts.Unreadable):
            return parsed
        info = TemplateInfo(path, "", parsed.body, language)
        return self._templates.setdefault((path, language), info)

    def modules(self) -> Iterator[ModuleInfo]:
        return map(self.module, self.layout.python)

    def find_class(self, key: str) -> ClassInfo | None:
        known = self.memo.results.get(("class", key))
        if known is None:
            return self.memo.get(("class", key), lambda: self._find_class(key), None)
        self.memo.reads |= known[1]
        cls: ClassInfo | None = known[0]
        return cls

    def _find_class(self, key: str) -> ClassInfo | None:
        path, _, qualname = key.partition("::")
        if path not in self.memo.bits:
            return None
        found: Scope | Binding | None = self.module(path)
        for name in qualname.split("."):
            found = found.names.get(name) if isinstance(found, Scope) else None
        return found if isinstance(found, ClassInfo) else None

    # Names

    def lookup(self, scope: Scope, name: str) -> Symbol | None:
        """What a name means in the body of a class or module."""
        if type(scope) is ClassInfo and name in scope.names:
            return self._bound(scope, scope.names[name])
        module = scope.module
        known = self.memo.results.get((module, name))
        if known is None:
            return self.memo.get((module, name), lambda: self._global(module, name), None)
        self.memo.reads |= known[1]
        symbol: Symbol | None = known[0]
        return symbol

    def _global(self, module: ModuleInfo, name: str) -> Symbol | None:
        pending, seen, library = [module], {module}, None
        passed: set[str] = set()
        while pending:
            current = pending.pop()
            self.memo.read(current.path)
            binding = current.names.get(name)
            if binding is not None and not self._leads_back(current, binding, name, passed):
                return self._bound(current, binding)
            passed.add(current.path)
            for node in current.star_imports:
                stem = self.stem(current.path, node)
                path = None if stem is None else self.layout.file(stem)
                if path is None:
                    library = library or node.module
                elif (starred := self.module(path)) not in seen:
                    seen.add(starred)
                    pending.append(starred)
        if name in _BUILTINS:
            return External(f"builtins.{name}")
        return External(f"{library}.{name}") if library else None

    def _leads_back(
        self, module: ModuleInfo, binding: Binding, name: str, passed: set[str]
    ) -> bool:
        """Whether a starred module only has the name from the package that stars it."""
        if not passed or not isinstance(binding, facts.Import) or binding.member != name:
            return False
        stem = self.stem(module.path, binding)
        return stem is not None and self.layout.file(stem) in passed

    def _bound(self, scope: Scope, binding: Binding) -> Symbol | None:
        if isinstance(binding, facts.Import):
            return self.imported(scope.path, binding)
        return binding

    def stem(self, path: str, node: facts.Import) -> str | None:
        """The project's module that the import, in that file, names."""
        stem = self.layout.imported(path, node.module, node.level)
        if stem is None and not node.level and len(found := self.providers(path, node)) == 1:
            return found[0]
        return stem

    def providers(self, importer: str, node: facts.Import) -> list[str]:
        """The nearest modules that would satisfy an import if their folder were on `sys.path`.

        Start-up code, the way a project is installed or a stray `__init__.py` may all put it there.
        """
        found = [s for s in self.layout.elsewhere(node.module) if self._provides(s, importer, node)]
        shared = [len(posixpath.commonprefix([s.split("/"), importer.split("/")])) for s in found]
        return [stem for stem, length in zip(found, shared, strict=True) if length == max(shared)]

    def _provides(self, stem: str, importer: str, node: facts.Import) -> bool:
        """Whether it has what is asked for, and is not merely named after a library."""
        path = self.layout.file(stem)
        if path == importer:
            return False
        if node.member is None:  # `import shop.models` only shows the first name
            return self.layout.exists(f"{stem}/models") or (bool(path) and "." in node.module)
        if self.layout.exists(f"{stem}/{node.member}"):
            return True
        if path is None:
            return False
        module = self.module(path)
        if any(not i.level and i.module == node.module for i in module.imports):
            return False  # it wraps the library
        if node.member == "*":
            return "." in node.module

        def is_own(other: facts.Import) -> bool:
            return other.level > 0 or other.module.startswith(f"{node.module}.")

        found = module.names.get(node.member) or module.names.get("*")
        return is_own(found) if isinstance(found, facts.Import) else found is not None

    def imported(self, path: str, node: facts.Import) -> Symbol | None:
        stem = self.stem(path, node)
        if stem is None:
            module = f"unresolved.{node.module}".rstrip(".") if node.level else node.module
            return External(f"{module}.{node.member}" if node.member else module)
        if node.member is None:
            return Package(stem)
        found = self._member_of(stem, node.member, path)
        # A folder such as `alembic/` is only named after the library that it sets up.
        if found == External(f"unresolved.{node.member}") and not node.level:
            return found if "." in node.module else External(f"{node.module}.{node.member}")
        return found

    def _member_of(self, stem: str, name: str, importer: str) -> Symbol | None:
        find = partial(self.inside, Package(stem), name)
        if self.layout.file(stem) == importer:
            return find(importer)
        # Any other importer gets the same.
        return self.memo.get(("inside", stem, name), find, External(f"unresolved.{name}"))

    def inside(self, package: Package, name: str, importer: str = "") -> Symbol | None:
        path = self.layout.file(package.stem)
        child = posixpath.join(package.stem, name)
        if self.layout.exists(child) and (
            path is None or path == importer or name not in self.module(path).names
        ):
            return Package(child)
        found = None if path is None else self.lookup(self.module(path), name)
        if found is None and (path is None or "__path__" in self.module(path).names):
            # A namespace package may go on in another folder.
            others = self.layout.elsewhere(f"{posixpath.basename(package.stem)}.{name}")
            found = Package(others[0]) if len(others) == 1 else None
        return found or External(f"unresolved.{name}")

    def resolve(self, scope: Scope, node: facts.Node | None) -> Symbol | None:
        """What a dotted name stands for, seen through aliases and classes loaded by name."""
        found: Symbol | None = None
        if isinstance(node, facts.Name):
            found = self.lookup(scope, node.id)
            if isinstance(found, Variable) and found.value is node:  # `model = model` in a class
                found = self.lookup(scope.module, node.id)
        elif isinstance(node, facts.Subscript):
            found = self.resolve(scope, node.value)
        elif isinstance(node, facts.Attribute):
            found = self._attribute(self.resolve(scope, node.value), node.name)
        elif isinstance(node, facts.Call):
            found = self.loaded_class(scope, node)
        return self._unalias(found) if isinstance(found, Variable) else found

    def _attribute(self, owner: Symbol | None, name: str) -> Symbol | None:
        if isinstance(owner, Package):
            return self.inside(owner, name)
        if isinstance(owner, External):
            return External(f"{owner.dotted}.{name}")
        if isinstance(owner, ClassInfo):
            return self.member(owner, name)
        if isinstance(owner, Variable) and isinstance(owner.value, facts.Call):
            call = owner.value
            made_by = self.memo.get(
                ("maker", owner), lambda: self.library_name(owner.scope, call.func), ""
            )
            return External(f"{made_by}.{name}") if made_by else None
        return None

    def _unalias(self, variable: Variable) -> Symbol:
        def follow() -> Symbol:
            value = variable.value
            if isinstance(value, facts.Call):
                return self.loaded_class(variable.scope, value, variable.index) or variable
            if isinstance(value, (facts.Name, facts.Attribute)) and variable.index is None:
                return self.resolve(variable.scope, value) or variable
            return variable

        return self.memo.get(("alias", variable), follow, variable)

    def loaded_class(
        self, scope: Scope, call: facts.Call, index: int | None = None
    ) -> ClassInfo | None:
        """The class that `get_class("module", "Name")` or `import_string("module.Name")` loads."""
        name = last_name(call.func)
        if "class" not in name and name != "import_string":
            return None
        parts = [self.constant(scope, node) for node in call.args[:2]]
        if index is not None and len(parts) == 2 and isinstance(parts[1], tuple):
            parts[1] = parts[1][index] if index < len(parts[1]) else None
        if not parts or not all(isinstance(part, str) for part in parts):
            return None
        return self.class_by_path(".".join(map(str, parts)))

    def class_by_path(self, dotted: str) -> ClassInfo | None:
        module, _, name = dotted.rpartition(".")

        def search() -> ClassInfo | None:
            found = {self.lookup(self.module(path), name) for path in self.layout.ending_in(module)}
            classes = [symbol for symbol in found if isinstance(symbol, ClassInfo)]
            return classes[0] if len(classes) == 1 else None

        return self.memo.get(("path", dotted), search, None) if module else None

    def library_name(self, scope: Scope, node: facts.Node | None) -> str:
        """The library's name ("django.ForeignKey") for a name or the class it is derived from."""
        found = self.resolve(scope, node)
        if isinstance(found, ClassInfo):
            externals = self.library_bases(found)
            return next((name for name in externals if not name.endswith("Mixin")), "")
        return found.name if isinstance(found, External) else ""

    def constant(self, scope: Scope, node: facts.Node | None) -> object:
        """A literal's value, with lists as tuples; None if it is not a literal or a name of one."""
        if isinstance(node, facts.Constant):
            return node.value
        if isinstance(node, facts.Display):
            return tuple(self.constant(scope, item) for item in node.items)
        if isinstance(node, (facts.Name, facts.Attribute)):
            found = self.resolve(scope, node)
            if isinstance(found, Variable) and found.index is None:
                return self.memo.get(
                    ("constant", found), lambda: self.constant(found.scope, found.value), None
                )
        return None

    def setting(self, name: str) -> Variable | None:
        """The assignment of an upper-case name in the project's settings files."""

        def search() -> Variable | None:
            for path in self.sources.saying(name):
                if path.endswith(".py") and any(word in path for word in _SETTINGS_WORDS):
                    found = self.module(path).names.get(name)
                    if isinstance(found, Variable):
                        return found
            return None

        return self.memo.get(("setting", name), search, None)

    # Classes

    def mro(self, cls: ClassInfo) -> tuple[Base, ...]:
        """The class and its ancestors in look-up order. Library classes are leaves."""
        return self.memo.get(cls, lambda: self._linearise(cls), ())

    def _linearise(self, cls: ClassInfo) -> tuple[Base, ...]:
        self.memo.read(cls.path)
        order: list[Base] = []
        for node in cls.node.bases:
            base = self._base(cls, node)
            order += self.mro(base) if isinstance(base, ClassInfo) else [base]
        # Keeping each class's last place puts shared ancestors after all their subclasses.
        return cls, *reversed(dict.fromkeys(reversed(order)))

    def _base(self, cls: ClassInfo, node: facts.Node) -> Base:
        base = self.resolve(cls.outer, node)
        if base is cls:  # `class Page(Page)` extends what was imported under that name
            earlier = [i for i in cls.module.imports if i.binds == cls.name]
            base = self.imported(cls.path, earlier[0]) if earlier else None
        if isinstance(base, Variable) and isinstance(base.value, facts.Call):
            base = self.resolve(base.scope, base.value.func)  # `Base = declarative_base()`
        elif base is None and isinstance(node, facts.Call):
            base = self.resolve(cls.outer, node.func)
        return base if isinstance(base, (ClassInfo, External)) else UNRESOLVED

    def ancestors(self, cls: ClassInfo) -> list[ClassInfo]:
        return [base for base in self.mro(cls) if isinstance(base, ClassInfo)]

    def library_bases(self, cls: ClassInfo) -> tuple[str, ...]:
        """The library classes that it inherits from, as "django.ListView"."""
        return self.memo.get(
            ("bases", cls),
            lambda: tuple(base.name for base in self.mro(cls) if isinstance(base, External)),
            (),
        )

    def inherits(self, cls: ClassInfo, names: frozenset[str] | set[str]) -> bool:
        return not names.isdisjoint(self.library_bases(cls))

    def member(self, cls: ClassInfo, name: str, after: ClassInfo | None = None) -> Member | None:
        """What the project's classes define under that name; `after` is as for `super()`."""
        key = cls, name, after
        known = self.memo.results.get(key)
        if known is None:
            return self.memo.get(key, lambda: self._member(cls, name, after), None)
        self.memo.reads |= known[1]
        member: Member | None = known[0]
        return member

    def _member(self, cls: ClassInfo, name: str, after: ClassInfo | None) -> Member | None:
        order = self.mro(cls)
        if after is not None:
            order = order[order.index(after) + 1 :] if after in order else self.mro(after)[1:]
        declared = None
        if after is None and len(cls.node.bases) == 1 and name not in cls.names:
            # The parent's answer serves all its subclasses.
            parent = order[1] if order[1:] else None
            return self.member(parent, name) if isinstance(parent, ClassInfo) else None
        for base in order:
            found = base.names.get(name) if isinstance(base, ClassInfo) else None
            if isinstance(found, Variable) and found.value is None:
                declared = declared or found  # only an annotation: a value may come later
            elif found is not None and not isinstance(found, facts.Import):
                return found
        return declared
