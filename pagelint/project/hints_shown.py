"""What names suggest about caches and indexes."""

from pagelint.project.hints import Hint

STORE = Hint("cache redis", "a cache", "last")
REDIS = Hint("redis", "a Redis client")
MEANS = Hint(
    "db conn connection cursor using session db_session refresh force_refresh force",
    "a means of running the query, and no part of its scope",
    "whole",
)
TIME = Hint("now now_dt today ttl timeout max_age", "the time, which an expiry covers", "whole")
AGE = Hint(
    "now utcnow today time monotonic version generation stamp timestamp modified updated ttl",
    "that the code minds the entry's age",
)
# Sort options reach queries through forms, tables and settings, where flow can't follow them.
SEARCH = Hint(
    "order ordering sort sortable filter filterset where exclude having latest earliest "
    "list_display q max min",
    "a search or a sort",
)
