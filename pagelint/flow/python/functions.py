"""Calls of the project's own functions and classes."""

from __future__ import annotations

from pagelint.flow.budget import widen, widen_all
from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import annotations as types
from pagelint.flow.python import (
    attributes,
    expressions,
    general,
    origins,
    records,
    sharing,
    statements,
    targets,
)
from pagelint.flow.python.branches import each
from pagelint.flow.python.summaries import Summary, inherit, summarise
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NEVER,
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Function,
    Instance,
    Many,
    Row,
    Unknown,
    Value,
    flags_of,
    items,
    mapping,
    options,
    unknown,
    with_attribute,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import PARAM, ROW, UNCAPPED, Query
from pagelint.project import decorators, hints
from pagelint.project.symbols import ClassInfo, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.syntax.usage import path_of

# For each parameter, its value; and the expression that gives that, if one does.
Bound = tuple[dict[str, Value], dict[str, facts.Node | None]]
_NO_KEYWORDS, _ANY_KEYWORDS = mapping(()), mapping((), Many(UNKNOWN))


def invoke(frame: Frame, function: Function, call: Call) -> Value:
    summary = _follow(frame, function, call)
    result = summary.result if summary else UNKNOWN
    returns = function.info.node.returns
    if returns is not None and last_name(returns) in ("NoReturn", "Never"):
        return NEVER
    if type(result) in (Query, Choice) and decorators.derives_result(frame.index, function.info):
        result = each(result, lambda one: one.obscure(call.site) if type(one) is Query else one)
    if returns is not None and isinstance(result, Unknown):
        declared = types.annotated(frame, function.info.scope, returns, result.flags)
        return result if type(declared) is Unknown else declared
    return result


def _summary_for(
    frame: Frame, function: Function, call: Call, given: dict[str, Value], upwards: bool
) -> Summary | None:
    """The most widely shared summary that holds for these arguments."""
    info = function.info
    if frame.widens:
        given = {name: widen(value) for name, value in given.items()}
        function = replace(function, closure=widen_all(function.closure))
    # Going up to a parent class ends by itself, and views do a lot of it.
    cost = 0 if upwards and _comes_later(frame, function) else 1
    length = frame.machine.size(info.node)
    if length <= general.LONG:
        return _summary(frame, function, given, cost)
    arguments, summary = sharing.stripped(frame, function, given), None
    if not _is_particular(frame, function, call, upwards):
        flags = flags_of(*arguments.values())
        # Far from where the analysis began, and in no loop, little is lost with a value's rows.
        far = not frame.is_root and not flags & ROW
        if far and not call.by_framework and general.is_left_to_itself(length, arguments):
            return None
        widened = general.arguments(function, arguments, far)
        summary = _summary(frame, function, widened, cost, stepped=cost > 0)
        if summary is not None and widened != arguments:
            summary = general.specialise(summary, widened, arguments, flags)
    summary = summary or _summary(frame, function, arguments, cost)
    if summary is None or not summary.changed or arguments is given:
        return summary
    changed = {
        name: value
        if arguments.get(name) is given.get(name)
        else sharing.restore(given[name], value)
        for name, value in summary.changed.items()
    }
    return summary.giving(summary.result, summary.events, changed)


def _follow(frame: Frame, function: Function, call: Call) -> Summary | None:
    info = function.info
    if info is frame.function:
        return None  # one level of a recursion shows all that it does
    arguments, nodes = _bind(frame, function, call)
    upwards = type(call.receiver) is facts.Call and path_of(call.receiver.func) == "super"
    summary = _summary_for(frame, function, call, arguments, upwards)
    if summary is None:
        return None
    if frame.detail:
        summary = _with_origins(summary, arguments)
    # A lambda that is passed in, as a sort key is, belongs to the code that passes it.
    is_lambda = info.node.name == "<lambda>"
    passed = is_lambda and bool(not call.name or frame.as_passed(call.name))
    silent = call.by_framework or passed or _is_hook(frame, info, call)
    if frame.is_root or silent or is_lambda:
        frame.reached.add(info.key)
    if summary.events:
        texts = {name: name for name, _ in function.closure}
        for name, node in nodes.items():
            texts[name] = frame.self_name if node is call.receiver and upwards else path_of(node)
        saving = type(function.bound) is Row and bool(hints.SAVING(info.node.name))
        first = len(frame.events)
        inherit(frame, summary, None if silent else call.site, texts, saving)
        if _is_seldom_run(frame, function, call):
            frame.memoised(first)
    for name, value in summary.changed.items():
        node = nodes.get(name)
        if targets.is_held(frame, node) or (upwards and node is call.receiver):
            targets.update(frame, node, value)
    return summary


