from pagelint.project.memo import Memo


def reachable(memo, edges, node, steps):
    def compute():
        steps.append(node)
        return frozenset({node}).union(*(reachable(memo, edges, n, steps) for n in edges[node]))

    return memo.get(node, compute, frozenset())


def test_each_key_on_a_cycle_is_computed_once():
    edges, steps = {n: range(30) for n in range(30)}, []
    assert reachable(Memo([]), edges, 0, steps) == set(range(30))
    assert len(steps) == 30


def test_what_lies_on_a_cycle_is_not_remembered_after_it():
    edges = {"top": "a", "a": "bd", "b": "ca", "c": "b", "d": "ce", "e": ""}
    memo = Memo([])
    reachable(memo, edges, "top", [])
    assert set(memo.results) == {"top", "e"}
    assert [reachable(memo, edges, node, []) for node in "abcd"] == [set("abcde")] * 4
