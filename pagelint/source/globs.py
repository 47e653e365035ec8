"""Path patterns, in the syntax of .gitignore."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from functools import cache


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


class Gitignore:
    """One .gitignore, for a walk that does not enter ignored folders.

    As in git, a pattern is held against the path itself and not against the folders above it.
    It sees a path from the root with its first `cut` characters taken off (the file lies below
    the root) or with `prefix` put before it (the file lies above).
    """

    def __init__(self, text: str, prefix: str, cut: int) -> None:
        self._prefix = prefix
        self._cut = cut
        lines = [line.rstrip() for line in text.splitlines() if line.strip() and line[0] != "#"]
        self._lines = [(line, _name_pattern(line)) for line in reversed(lines)]
        # Trying every pattern on every path would be a third of a warm run.
        either = "|".join(fnmatch.translate(end) for _, end in self._lines)
        self._may_match = re.compile(either or "(?!)").match

    def verdict(self, path: str, name: str) -> bool | None:
        if not self._may_match(name):
            return None
        seen = (self._prefix + path[self._cut :]).rstrip("/")
        for line, end in self._lines:
            pattern = line.removeprefix("!").rstrip("/")
            if (
                fnmatch.fnmatchcase(name, end)
                and (line[-1] != "/" or path[-1] == "/")
                and _matches_itself(pattern, seen)
            ):
                return line[0] != "!"
        return None


def _name_pattern(line: str) -> str:
    """What a path's last part must match, in `fnmatch`'s smaller language."""
    end = line.rstrip("/").removeprefix("!").rpartition("/")[2]
    return "*" if re.search(r"\\|\[[\^\[]", end) else end


def _matches_itself(pattern: str, path: str) -> bool:
    if "/" not in pattern:
        path = path.rpartition("/")[2]
    elif "**" not in pattern and pattern.lstrip("/").count("/") != path.count("/"):
        return False
    return bool(_compiled(pattern).verdict(path))


@cache
def _compiled(pattern: str) -> Globs:
    return Globs([pattern] if is_valid(pattern) else [])  # git passes over a bad one too