def _with_origins(summary: Summary, arguments: dict[str, Value]) -> Summary:
    events = list(summary.events)
    for index, event in enumerate(events):
        if type(event.action) is NotQuery and event.action.origin:
            origin = origins.as_argument(event.action.origin, arguments)
            events[index] = replace(event, action=replace(event.action, origin=origin))
    result = summary.result
    if type(result) is Unknown and result.origin:
        result = replace(result, origin=origins.as_argument(result.origin, arguments))
    return summary.giving(result, tuple(events), summary.changed)


def _is_seldom_run(frame: Frame, function: Function, call: Call) -> bool:
    """Whether a cache answers most calls, or it is a fallback that the caller has passed in."""
    info = function.info
    if decorators.is_cached(frame.index, info):  # a cached property still runs once for each row
        return not (info.is_property and flags_of(function.bound) & ROW)
    deferred = info.node.name == "<lambda>" and not info.node.parameters
    return deferred and bool(frame.guards and frame.as_passed(call.name))


def _summary(
    frame: Frame, function: Function, arguments: dict[str, Value], cost: int, stepped: bool = False
) -> Summary | None:
    info = function.info

    def run(depth: int) -> tuple[Frame, Value]:
        callee = Frame(frame.machine, info.scope, info, depth)
        callee.names = dict(function.closure) | arguments if function.closure else {**arguments}
        if frame.detail:
            for parameter in info.node.parameters:
                name, site = parameter.name, info.scope.site(parameter)
                callee.names[name] = origins.as_parameter(name, arguments[name], site)
        return callee, run_body(callee, info)

    return summarise(frame, (info, function.closure, tuple(arguments.values())), run, cost, stepped)


def _is_particular(frame: Frame, function: Function, call: Call, upwards: bool) -> bool:
    """Whether few other calls can be like it, so that following it in general would be wasted."""
    this = function.bound
    if function.closure or _may_be_query(this) or any(map(_may_be_query, call.values)):
        return True
    if type(this) is not Instance:
        return False
    if not (call.by_framework or upwards or path_of(call.receiver) == frame.self_name):
        return False
    # A view that is told which action it serves chooses its query by that.
    named = any(type(held) is Const and isinstance(held.value, str) for _, held in this.attributes)
    return named or not this.flags & PARAM


def _may_be_query(value: Value | None) -> bool:
    if type(value) is Choice:
        return any(map(_may_be_query, options(value)))
    return type(value) is Query or (type(value) is Unknown and value.query is not None)


def _comes_later(frame: Frame, function: Function) -> bool:
    """Whether the method's class follows the current one in its object's look-up order."""
    own = frame.function and frame.function.owner
    cls = function.bound and attributes.class_of(frame, function.bound)
    order = frame.index.mro(cls) if isinstance(cls, ClassInfo) else ()
    return own in order and function.info.owner in order[order.index(own) + 1 :]


def _is_hook(frame: Frame, info: FunctionInfo, call: Call) -> bool:
    """Whether a base class calls a method that a subclass has put in: the fault is then there."""
    own = frame.function and frame.function.owner
    return (
        own is not None
        and info.owner is not None
        and info.owner is not own
        and path_of(call.receiver) == frame.self_name
        and own in frame.index.mro(info.owner)
    )


