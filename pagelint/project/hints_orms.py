"""What the names of a query's methods suggest."""

from pagelint.project.hints import Hint

GIVES_NO_QUERY = Hint(
    "get create add make new update delete remove bulk has is can count total sum rebuild move "
    "insert save set normalize",
    "a method that gives no query",
    "first",
)
