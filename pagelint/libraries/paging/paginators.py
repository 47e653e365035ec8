"""The paginators that pagelint knows. A record that has `rows` needs no other code."""

from __future__ import annotations

from dataclasses import replace

from pagelint.project.paginator import Paginator

DJANGO = Paginator(
    "Paginator",
    ("django.Paginator", "django.AsyncPaginator", "wagtail.WagtailPaginator"),
    cursor_as="paginator",
)
PURE_PAGINATION = Paginator(
    "Paginator",
    ("pure_pagination.Paginator",),
    parameters=("object_list", "per_page"),
    methods=("page",),
    method_parameters=("number",),
    rows="object_list",
    page="number",
    size="per_page",
    items="object_list",
)
# The template tags of django-el-pagination and of dj-pagination.
TAGS = (Paginator("paginate"), Paginator("lazy_paginate", counts=False), Paginator("autopaginate"))
DJANGO_TABLES = Paginator("Table.paginate", counts=False)

# For these, `size` is the method that gives it.
DRF_NUMBERED = Paginator(
    "PageNumberPagination",
    ("rest_framework.PageNumberPagination",),
    size="get_page_size",
    maximum="max_page_size",
    maximum_as="attribute",
    cursor_as="class",
    cursor_help="Use `CursorPagination`, which seeks past the last row",
)
DRF_OFFSET = replace(
    DRF_NUMBERED,
    name="LimitOffsetPagination",
    calls=("rest_framework.LimitOffsetPagination",),
    size="get_limit",
    from_request=("size",),
    maximum="max_limit",
)
DRF_CURSOR = replace(
    DRF_NUMBERED,
    name="CursorPagination",
    calls=("rest_framework.CursorPagination",),
    counts=False,
    seeks="first",
)
DRF = (
    DRF_NUMBERED,
    DRF_OFFSET,
    DRF_CURSOR,
    replace(
        DRF_NUMBERED,
        calls=("rest_framework_json_api.JsonApiPageNumberPagination",),
        from_request=("size",),
        capped=True,
        cursor_as="",
    ),
    replace(
        DRF_OFFSET,
        calls=("rest_framework_json_api.JsonApiLimitOffsetPagination",),
        capped=True,
        cursor_as="",
    ),
)

NINJA = Paginator(
    "paginate",
    ("ninja.paginate", "ninja_extra.paginate"),
    maximum="max_limit",
    maximum_as="argument",
    cursor_as="decorator",
    cursor_help="Use ninja's `CursorPagination`, which seeks past the last row",
)
NINJA_CURSOR = replace(NINJA, counts=False, seeks="first")

GRAPHENE_DJANGO = Paginator(
    "DjangoConnectionField",
    ("graphene_django.DjangoConnectionField", "graphene_django.DjangoFilterConnectionField"),
    maximum="max_limit",
    maximum_as="argument",
    cursor_help="Its cursors are only offsets: resolve it with a seek past the last row",
)
GRAPHENE = replace(
    GRAPHENE_DJANGO, name="ConnectionField", calls=("graphene.ConnectionField",), counts=False
)

FASTAPI = Paginator(
    "paginate",
    ("fastapi_pagination.paginate", "fastapi_pagination.apaginate"),
    maximum="Query(le=...)",
    maximum_per_call=True,
    cursor_help="Return a `CursorPage`, or seek past the last row yourself",
)
FASTAPI_CURSOR = replace(FASTAPI, seeks="all")

FLASK_SQLALCHEMY = Paginator(
    "paginate",
    parameters=("query", "page", "per_page", "error_out", "max_per_page"),
    rows="query",
    page="page",
    size="per_page",
    from_request=("page", "size"),
    count_option="count",
    maximum="max_per_page",
    maximum_as="argument",
    cursor_as="page",
    maximum_per_call=True,
)
FLASK_SQLALCHEMY_QUERY = replace(
    FLASK_SQLALCHEMY,
    name="QueryPagination",
    calls=("flask_sqlalchemy.QueryPagination", "flask_sqlalchemy.Pagination"),
    parameters=("page", "per_page", "max_per_page"),
    capped=True,
    cursor_as="",
)
FLASK_SQLALCHEMY_SELECT = replace(
    FLASK_SQLALCHEMY_QUERY,
    name="SelectPagination",
    calls=("flask_sqlalchemy.SelectPagination",),
    rows="select",
)

PEEWEE = Paginator(
    "paginate",
    parameters=("query", "page", "paginate_by"),
    rows="query",
    page="page",
    size="paginate_by",
    returns="query",
    cursor_as="query",
    counts=False,
)
PLAYHOUSE = Paginator(
    "PaginatedQuery",
    ("playhouse.PaginatedQuery",),
    parameters=("query_or_model", "paginate_by", "page_var", "page", "check_bounds"),
    methods=("get_object_list",),
    rows="query_or_model",
    page="page",
    size="paginate_by",
    from_request=("page",),
    count_option="check_bounds",
    returns="query",
    counts=False,
)

PAGINATE = Paginator(
    "Page",
    ("paginate.Page", "paginate_sqlalchemy.SqlalchemyOrmPage"),
    parameters=("collection", "page", "items_per_page", "item_count"),
    rows="collection",
    page="page",
    size="items_per_page",
    count_option="item_count",
)
PAGINATE_SELECT = replace(
    PAGINATE,
    calls=("paginate_sqlalchemy.SqlalchemySelectPage",),
    parameters=("db_session", *PAGINATE.parameters),
)

SQLALCHEMY_FILTERS = Paginator(
    "apply_pagination",
    ("sqlalchemy_filters.apply_pagination",),
    parameters=("query", "page_number", "page_size"),
    rows="query",
    page="page_number",
    size="page_size",
    returns="query",
    in_tuple=True,
)

SQLALCHEMY_PAGINATION = Paginator(
    "paginate",
    ("sqlalchemy_pagination.paginate",),
    parameters=("query", "page", "page_size"),
    rows="query",
    page="page",
    size="page_size",
)

SQLAKEYSET = Paginator(
    "get_page",
    ("sqlakeyset.get_page",),
    parameters=("query", "per_page"),
    rows="query",
    size="per_page",
    counts=False,
    seeks="all",
)
SQLAKEYSET_SELECT = replace(
    SQLAKEYSET,
    calls=("sqlakeyset.select_page",),
    parameters=("s", "selectable", "per_page"),
    rows="selectable",
)

ADVANCED_ALCHEMY = Paginator("LimitOffset")
FASTCRUD = Paginator(
    "get_multi",
    rows="query",
    page="offset",
    size="limit",
    count_option="return_total_count",
    cursor_help="Use `get_multi_by_cursor`, which seeks past the last row",
)
