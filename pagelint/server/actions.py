"""What the editor offers for a finding: its fix, a `noqa`, a `bounded` model, or all safe fixes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import tomlkit

from pagelint.findings import Edit, Finding
from pagelint.run.add_noqa import noqa_edits
from pagelint.run.fixing import MAX_ROUNDS, compatible, spliced
from pagelint.run.review import review
from pagelint.server.workspace import Checked
from pagelint.source import discovery

QUICK_FIX = "quickfix"
FIX_ALL = "source.fixAll.pagelint"
# The rules whose findings only hold if the finding's table grows.
_ABOUT_GROWTH = frozenset(
    ("PGL103", "PGL104", "PGL112", "PGL201", "PGL202", "PGL204", "PGL205", "PGL208", "PGL401")
)


@dataclass(frozen=True)
class Action:
    title: str
    # By path: the old bytes, or None for a file to create, and the new.
    changes: dict[str, tuple[bytes | None, bytes]]
    finding: Finding | None = None
    kind: str = QUICK_FIX
    is_preferred: bool = False


def for_findings(project: Checked, findings: list[Finding]) -> Iterator[Action]:
    for finding in with_fixes(project, findings):
        code, fix = finding.code, finding.fix
        if fix and (changes := _changes(project, fix.edits)):
            is_safe = fix.level == "safe"
            title = f"{code}: {fix.message}{'' if is_safe else ' (unsafe)'}"
            yield Action(title, changes, finding, is_preferred=is_safe)
        if code in _ABOUT_GROWTH and len(finding.tables) == 1:
            changes = _declare_bounded(project, finding.tables[0])
            yield Action(f"{code}: Declare `{finding.tables[0]}` bounded", changes, finding)
        edits = noqa_edits([finding], project.review.text_of, {finding.location.path})
        if changes := _changes(project, edits):
            yield Action(f"{code}: Accept with a `noqa` comment", changes, finding)


def fix_all(project: Checked, path: str) -> Iterator[Action]:
    """The safe fixes of what `pagelint check` reports in the file."""
    original, findings = project.plan.job.files, project.review.findings
    files = dict(original)
    for _ in range(MAX_ROUNDS):
        own = [f for f in findings if f.location.path == path]
        own = with_fixes(project, own) if files == original else project.session.with_fixes(own)
        safe = [
            f for f in own if f.fix and f.fix.level == "safe" and _may_edit(project, f.fix.edits)
        ]
        chosen = compatible(safe)
        changes = _changes(project, (e for f in chosen if f.fix for e in f.fix.edits), files)
        files |= {name: new for name, (_, new) in changes.items()}
        if not changes or len(chosen) == len(safe):
            break
        # The fixes that clashed are found afresh in the edited text.
        findings = review(project.plan, files, project.session, fixes=False).findings
    if files != original:
        changes = {
            name: (original[name], new) for name, new in files.items() if new != original[name]
        }
        yield Action("pagelint: Apply all safe fixes", changes, kind=FIX_ALL)


def with_fixes(project: Checked, findings: list[Finding]) -> list[Finding]:
    project.session.check(project.plan.job)  # it may have checked other text since
    return project.session.with_fixes(findings)


def _may_edit(project: Checked, edits: Iterable[Edit]) -> bool:
    return not any(
        path in project.unparsable or path.startswith("../") or project.plan.exclude.verdict(path)
        for path in {edit.location.path for edit in edits}
    )


def _changes(
    project: Checked, edits: Iterable[Edit], files: dict[str, bytes] | None = None
) -> dict[str, tuple[bytes | None, bytes]]:
    """None at all if any of the edits can't be made, or would leave a file that doesn't parse."""
    old, edits = files or project.plan.job.files, list(edits)
    if not _may_edit(project, edits):
        return {}
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.location.path, []).append(edit)
    try:
        return {path: (old[path], spliced(path, old[path], own)) for path, own in by_path.items()}
    except ValueError:
        return {}


def _declare_bounded(project: Checked, model: str) -> dict[str, tuple[bytes | None, bytes]]:
    file = project.plan.root / discovery.PYPROJECT
    old = discovery.read(file) if file.exists() else None
    document = tomlkit.parse((old or b"").decode("utf-8-sig"))
    tools = document.setdefault("tool", tomlkit.table(is_super_table=True))
    ours = tools.setdefault("pagelint", tomlkit.table())
    if isinstance(ours.get("bounded"), list):
        ours["bounded"].append(model)
    else:
        ours["bounded"] = [*project.plan.job.knowledge.bounded, model]
    return {discovery.PYPROJECT: (old, tomlkit.dumps(document).encode())}
