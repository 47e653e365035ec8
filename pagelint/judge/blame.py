"""Decides where a finding stands: in a helper, or at the callers that misuse it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pagelint.judge.evidence import Occurrence
from pagelint.source.places import Span

S = TypeVar("S", bound=Occurrence[Any])
Chain = tuple[Span, ...]


def blame(
    found: Iterable[S], is_wrong: Callable[[S], bool], sound: Iterable[Chain] = ()
) -> dict[Span, list[S]]:
    """Each fault goes to the innermost call on its chain that no correct use shares.

    So it stands in the helper if every caller is wrong, and else at the callers that are.
    `sound` has the chains of correct uses that are not among the events.
    """
    found = list(found)
    wrong = [seen for seen in found if is_wrong(seen)]
    # A call that is wrong on one branch is a wrong call.
    right = {*sound, *(seen.event.chain for seen in found)} - {seen.event.chain for seen in wrong}
    shared = {chain[start:] for chain in right for start in range(len(chain))}
    return group_by_place(wrong, lambda chain, start: chain[start:] in shared)


def group_by_place(
    wrong: Iterable[S], is_cleared: Callable[[Chain, int], bool]
) -> dict[Span, list[S]]:
    """Puts each fault at the last call on its chain before the first that is cleared of blame."""
    blamed: dict[Span, list[S]] = defaultdict(list)
    for seen in wrong:
        chain = seen.event.chain
        end = next((n for n in range(len(chain)) if is_cleared(chain, n)), len(chain))
        blamed[chain[max(end - 1, 0)]].append(seen)
    return blamed
