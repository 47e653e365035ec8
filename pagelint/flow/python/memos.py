"""Code that stands in a loop but does not run on each turn: memos, run-once flags and fallbacks."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import (
    NONE,
    AggregateResult,
    FieldValue,
    Unknown,
    Value,
    flags_of,
    options,
)
from pagelint.flow.values.query import ROW
from pagelint.project import hints
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.source.walk import walk
from pagelint.syntax.usage import path_of

_TURN = "<turn>"
_TEMPLATE_TURNS = ("forloop.first", "forloop.last", "loop.first", "loop.last")
_STORING_CALLS = ("set", "setdefault", "setattr")
# What happens on every nth turn, from this n on, is done for a batch.
_BATCH = 10


@dataclass(slots=True)
class Turn:
    """The names as a turn of a loop finds them. `index` is the one that numbers the turns."""

    names: dict[str, Value]
    versions: dict[str, int]
    index: str

    def keeps(self, frame: Frame, name: str) -> bool:
        """Whether the turn has left the name and its object as they were."""
        same = frame.names.get(name) == self.names.get(name)
        return same and frame.versions.get(name) == self.versions.get(name)


def begin_turn(frame: Frame, index: str) -> Turn:
    turn = Turn(dict(frame.names), dict(frame.versions), index)
    frame.notes.setdefault(_TURN, []).append(turn)
    return turn


def end_turn(frame: Frame) -> None:
    frame.notes[_TURN].pop()


def holds_rarely(frame: Frame, test: Node, outcome: bool = True) -> bool:
    """Whether the test comes out so on one turn of a loop, or once for each batch."""
    if isinstance(test, facts.Unary) and test.op == "not":
        return holds_rarely(frame, test.operand, not outcome)
    if isinstance(test, facts.Boolean):
        rare = (holds_rarely(frame, part, outcome) for part in test.operands)
        return any(rare) if (test.op == "and") == outcome else all(rare)
    if isinstance(test, facts.Compare):
        if outcome and _is_batch_full(frame, test):
            return True
        equal = test.ops == (("==",) if outcome else ("!=",))
        return equal and _counts_turns(frame, test.operands[0])
    if outcome:
        return frame.language != "python" and path_of(test) in _TEMPLATE_TURNS
    return _counts_turns(frame, test)


def _is_batch_full(frame: Frame, test: facts.Compare) -> bool:
    """`len(pending) >= 500`, where each turn adds to `pending`."""
    length, size = test.operands[:2]
    if test.ops[0] not in (">", ">=", "==") or not isinstance(length, facts.Call):
        return False
    if path_of(length.func) != "len" or not length.args:
        return False
    number = frame.index.constant(frame.scope, size)
    if isinstance(number, int) and number < _BATCH:
        return False
    pending, turns = path_of(length.args[0]).partition(".")[0], frame.notes.get(_TURN)
    if turns and pending in turns[-1].names and not turns[-1].keeps(frame, pending):
        return _is_outer(frame, pending)
    return bool(hints.BATCH_SIZE(last_name(size)))


def _is_outer(frame: Frame, name: str) -> bool:
    """Whether the name was last assigned outside the loop, or only to be emptied."""
    turn, assigned = frame.notes[_TURN][-1], frame.definitions.get(name, [])
    emptied = bool(assigned) and getattr(assigned[-1][0], "items", None) == ()
    return emptied or frame.versions.get(name) == turn.versions.get(name)


def _counts_turns(frame: Frame, node: Node) -> bool:
    if isinstance(node, facts.Binary) and node.op == "%":
        step = node.operands[1]
        if isinstance(step, facts.Constant):
            return isinstance(step.value, int) and step.value >= _BATCH
        return isinstance(step, facts.Name | facts.Attribute)
    path, turns = path_of(node), frame.notes.get(_TURN)
    if frame.language != "python":
        return path.rstrip("0") in ("forloop.counter", "loop.index")
    return bool(path and turns and turns[-1].index == path)


def assigned_so_far(frame: Frame) -> dict[str, int]:
    return dict(frame.versions) if frame.repetitions or not frame.is_root else frame.versions


def fills_memo(
    frame: Frame, test: Node, outcome: bool, body: tuple[Node, ...], versions: dict[str, int]
) -> bool:
    """Whether the body stores what the test found missing, so that later turns pass it by.

    `versions` is what `assigned_so_far` gave before the body was followed.
    """
    if isinstance(test, facts.Unary) and test.op == "not":
        return fills_memo(frame, test.operand, not outcome, body, versions)
    if isinstance(test, facts.Boolean):
        fills = (fills_memo(frame, part, outcome, body, versions) for part in test.operands)
        return any(fills) if (test.op == "and") == outcome else all(fills)
    place, present = _asks_for(test)
    if not place or not body:
        return False
    if present != outcome and _is_supplied(frame, place, versions):
        return True
    if place.endswith("[]"):
        return present != outcome and _stores(frame, place, body)
    if not _lasts(frame, place, versions):
        return present != outcome and "." not in place and _is_put_away(frame, place, body)
    # A flag may also start out set, and be cleared.
    return any(
        _place(target) == place and (present != outcome or isinstance(value, facts.Constant))
        for target, value in frame.machine.syntax.stores(body)
    )


def note_answer(frame: Frame, test: Node, last: facts.Exit) -> None:
    """After `if ready: return ready[key]`, the rest of the function is only the fallback."""
    if frame.is_root or frame.repetitions or frame.looked_up is not None or not frame.function:
        return
    if last.kind != "return" or last.value is None:
        return
    if not (place := _place(last.value)):
        return
    parts = test.operands if isinstance(test, facts.Boolean) and test.op == "and" else (test,)
    asked = {place.removesuffix("[]") for place, present in map(_asks_for, parts) if present}
    if place.removesuffix("[]") not in asked:
        return
    whole = frame.function.node.body.get()
    if (
        place.endswith("[]")
        or _is_supplied(frame, place, frame.versions)
        or (_lasts(frame, place) and _stores(frame, place, whole))
        or ("." not in place and _is_put_away(frame, place, whole))
    ):
        frame.looked_up = len(frame.events)


def repairs_miss(frame: Frame, tried: tuple[Node, ...], handler: tuple[Node, ...]) -> bool:
    """`try: return memo[key]`, with a handler that stores `memo[key]`."""
    only = tried[0] if len(tried) == 1 else None
    read = only.value if isinstance(only, facts.Assign | facts.Exit) else only
    place = _place(read)
    if not place or not (place.endswith("[]") or _lasts(frame, place)):
        return False
    return _stores(frame, place, handler)


def keeps_own_value(frame: Frame, node: facts.Assign) -> bool:
    """`self.total = self.total or ...`"""
    if not isinstance(node.value, facts.Boolean) or node.value.op != "or":
        return False
    return fills_memo(frame, node.value.operands[0], False, (node,), frame.versions)


def is_fallback(frame: Frame, test: Node, outcome: bool, answer: Node) -> bool:
    """Whether, with that outcome, an expression only stands in for the ready `answer`."""
    place, present = _asks_for(test)
    given = _place(answer)
    if not place or present == outcome or given.removesuffix("[]") != place.removesuffix("[]"):
        return False
    return given.endswith("[]") or _is_supplied(frame, place, frame.versions)


def _is_supplied(frame: Frame, name: str, versions: dict[str, int]) -> bool:
    """Whether it is an optional parameter for which the caller has given something."""
    if frame.is_root or frame.function is None or name in versions:
        return False
    for parameter in frame.function.node.parameters:
        if parameter.name == name and parameter.default is not None:
            # A flag says what to do, and is no answer.
            flag = isinstance(getattr(parameter.default, "value", None), bool)
            given = options(frame.names.get(name, NONE))
            return not flag and all(
                isinstance(one, Unknown | FieldValue | AggregateResult) for one in given
            )
    return False


def is_kept_attribute(frame: Frame, node: Node | None) -> bool:
    """Whether it names an attribute of an object that outlives the turn."""
    return isinstance(node, facts.Attribute) and _lasts(frame, path_of(node))


def _asks_for(test: Node) -> tuple[str, bool]:
    """The place that a test looks at, and whether a true test means that it holds the answer."""
    if isinstance(test, facts.Compare) and len(test.ops) == 1:
        (left, right), op = test.operands, test.ops[0]
        if op in ("in", "not in"):
            return path_of(right) and f"{path_of(right)}[]", op == "in"
        if isinstance(right, facts.Constant):
            plain = right.value is None or right.value is False
            return _place(left) if plain else "", op in ("is not", "!=")
        if op in ("is", "is not"):  # a sentinel
            return _place(left), op == "is not"
        # Rows in order of a key: `if row.key != last_key`.
        held = right if isinstance(right, facts.Name) else left
        return path_of(held) if op in ("==", "!=") else "", op == "=="
    return _place(test), True


def _place(node: Node | None) -> str:
    """ "a.b" for a name or attribute, and "a.b[]" for an entry of it under a key that varies."""
    if isinstance(node, facts.Walrus):
        return _place(node.value)
    if isinstance(node, facts.Subscript):
        owner, key = node.value, node.index
    elif isinstance(node, facts.Call) and node.args and isinstance(node.func, facts.Attribute):
        if node.func.name != "get":
            return ""
        owner, key = node.func.value, node.args[0]
    elif isinstance(node, facts.Call) and path_of(node.func) in ("hasattr", "getattr", "setattr"):
        name = node.args[1] if len(node.args) > 1 else None
        named = isinstance(name, facts.Constant) and path_of(node.args[0])
        return f"{named}.{name.value}" if named and isinstance(name, facts.Constant) else ""
    else:
        return path_of(node)
    path = path_of(owner)
    return path and (f"{path}.{key.value}" if isinstance(key, facts.Constant) else f"{path}[]")


def _lasts(frame: Frame, place: str, versions: dict[str, int] | None = None) -> bool:
    """Whether what one turn stores there is still there on the next."""
    name, dot, _ = place.partition(".")
    if name not in frame.names:
        return frame.language == "python"  # a global
    turns = frame.notes.get(_TURN)
    if dot and flags_of(frame.names[name]) & ROW:
        return False
    if turns:
        now = frame.versions if versions is None else versions
        return bool(now.get(name) == turns[-1].versions.get(name))
    return bool(dot and frame.as_passed(name))


def _stores(frame: Frame, place: str, body: tuple[Node, ...]) -> bool:
    return any(_place(target) == place for target, _ in frame.machine.syntax.stores(body))


def _is_put_away(frame: Frame, name: str, body: tuple[Node, ...]) -> bool:
    """Whether the body gives the name a value, and stores that under a key."""
    if not any(path_of(target) == name for target, _ in frame.machine.syntax.stores(body)):
        return False
    for node in walk(body):
        if isinstance(node, facts.Assign):
            given = (*node.targets, node.value)
            if name in map(path_of, given) and any(_place(t).endswith("[]") for t in node.targets):
                return True
        elif isinstance(node, facts.Call) and last_name(node) in _STORING_CALLS:
            stored = walk(node.args[1:])
            if name in map(path_of, stored):
                return True
    return False
