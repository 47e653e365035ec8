"""Makes a serializer's field or an admin's column read a ready number."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pagelint.fixes import references, variables
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.spots import Spot
from pagelint.project.symbols import ClassInfo, keyword, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.fixes.readers import Reader

_SERIALIZERS = "rest_framework.serializers"
_SAVING = ("save", "perform_create", "perform_update")


def is_admin_column(spot: Spot) -> bool:
    targets = getattr(spot.statement.node, "targets", ())
    return any(last_name(target) == "list_display" for target in targets)


def either(draft: Draft, at: Spot, row: str, attribute: str, count: str, margin: str | None) -> str:
    """The attribute or else the count; on several lines if it is long and has a `margin`."""
    test = f"if hasattr({row}, {draft.string(at, attribute)})"
    parts = [f"{row}.{attribute}", test, f"else {count}"]
    if margin is None or len(margin + " ".join(parts)) <= 80:
        return " ".join(parts)
    return "\n    ".join(["(", *parts]).replace("\n", f"\n{margin}") + f"\n{margin})"


def read(draft: Draft, reader: Reader, attribute: str, or_count: bool) -> None:
    spot, node = reader.spot, reader.spot.node
    if or_count:
        _as_method_field(draft, reader, attribute)
    elif not isinstance(node, facts.Constant):
        _change_source(draft, spot, attribute)
    elif is_admin_column(spot):
        _add_column(draft, reader, str(node.value), attribute)
    else:
        meta = spot.statement.parent
        require(meta and isinstance(meta.node, facts.Class) and meta.node.name == "Meta")
        kind = draft.library(spot, "ReadOnlyField", _SERIALIZERS)
        draft.insert_before(
            meta, f"{node.value} = {kind}(source={draft.string(spot, attribute)})\n"
        )


def _change_source(draft: Draft, spot: Spot, attribute: str) -> None:
    node, source = spot.node, f"source={draft.string(spot, attribute)}"
    assert isinstance(node, facts.Assign) and isinstance(node.value, facts.Call)
    call = spot.child(node.value)
    others = [*node.value.args, *(k for k in node.value.keywords if k.name != "source")]
    given = [spot.text_of(other) for other in others]
    # The framework refuses a source that only repeats the field's name.
    wanted = [] if last_name(node.targets[0]) == attribute else [source]
    old = next((k for k in node.value.keywords if k.name == "source"), None)
    if old and wanted:
        draft.edit(spot.module.site(old), source)
    else:
        require(not node.value.args)
        draft.replace(call, f"{spot.text_of(node.value.func)}({', '.join(wanted + given)})")


def _add_column(draft: Draft, reader: Reader, name: str, attribute: str) -> None:
    """The admin prefers its own method to the model's attribute of the same name."""
    # That attribute may carry the column's heading or order.
    described = re.compile(rf"\b{name}\.[\w.]+ *=")
    require(len(reader.way) > 1 and not described.search(reader.way[1].source))
    require(name.isidentifier() and "__" not in name)
    draft.add_method(reader.spot, f"def {name}(self, obj):\n    return obj.{attribute}")


def _as_method_field(draft: Draft, reader: Reader, attribute: str) -> None:
    """A `source` can't fall back on the count for a row that lacks the number."""
    spot, node, owner = reader.spot, reader.spot.node, reader.owner
    require(isinstance(node, facts.Assign) and owner and len(reader.way) == 1)
    assert isinstance(node, facts.Assign) and isinstance(node.value, facts.Call) and owner
    call, method = node.value, f"get_{last_name(node.targets[0])}"
    only_read = getattr(keyword(call, "read_only"), "value", None) is True
    require(last_name(call) == "ReadOnlyField" or (last_name(call) == "IntegerField" and only_read))
    kept = [k for k in call.keywords if k.name not in ("source", "read_only")]
    require(not call.args and all(k.name in ("label", "help_text") for k in kept))
    require(len(reader.path) == 2 and draft.evidence.index.member(owner, method) is None)
    _check_saved(draft, owner)
    kind = draft.library(spot, "SerializerMethodField", _SERIALIZERS)
    draft.replace(spot.child(call), f"{kind}({', '.join(map(spot.text_of, kept))})")
    value = either(draft, spot, "obj", attribute, f"obj.{'.'.join(reader.path)}()", " " * 8)
    value = value.replace("\n    ", "\n")
    draft.add_method(spot, f"def {method}(self, obj) -> int:\n    return {value}")


def _check_saved(draft: Draft, serializer: ClassInfo) -> None:
    """One that is given data and not saved shows a dictionary, for which a `source` is skipped."""
    for use in references.uses(draft.evidence, serializer.name):
        scope = next((one for one in use.upwards() if isinstance(one.node, facts.Class)), None)
        scope = scope or (variables.function_of(use) if use.functions else use)
        for spot in variables.below(scope):
            if isinstance(spot.node, facts.Function):
                inside = [one.node for one in variables.below(spot)]
                called = {last_name(one) for one in inside if isinstance(one, facts.Call)}
                takes = "is_valid" in called or spot.node.name == "perform_create"
                require(not takes or not called.isdisjoint(_SAVING))
