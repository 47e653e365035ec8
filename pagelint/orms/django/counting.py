"""How Django spells the fixes of the count rules."""

from __future__ import annotations

from pagelint.fixes.cases import Case
from pagelint.fixes.counting import Counting
from pagelint.fixes.draft import Draft
from pagelint.fixes.spots import Spot
from pagelint.flow.reads import Count


class DjangoCounting(Counting):
    limiting = ()
    deriving = (
        *("all", "filter", "exclude", "order_by", "reverse", "annotate", "alias", "distinct"),
        *("select_related", "prefetch_related", "only", "defer", "using", "none"),
        *("values", "values_list"),
    )
    exists_level = "safe"

    def exists(self, draft: Draft, case: Case[Count], count: Spot) -> str:
        call = count.method_call
        if call and call[1] == "acount":
            return count.text.rpartition("acount")[0] + "aexists()"
        return super().exists(draft, case, count)


COUNTING = DjangoCounting()
