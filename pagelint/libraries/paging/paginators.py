"""The paginators that pagelint knows. docs/architecture.md says how to add one."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.events.pages import Paginator

DJANGO = Paginator("Paginator", ("django.Paginator", "django.AsyncPaginator"))
DJANGO_TABLES = Paginator("Table.paginate", counts=False)

DRF_NUMBERED = Paginator(
    "PageNumberPagination",
    ("rest_framework.PageNumberPagination",),
    maximum="max_page_size",
    maximum_code="max_page_size = 100",
    cursor_help="Use `CursorPagination`, which seeks past the last row",
    cursor_code="""\
from rest_framework.pagination import CursorPagination

class {model}Cursor(CursorPagination):  # the view's `pagination_class`
    ordering = {order}
    page_size = {size}
""",
)
DRF_OFFSET = replace(
    DRF_NUMBERED,
    name="LimitOffsetPagination",
    calls=("rest_framework.LimitOffsetPagination",),
    maximum="max_limit",
    maximum_code="max_limit = 100",
    subclass_for_maximum=True,
)
DRF_CURSOR = replace(
    DRF_NUMBERED,
    name="CursorPagination",
    calls=("rest_framework.CursorPagination",),
    counts=False,
    seeks="first",
)

NINJA = Paginator(
    "paginate",
    ("ninja.paginate", "ninja_extra.paginate"),
    maximum="max_limit",
    maximum_code="@paginate({name}, max_limit=100)",
    cursor_help="Use ninja's `CursorPagination`, which seeks past the last row",
    cursor_code="""\
from ninja.pagination import CursorPagination, paginate

@paginate(CursorPagination, ordering={order})
""",
)
NINJA_CURSOR = replace(NINJA, counts=False, seeks="first")

GRAPHENE_DJANGO = Paginator(
    "DjangoConnectionField",
    ("graphene_django.DjangoConnectionField", "graphene_django.DjangoFilterConnectionField"),
    maximum="max_limit",
    maximum_code="{name}(..., max_limit=100)",
    cursor_help="Its cursors are only offsets: resolve it with a seek past the last row",
)
GRAPHENE = replace(
    GRAPHENE_DJANGO, name="ConnectionField", calls=("graphene.ConnectionField",), counts=False
)

FASTAPI = Paginator(
    "paginate",
    ("fastapi_pagination.paginate", "fastapi_pagination.apaginate"),
    cursor_help="Return a `CursorPage`, or seek past the last row yourself",
)
FASTAPI_CURSOR = replace(FASTAPI, seeks="all")

FLASK_SQLALCHEMY = Paginator(
    "paginate",
    tuple(f"flask_sqlalchemy.{kind}Pagination" for kind in ("", "Select", "Query")),
    maximum="max_per_page",
    maximum_code="{name}(..., max_per_page=100)",
    maximum_per_call=True,
)

PEEWEE = Paginator("paginate", counts=False)
PLAYHOUSE = Paginator("PaginatedQuery", ("playhouse.PaginatedQuery",))
