"""Reads a project's files as they were at a commit, with commands that write nothing."""

from __future__ import annotations

import hashlib
import io
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from pagelint.run.settings import UsageError

_FETCH_HISTORY = (
    "fetch the history with `git fetch --unshallow` (`fetch-depth: 0` on GitHub, "
    "`GIT_DEPTH: 0` on GitLab)"
)


def _git(root: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=root, input=stdin, capture_output=True)
    except OSError as error:
        raise UsageError(f"--diff-base needs git: {error.strerror}") from None


def _output(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    done = _git(root, *arguments, stdin=stdin)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UsageError(f"--diff-base cannot read the history of {root}: {cause}")
    return done.stdout


def merge_base(root: Path, revision: str) -> str:
    is_shallow = _output(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    named = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if named.returncode:
        advice = _FETCH_HISTORY if is_shallow else "check its name, or `git fetch` it"
        kind = "this shallow clone" if is_shallow else "this repository"
        raise UsageError(f"--diff-base: {kind} has no revision `{revision}`; {advice}")
    base = _git(root, "merge-base", "HEAD", named.stdout.decode().strip())
    if base.returncode:
        advice = f"the clone is shallow, so {_FETCH_HISTORY}" if is_shallow else "name another"
        raise UsageError(f"--diff-base: HEAD and `{revision}` share no commit; {advice}")
    return base.stdout.decode().strip()


def tree(root: Path, commit: str) -> dict[str, str | None]:
    """The object of each file under the root. A link or a submodule has None."""
    found: dict[str, str | None] = {}
    for row in filter(None, _output(root, "ls-tree", "-r", "-z", commit).split(b"\0")):
        details, _, path = row.partition(b"\t")
        mode, kind, name = details.decode().split()
        folder = "/" * (kind == "commit")
        found[os.fsdecode(path) + folder] = name if mode.startswith("100") else None
    return found


def contents(
    root: Path, objects: Mapping[str, str], known: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The bytes of each path's object. git is not asked for those that `known` has unchanged."""
    files = {
        path: known[path]
        for path, name in objects.items()
        if path in known and _object_name(known[path]) == name
    }
    missing = [path for path in objects if path not in files]
    request = "".join(f"{objects[path]}\n" for path in missing).encode()
    answer = io.BytesIO(_output(root, "cat-file", "--batch", stdin=request))
    for path in missing:
        size = answer.readline().split()[-1]
        if not size.isdigit():
            raise UsageError(f"--diff-base: the clone lacks the old {path}; {_FETCH_HISTORY}")
        files[path] = answer.read(int(size) + 1)[:-1]
    return files


def _object_name(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
