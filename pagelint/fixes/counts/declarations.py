"""Makes a serializer's field or an admin's column read a ready number."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.fixes.draft import Draft, require
from pagelint.project.symbols import ClassInfo, keyword, last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.fixes.counts.readers import Reader

_SERIALIZERS = "rest_framework.serializers"
_SAVING = ("save", "perform_create", "perform_update")


def is_admin_column(ref: NodeRef) -> bool:
    targets = getattr(ref.statement.node, "targets", ())
    return any(last_name(target) == "list_display" for target in targets)


def either(
    draft: Draft, at: NodeRef, row: str, attribute: str, count: str, margin: str | None
) -> str:
    """The attribute or else the count; on several lines if it is long and has a `margin`."""
    test = f"if hasattr({row}, {draft.string(at, attribute)})"
    parts = [f"{row}.{attribute}", test, f"else {count}"]
    if margin is None or len(margin + " ".join(parts)) <= 80:
        return " ".join(parts)
    return "\n    ".join(["(", *parts]).replace("\n", f"\n{margin}") + f"\n{margin})"


def read(draft: Draft, reader: Reader, attribute: str, or_count: bool) -> None:
    ref, node = reader.ref, reader.ref.node
    if or_count:
        _as_method_field(draft, reader, attribute)
    elif not isinstance(node, facts.Constant):
        _change_source(draft, ref, attribute)
    elif is_admin_column(ref):
        _add_column(draft, reader, str(node.value), attribute)
    else:
        meta = ref.statement.parent
        require(meta and isinstance(meta.node, facts.Class) and meta.node.name == "Meta")
        kind = draft.library(ref, "ReadOnlyField", _SERIALIZERS)
        draft.insert_before(meta, f"{node.value} = {kind}(source={draft.string(ref, attribute)})\n")


def _change_source(draft: Draft, ref: NodeRef, attribute: str) -> None:
    node, source = ref.node, f"source={draft.string(ref, attribute)}"
    assert isinstance(node, facts.Assign) and isinstance(node.value, facts.Call)
    call = ref.child(node.value)
    others = [*node.value.args, *(k for k in node.value.keywords if k.name != "source")]
    given = [ref.text_of(other) for other in others]
    # The framework refuses a source that only repeats the field's name.
    wanted = [] if last_name(node.targets[0]) == attribute else [source]
    old = next((k for k in node.value.keywords if k.name == "source"), None)
    if old and wanted:
        draft.edit(ref.module.site(old), source)
    else:
        require(not node.value.args)
        draft.replace(call, f"{ref.text_of(node.value.func)}({', '.join(wanted + given)})")


def _add_column(draft: Draft, reader: Reader, name: str, attribute: str) -> None:
    """The admin prefers its own method to the model's attribute of the same name."""
    # That attribute may carry the column's heading or order.
    described = re.compile(rf"\b{name}\.[\w.]+ *=")
    require(len(reader.way) > 1 and not described.search(reader.way[1].source))
    require(name.isidentifier() and "__" not in name)
    draft.add_method(reader.ref, f"def {name}(self, obj):\n    return obj.{attribute}")


def _as_method_field(draft: Draft, reader: Reader, attribute: str) -> None:
    """A `source` can't fall back on the count for a row that lacks the number."""
    ref, node, owner = reader.ref, reader.ref.node, reader.owner
    require(isinstance(node, facts.Assign) and owner and len(reader.way) == 1)
    assert isinstance(node, facts.Assign) and isinstance(node.value, facts.Call) and owner
    call, method = node.value, f"get_{last_name(node.targets[0])}"
    only_read = getattr(keyword(call, "read_only"), "value", None) is True
    require(last_name(call) == "ReadOnlyField" or (last_name(call) == "IntegerField" and only_read))
    kept = [k for k in call.keywords if k.name not in ("source", "read_only")]
    require(not call.args and all(k.name in ("label", "help_text") for k in kept))
    require(len(reader.path) == 2 and draft.evidence.index.member(owner, method) is None)
    _check_saved(draft, owner)
    kind = draft.library(ref, "SerializerMethodField", _SERIALIZERS)
    draft.replace(ref.child(call), f"{kind}({', '.join(map(ref.text_of, kept))})")
    value = either(draft, ref, "obj", attribute, f"obj.{'.'.join(reader.path)}()", " " * 8)
    value = value.replace("\n    ", "\n")
    draft.add_method(ref, f"def {method}(self, obj) -> int:\n    return {value}")


def _check_saved(draft: Draft, serializer: ClassInfo) -> None:
    """One that is given data and not saved shows a dictionary, for which a `source` is skipped."""
    for use in references.uses(draft.evidence, serializer.name):
        scope = next((one for one in use.upwards() if isinstance(one.node, facts.Class)), None)
        scope = scope or (variables.function_of(use) if use.functions else use)
        for ref in variables.below(scope):
            if isinstance(ref.node, facts.Function):
                inside = [one.node for one in variables.below(ref)]
                called = {last_name(one) for one in inside if isinstance(one, facts.Call)}
                takes = "is_valid" in called or ref.node.name == "perform_create"
                require(not takes or not called.isdisjoint(_SAVING))
