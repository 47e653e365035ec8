"""Which of the project's classes stand behind a model's managers."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.orms.common import declarations
from pagelint.project.index import Index
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, Variable, last_name
from pagelint.source import facts, watch
from pagelint.source.walk import walk


@dataclass(frozen=True, slots=True)
class Manager:
    cls: ClassInfo | None = None
    queryset: ClassInfo | None = None
    # A library's manager may filter, order and load as it likes.
    foreign: bool = False


def is_manager_class(index: Index, cls: ClassInfo) -> bool:
    return any(name.endswith(("Manager", "from_queryset")) for name in index.library_bases(cls))


def is_queryset_class(index: Index, cls: ClassInfo) -> bool:
    return any(
        name.lower().endswith(".queryset") or name.endswith("QuerySet")
        for name in index.library_bases(cls)
    )


def of_model(index: Index, cls: ClassInfo) -> dict[str, Manager]:
    """The declared managers by name, the default one first."""

    def gather() -> dict[str, Manager]:
        found = {}
        order = index.ancestors(cls)
        # The cache learns of a new manager from the schema, so a new field costs nothing here.
        watch.read(watch.MODELS + cls.key)
        with watch.recording():
            variables = declarations(index, cls).values()
        for variable in sorted(variables, key=lambda v: order.index(v.scope)):  # type: ignore[arg-type]
            call = variable.value
            if isinstance(call, facts.Call) and (manager := _made_by(index, variable.scope, call)):
                found[variable.name] = manager
                index.member(cls, variable.name)  # the result depends on this declaration
        return found

    return index.memo.get(("managers", cls), gather, {})


def _class(index: Index, scope: Scope, node: facts.Node | None) -> ClassInfo | None:
    found = index.resolve(scope, node)
    return found if isinstance(found, ClassInfo) else None


def _made_by(index: Index, scope: Scope, call: facts.Call) -> Manager | None:
    func = call.func
    if isinstance(func, facts.Attribute) and func.name == "as_manager":
        queryset = _class(index, scope, func.value)
        # A library's function may make a subclass of the project's class.
        given = func.value.args if isinstance(func.value, facts.Call) else ()
        wrapped = next(filter(None, (_class(index, scope, node) for node in given)), None)
        return Manager(queryset=queryset or wrapped, foreign=queryset is None)
    if last_name(func).endswith("Field"):
        return None
    manager = _manager_class(index, scope, func)
    # Some libraries wrap the project's own manager class.
    for keyword in call.keywords if manager and manager.foreign else ():
        if inner := _manager_class(index, scope, keyword.value):
            return Manager(inner.cls, inner.queryset, foreign=True)
    return manager


def _manager_class(index: Index, scope: Scope, node: facts.Node) -> Manager | None:
    found = index.resolve(scope, node)
    if isinstance(found, Variable) and isinstance(found.value, facts.Call):
        scope, node = found.scope, found.value
    if isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute) and node.args:
        if node.func.name != "from_queryset":
            return None
        return Manager(_class(index, scope, node.func.value), _class(index, scope, node.args[0]))
    if isinstance(found, ClassInfo):
        if not is_manager_class(index, found):
            return None
        foreign = any(not name.startswith("django.") for name in index.library_bases(found))
        return Manager(found, queryset_of(index, found), foreign and not queryset_of(index, found))
    name = index.library_name(scope, node)
    return Manager(foreign=not name.startswith("django.")) if name.endswith("Manager") else None


def queryset_of(index: Index, manager: ClassInfo) -> ClassInfo | None:
    """The query class that a manager class is made from, or that its `get_queryset` builds."""
    for cls in index.ancestors(manager):
        nodes = [
            base.args[0] for base in cls.node.bases if isinstance(base, facts.Call) and base.args
        ]
        method, named = cls.names.get("get_queryset"), cls.names.get("_queryset_class")
        if isinstance(named, Variable) and named.value:
            nodes.append(named.value)
        if isinstance(method, FunctionInfo):
            nodes += [n.func for n in walk(method.node.body.get()) if isinstance(n, facts.Call)]
        for node in nodes:
            found = _class(index, cls.module, node)
            if found and is_queryset_class(index, found):
                return found
    return None


def query_classes(index: Index, cls: ClassInfo) -> list[ClassInfo]:
    managers = of_model(index, cls).values()
    own = [found for manager in managers for found in (manager.cls, manager.queryset) if found]
    return list(dict.fromkeys(base for found in own for base in index.ancestors(found)))
