"""The paginators of boto3's clients, which page a web service and no table."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.values.domain import Value, string
from pagelint.project.symbols import External

LIBRARY = Library(packages=("boto3", "botocore", "aioboto3", "aiobotocore"))


@LIBRARY.method("get_paginator")
def _paginator(frame: Frame, client: Value, call: Call) -> Value | None:
    return External("botocore.Paginator") if string(call.get(0, "operation_name")) else None
