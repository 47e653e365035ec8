"""How Django recounts a counter, and changes one in the database."""

from __future__ import annotations

from pagelint.counters.model import Definition
from pagelint.fixes.draft import require
from pagelint.fixes.figures import Figure
from pagelint.orms import recounts
from pagelint.orms.django import managers
from pagelint.project.schema import Model

_MODELS = "django.db.models"
# Keywords that make a field non-null and zero at first.
ZERO = ("default=0",)
NEW_ROW = {"signal": "created", "override": "is_new"}
IS_NEW = "self._state.adding"


def _rows(figure: Figure, model: Model) -> str:
    """A manager that hides no row."""
    index = figure.draft.evidence.index
    cls = index.find_class(model.key)
    plain = cls is None or (model.complete and not managers.of_model(index, cls))
    return f"{figure.model(model)}.{'objects' if plain else '_base_manager'}"


def _method(figure: Figure, name: str) -> tuple[str, str]:
    return ("await ", f"a{name}") if figure.is_async else ("", name)


def stored(figure: Figure) -> str:
    """The column's value in the database."""
    return f"{figure.library('F', _MODELS)}({figure.literal(figure.field)})"


def at_least(figure: Figure, value: str, floor: str) -> str:
    return f"{figure.library('Greatest', f'{_MODELS}.functions')}({value}, {floor})"


def assign(figure: Figure, key: str, value: str, many: bool = False) -> str:
    wait, update = _method(figure, "update")
    rows = f"{_rows(figure, figure.parent)}.filter(pk{'__in' * many}={key})"
    return f"{wait}{rows}.{update}(\n    {figure.field}={value}\n)"


def reload(figure: Figure, row: str) -> str:
    wait, refresh = _method(figure, "refresh_from_db")
    return f"{wait}{row}.{refresh}(fields=[{figure.literal(figure.field)}])"


def recount(figure: Figure, definition: Definition, key: str, many: bool) -> str:
    child, text = figure.child(definition), figure.literal
    outer = f"{figure.library('OuterRef', _MODELS)}({text('pk')})"
    if definition.link == "key":
        wanted = recounts.lookups(figure, child, definition.conditions, _MODELS)
        rows = f"{_rows(figure, child)}.filter({', '.join([*wanted, f'{definition.key}={outer}'])})"
        group, counted = definition.key, definition.summed or "*"
    else:
        relation = figure.parent.relations.get(definition.relation)
        require(relation and not definition.conditions and not definition.summed)
        assert relation is not None
        rows = f"{_rows(figure, figure.parent)}.filter(pk={outer})"
        group, counted = "pk", relation.query_name or relation.name
    function = figure.library(definition.function.title(), _MODELS)
    steps = [rows, ".order_by()", f".values({text(group)})"]
    steps += [f".annotate(figure={function}({text(counted)}))", f".values({text('figure')})"]
    lines = [
        f"{figure.library('Coalesce', f'{_MODELS}.functions')}(",
        f"    {figure.library('Subquery', _MODELS)}(",
        *(f"        {step}" for step in steps),
        "    ),",
        "    0,",
    ]
    if (
        figure.field in figure.parent.fields
        and figure.parent.fields[figure.field].kind != "integer"
    ):
        meta = f"{figure.model(figure.parent)}._meta"
        lines.append(f"    output_field={meta}.get_field({text(figure.field)}),")
    return assign(figure, key, "\n    ".join([*lines, ")"]), many)


def migration(sql: str) -> str:
    return f"migrations.RunSQL(\n    {sql!r},\n    migrations.RunSQL.noop,\n)"
