"""Path patterns, in the syntax of .gitignore."""

from __future__ import annotations

from collections.abc import Iterable


class Globs:
    """Matches paths with forward slashes; a folder's ends in one. A bad pattern is a ValueError."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._spec = None
        if self.patterns:
            from pathspec import GitIgnoreSpec

            self._spec = GitIgnoreSpec.from_lines(self.patterns)

    def verdict(self, path: str) -> bool | None:
        """True if the path matches, False if a `!` pattern takes it back, else None."""
        return None if self._spec is None else self._spec.check_file(path).include


def is_valid(pattern: str) -> bool:
    try:
        Globs([pattern])
    except ValueError:
        return False
    return True