def run_body(frame: Frame, info: FunctionInfo) -> Value:
    frame.index.memo.read(info.scope.path)
    body = info.node.body.get()
    if not statements.execute(frame, body):
        frame.returned.append(NONE)
        statements.note_changes(frame)
    if frame.yielded:
        result = join(frame.yielded)
        return result if isinstance(result, Many) else UNKNOWN
    if not frame.returned and not frame.decided:
        return NEVER
    # A body that does nothing is there to be overridden, so its None says nothing.
    return join(frame.returned) if body else UNKNOWN


def _bind(frame: Frame, function: Function, call: Call) -> Bound:
    info, given, written = function.info, call.args, call.nodes
    places: tuple[facts.Node | None, ...] = written or (None,) * len(given)
    if function.bound is not None:
        given, places = (function.bound, *given), (call.receiver, *places)
    named: dict[str, tuple[Value, facts.Node | None]] = {}
    for index, (name, value) in enumerate(call.keywords, len(call.args)) if call.keywords else ():
        named[name] = value, written[index] if index < len(written) else None
    values: dict[str, Value] = {}
    nodes: dict[str, facts.Node | None] = {}
    taken, count = 0, min(len(given), len(places))
    for parameter in info.node.parameters:
        node, name, kind = None, parameter.name, parameter.kind
        if kind == "plain" and taken < count:
            value, node = given[taken], places[taken]
            taken += 1
        elif kind == "*":
            value = UNKNOWN if call.open else items(given[taken:count])
            taken = count
        elif kind == "**" and not named:
            value = _ANY_KEYWORDS if call.open else _NO_KEYWORDS
        elif kind == "**":
            rest = Many(UNKNOWN) if call.open else None
            value = mapping([(key, value) for key, (value, _) in named.items()], rest)
        elif name in named:
            value, node = named.pop(name)
        elif parameter.default is not None and not call.open:
            value = _default(frame, info, parameter.default)
        else:
            value = UNKNOWN
        if parameter.annotation and type(value) is Unknown and kind[0] != "*":
            declared = types.of_parameter(frame, info.scope, parameter, value.flags)
            value = value if type(declared) is Unknown else value.query or declared
        values[name], nodes[name] = value, node
    return values, nodes


def _default(frame: Frame, info: FunctionInfo, node: facts.Node) -> Value:
    if type(node) is facts.Constant:
        return Const(node.value)

    def evaluate() -> Value:
        inner = Frame(frame.machine, info.scope, depth=1)
        inner.hops = frame.hops
        return expressions.evaluate(inner, node)

    return frame.index.memo.get((node, frame.hops), evaluate, UNKNOWN)


def construct(frame: Frame, cls: ClassInfo, call: Call) -> Value:
    model = frame.schema.of_class(cls.key)
    if model is not None:
        row: Row | Instance = Row(model.key, model.orm, call.flags, new=True)
        for name, value in call.keywords:
            row = with_attribute(row, name, value)
        return row
    instance: Value = Instance(cls, flags=call.flags & ~UNCAPPED)
    initialiser = frame.index.member(cls, "__init__")
    if isinstance(initialiser, FunctionInfo) and initialiser.node.parameters:
        bare = Call(call.site, call.args, call.keywords, call.nodes, "__init__", None, call.open)
        summary = _follow(frame, Function(initialiser, instance), bare)
        if summary is not None:
            instance = summary.changed.get(initialiser.node.parameters[0].name, instance)
    elif isinstance(instance, Instance):
        instance = records.build(frame, instance, call)
        if not isinstance(instance, Instance):
            return instance
        if isinstance(finish := frame.index.member(cls, "__post_init__"), FunctionInfo):
            summary = _follow(frame, Function(finish, instance), Call(call.site, open=True))
            instance = next(iter(summary.changed.values()), instance) if summary else instance
    for library in frame.machine.libraries:
        for handler in library.constructors:
            if (made := handler(frame, instance, call)) is not None:
                return made
    return instance if isinstance(instance, Instance) else unknown(flags_of(instance))
