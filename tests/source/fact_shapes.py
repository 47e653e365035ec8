"""Facts as short text without their spans, for tests to compare."""

from dataclasses import fields

from pagelint.source import facts as f
from pagelint.source.lazy import Lazy


def shape(value):
    if isinstance(value, f.Module):
        return "; ".join(map(shape, value.body))
    if isinstance(value, Lazy):
        return shape(value.get())
    if isinstance(value, tuple):
        return f"[{' '.join(map(shape, value))}]"
    if isinstance(value, f.Name):
        return value.id
    if isinstance(value, f.Constant):
        return repr(value.value)
    if isinstance(value, f.Attribute):
        return f"{shape(value.value)}.{value.name}"
    if isinstance(value, f.Keyword):
        return f"{value.name}={shape(value.value)}"
    if isinstance(value, f.Node):
        parts = [shape(getattr(value, field.name)) for field in fields(value)[2:]]
        return f"{type(value).__name__}({' '.join(parts)})"
    return "-" if value is None else str(value)
