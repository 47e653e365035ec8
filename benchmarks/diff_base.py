"""Replays consecutive commits of a real project under `--diff-base`.

    python benchmarks/diff_base.py CLONE [LAST] [--commits 30]

Each commit is checked against its parent, with the cache that the commit before left. A reported
finding counts as new if a plain check of the parent has no finding of that rule on a line with the
same text, or one with fewer related places; the others are printed, to be read. The cost is CPU
time against a plain check after the same edit, which runs in a second clone.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()


def check(folder, *flags):
    """The findings, and the CPU seconds that they took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-P", "-m", "pagelint", "check", "--output-format", "json", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout), sum(after[:2]) - sum(before[:2])


def key(finding):
    lines = Path(finding["filename"]).read_text(errors="replace").split("\n")
    return finding["code"], lines[finding["location"]["row"] - 1].strip()


def weights(findings):
    found = Counter()
    for finding in findings:
        found[key(finding)] += 1 + len(finding["related"])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clone", type=Path)
    parser.add_argument("last", nargs="?", default="HEAD")
    parser.add_argument("--commits", type=int, default=30)
    arguments = parser.parse_args()
    listed = ("rev-list", "--first-parent", "--reverse", f"-{arguments.commits + 1}")
    first, *commits = git(arguments.clone, *listed, arguments.last).split()
    with tempfile.TemporaryDirectory() as scratch:
        plain, compared = Path(scratch, "plain"), Path(scratch, "compared")
        for folder in (plain, compared):
            git(scratch, "clone", "-q", "--shared", "-n", arguments.clone.resolve(), folder)
            git(folder, "checkout", "-q", first)
        before = weights(check(plain)[0])
        check(compared)
        ratios, reported, doubtful, unreported = [], 0, 0, 0
        for commit in commits:
            for folder in (plain, compared):
                git(folder, "checkout", "-q", commit)
            everything, seconds = check(plain)
            new, own_seconds = check(compared, "--diff-base", "HEAD~1")
            now = weights(everything)
            ratios.append(own_seconds / seconds)
            reported += len(new)
            for finding in new:
                if now[key(finding)] <= before[key(finding)]:
                    doubtful += 1
                    print(commit[:10], "reported, but may be old:", *key(finding))
            for unseen in now.keys() - before.keys() - set(map(key, new)):
                unreported += 1
                print(commit[:10], "not reported, but its line is new:", *unseen)
            before = now
    print(f"{len(commits)} commits: {reported} findings reported, {doubtful} of them may be old")
    print(f"{unreported} findings on new or edited lines were taken for old")
    print(
        f"CPU against a plain check: median {statistics.median(ratios):.2f}, most {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
