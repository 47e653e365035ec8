"""What a function's decorators do to it."""

from __future__ import annotations

from pagelint.project.hints import MEMOISING, NOT_MEMOISING
from pagelint.project.index import Index
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

_STORING = ("set", "setex", "setdefault", "add", "get_or_set", "get_or_create", "setattr")


def is_cached(index: Index, info: FunctionInfo) -> bool:
    """Whether a decorator keeps the function's result, so that most calls don't run it."""
    if not info.node.decorators:
        return False

    def judge() -> bool:
        return any(_memoises(index, info.scope, node) for node in info.node.decorators)

    return index.memo.get(("cached", info.node), judge, False)


def derives_result(index: Index, info: FunctionInfo) -> bool:
    """Whether a project's decorator calls a method of the result: `f(*args).order_by(key)`."""

    def derives(node: facts.Node) -> bool:
        found = index.resolve(info.scope, node.func if isinstance(node, facts.Call) else node)
        if not isinstance(found, FunctionInfo):
            return False
        index.memo.read(found.scope.module.path)
        nodes = list(walk([found.node], bodies=True))
        held = {one.name for one in nodes if isinstance(one, facts.Parameter)}

        def runs(one: facts.Node | None) -> bool:
            return isinstance(one, facts.Call) and _is_one_of(one.func, held)

        assigns = (one for one in nodes if isinstance(one, facts.Assign) and runs(one.value))
        results = {last_name(target) for one in assigns for target in one.targets}
        methods = (one.func for one in nodes if isinstance(one, facts.Call))
        owners = (one.value for one in methods if isinstance(one, facts.Attribute))
        return any(runs(one) or _is_one_of(one, results) for one in owners)

    if not info.node.decorators:
        return False
    key = "derives", info.node
    return index.memo.get(key, lambda: any(map(derives, info.node.decorators)), False)


def _memoises(index: Index, scope: Scope, node: facts.Node) -> bool:
    found = index.resolve(scope, node.func if isinstance(node, facts.Call) else node)
    if not isinstance(found, FunctionInfo | ClassInfo):
        return _sounds_like_memo(getattr(found, "name", "").rpartition(".")[2] or last_name(node))
    own: FunctionInfo | ClassInfo = found
    return index.memo.get(("memoises", own.node), lambda: _keeps_result(index, own), False)


def _sounds_like_memo(name: str) -> bool:
    return bool(MEMOISING(name)) and not NOT_MEMOISING(name)


def _keeps_result(index: Index, decorator: FunctionInfo | ClassInfo) -> bool:
    """Whether the project's decorator stores what the function returns, or uses one that does."""
    if isinstance(decorator, ClassInfo):
        scope, code = decorator.module, [base.node for base in index.ancestors(decorator)]
        if any(_sounds_like_memo(base) for base in index.library_bases(decorator)):
            return True
        nodes = list(walk(code, bodies=True))
    else:
        scope = decorator.scope.module
        index.memo.read(scope.path)
        nodes = list(walk([decorator.node], bodies=True))
    # The decorated function is a parameter, or an attribute such as `self.func`.
    held = {node.name for node in nodes if isinstance(node, facts.Parameter)}
    assigns = [node for node in nodes if isinstance(node, facts.Assign)]
    held |= {last_name(t) for a in assigns if _is_one_of(a.value, held) for t in a.targets}
    callees = held | {"fget", "func"}

    def runs(node: facts.Node | None) -> bool:
        node = node.value if isinstance(node, facts.Await) else node
        return isinstance(node, facts.Call) and last_name(node.func) in callees

    results = {last_name(t) for a in assigns if runs(a.value) for t in a.targets}

    def is_result(node: facts.Node | None) -> bool:
        return runs(node) or _is_one_of(node, results)

    for node in nodes:
        if isinstance(node, facts.Assign) and is_result(node.value):
            if any(isinstance(t, facts.Subscript | facts.Attribute) for t in node.targets):
                return True
        elif isinstance(node, facts.Call):
            given = walk([*node.args[1:], *node.keywords], bodies=True)
            if last_name(node) in _STORING and any(map(is_result, given)):
                return True
            wraps = any(_is_one_of(one, held) for one in node.args)
            if wraps and not runs(node) and _memoises(index, scope, node.func):
                return True
        elif isinstance(node, facts.Function) and any(
            _memoises(index, scope, one) for one in node.decorators if node is not decorator.node
        ):
            return True
    # Its code hands the work to something out of sight, so only the name is left to go by.
    return not any(map(runs, nodes)) and _sounds_like_memo(decorator.node.name)


def _is_one_of(node: facts.Node | None, names: set[str]) -> bool:
    return isinstance(node, facts.Name) and node.id in names
