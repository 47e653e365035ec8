"""Finds the expressions that went into a list or dictionary of parameters.

Values carry no places, and a list that a loop has grown no longer has its items apart. What was
put in last, which is where a page's limit and offset are, can still be read from the code.
"""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.source import facts


def last_items(frame: Frame, node: facts.Node | None) -> list[facts.Node]:
    """The items at the end of a sequence, as far back as they are written out."""
    if isinstance(node, facts.Name):
        found: list[facts.Node] = []
        for key, part in _changes(frame, node):
            if key == "append":
                found = [*found, part]
            elif key in ("=", "+", "extend"):
                more = last_items(frame, part) if not isinstance(part, facts.Name) else []
                whole = isinstance(part, facts.Display) and len(more) == len(part.items)
                found = found + more if whole and key != "=" else more
        return found
    if isinstance(node, facts.Binary) and node.op == "+":
        return last_items(frame, node.operands[-1])
    if isinstance(node, facts.Call) and getattr(node.func, "id", "") in ("tuple", "list"):
        return last_items(frame, node.args[0]) if node.args else []
    items = node.items if isinstance(node, facts.Display) else ()
    starred = [n for n, item in enumerate(items) if isinstance(item, facts.Starred)]
    return list(items[max(starred, default=-1) + 1 :])


def entries(frame: Frame, node: facts.Node | None) -> dict[object, facts.Node]:
    """The value written for each key of a mapping."""
    if isinstance(node, facts.Name):
        found: dict[object, facts.Node] = {}
        for key, part in _changes(frame, node):
            if isinstance(key, facts.Constant):
                found[key.value] = part
            elif not isinstance(part, facts.Name):
                found |= entries(frame, part)
        return found
    if isinstance(node, facts.Dictionary):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: value for key, value in pairs if isinstance(key, facts.Constant)}
    return {k.name: k.value for k in node.keywords} if isinstance(node, facts.Call) else {}


Change = tuple[str | facts.Node, facts.Node]


def _changes(frame: Frame, name: facts.Name) -> list[Change]:
    """How the variable was changed before this use, and with what: "=", "+", a method or a key."""

    def gather() -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = {}
        for node, parent in usage.parents.items():
            if isinstance(node, facts.Name):
                change = _change(node, parent, usage.parents.get(parent))
                found.setdefault(node.id, []).extend([change] if change else [])
        return found

    usage = frame.usage
    changes = frame.index.memo.get(("changes", usage), gather, {}).get(name.id, [])
    return sorted((c for c in changes if c[1].end <= name.start), key=lambda c: c[1].start)


def _change(name: facts.Name, parent: facts.Node, outer: facts.Node | None) -> Change | None:
    if isinstance(parent, facts.Assign) and name in parent.targets and parent.value:
        return "=", parent.value
    if isinstance(parent, facts.AugAssign) and name is parent.target:
        return "+", parent.value
    if isinstance(parent, facts.Attribute) and isinstance(outer, facts.Call):
        return (
            (parent.name, outer.args[0] if outer.args else outer) if outer.func is parent else None
        )
    if isinstance(parent, facts.Subscript) and isinstance(outer, facts.Assign) and outer.value:
        return (parent.index, outer.value) if parent in outer.targets else None
    return None
