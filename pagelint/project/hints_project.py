"""What the names of decorators, request parameters and templates suggest."""

from __future__ import annotations

from pagelint.project.hints import Hint

MEMOISING = Hint(
    "cache cached cachedmethod cachedproperty alru memo memoize memoized memoise memoised reify"
    " lazy lazyproperty",
    "that the function's result is kept",
)
# `@never_cache` and `@cache_control` set headers; `@clear_cache` runs the function every time.
NOT_MEMOISING = Hint(
    "never no control clear invalidate reset flush expire bust",
    "that the function runs on every call",
)
PAGE_SIZE = Hint(
    "limit size per_page perpage pagesize pagelen pagelength count row length take top first max"
    " maximum maxresult n num",
    "a number of rows",
)
IDENTIFIER = Hint("id name", "that it identifies something", "last")
CONFIRMATION = Hint("confirm confirmation", "a page that only asks for confirmation")
SORTING = Hint("order ordering sort sorting", "that it sorts the rows")
EAGER_LOADING = Hint(
    "prefetch prefetching optimize optimized optimizer optimization eager flex_fields",
    "that it adds the eager loads which the serializer needs",
)
GENERATED_MODULE = Hint(
    "version local secret generated pb2 grpc", "a module that is made at install time"
)
CURRENT_USER = Hint(
    "current_user active_user authenticated_user verified_user logged_in_user current_account",
    "the signed-in user",
)
