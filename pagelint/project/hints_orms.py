"""What names suggest to the ORM adapters."""

from pagelint.project.hints import Hint

GIVES_NO_QUERY = Hint(
    "get create add make new update delete remove bulk has is can count total sum rebuild move "
    "insert save set normalize",
    "a method that gives no query",
    "first",
)
ORM_SESSION = Hint("session sess db database dbsession", "a database session")
TABLELESS_BASE = Hint("base abstract mixin model", "a base class without a table")
PAGE_ARGUMENT = Hint("page pagenum pageno", "a page's number")
