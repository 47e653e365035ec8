"""`--diff-base`: the findings that the working tree has and an earlier commit has not."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial

from pagelint.findings import Finding, Route
from pagelint.run import git
from pagelint.run.matching import match
from pagelint.run.plan import Plan, lineage
from pagelint.run.review import Review, review
from pagelint.run.suppression import candidates, without_accepted
from pagelint.source import discovery
from pagelint.source.places import Location


def since(plan: Plan, revision: str) -> Plan:
    """The plan, narrowed to what is new since the merge base. Today's settings judge both sides."""
    files = _files_at(plan, git.merge_base(plan.root, revision))
    whole = replace(
        plan,
        options=replace(plan.options, baseline=False),
        job=replace(plan.job, files=files, label="base", note=None),
        asked=frozenset([""]),
        targets=frozenset(files),
        unopened=(),
    )
    return replace(plan, narrow=partial(_only_new, review(whole, fixes=False)))


def _files_at(plan: Plan, commit: str) -> dict[str, bytes]:
    tree, now = git.tree(plan.root, commit), plan.job.files
    marker = f"/{discovery.PYPROJECT}"
    projects = {path.removesuffix(discovery.PYPROJECT) for path in tree if path.endswith(marker)}
    elsewhere = plan.unread | projects

    def belongs(path: str) -> bool:
        if path in now:
            return True
        is_source = discovery.is_source(path) and not discovery.reason_by_name(path)
        return is_source and elsewhere.isdisjoint(lineage(path))

    objects = {path: name for path, name in tree.items() if name and belongs(path)}
    # What lies behind a link or in a submodule is taken to be unchanged.
    opaque = {path for path, name in tree.items() if name is None}
    same = {path: data for path, data in now.items() if not opaque.isdisjoint(lineage(path))}
    return same | git.contents(plan.root, objects, now)


def _only_new(base: Review, now: Review, findings: list[Finding]) -> list[Finding]:
    old = base.findings + base.below_level
    # A finding may move between a helper and its callers when a caller is added.
    places = candidates(findings)
    was = [base.entry(finding.code, finding.location) for finding in old]
    pairs = match(was, [now.entry(*place) for place in places], now.plan.job.files)
    before = {places[new]: old[index] for index, new in pairs.items()}
    reported = {place for place, finding in before.items() if now.plan.reports(finding)}

    def what_is_new(finding: Finding) -> Finding | None:
        known = reported if now.plan.reports(finding) else before
        if (place := (finding.code, finding.location)) in known:
            return _new_routes(base, now, finding, before[place])
        return without_accepted(finding, lambda *at: at in known)

    return list(filter(None, map(what_is_new, findings)))


def _new_routes(base: Review, now: Review, finding: Finding, earlier: Finding) -> Finding | None:
    """A route is new if it starts in other code than every old one, from another entry point."""

    def starts(of: Finding) -> dict[Location, Route]:
        return {route.steps[0]: route for route in of.routes if route.steps}

    def entry_point(route: Route) -> str:
        return route.entry_point.name if route.entry_point else ""

    old, new = starts(earlier), starts(finding)
    pairs = match(
        [base.entry(finding.code, place) for place in old],
        [now.entry(finding.code, place) for place in new],
        now.plan.job.files,
    )
    # An entry point that has lost one route and gained another has only been rearranged.
    lost = Counter(entry_point(route) for n, route in enumerate(old.values()) if n not in pairs)
    added = set()
    for index, (place, route) in enumerate(new.items()):
        if index not in pairs.values() and place != finding.location:
            lost[entry_point(route)] -= 1
            if lost[entry_point(route)] < 0:
                added.add(place)
    return finding.with_routes(lambda route: route.steps[0] in added) if added else None
