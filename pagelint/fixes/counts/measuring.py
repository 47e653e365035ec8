"""Asks the database for no more than is used: a number for rows, or a yes for a number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix, FixLevel
from pagelint.fixes import tracing
from pagelint.fixes.counts import numbers, ordering
from pagelint.fixes.counts.cases import Advice, Case, is_untouchable
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, require
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.values.query import Condition, Query
from pagelint.judge import per_row
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import zero_test

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.judge.evidence import Evidence

_REPEATING = (facts.For, facts.While, facts.Comprehension)


def count_instead(dialect: CountDialect, case: Case[Measure]) -> Advice:
    evidence, site = case.evidence, case.event.site
    is_test = case.event.use == "zero"
    message = "Test for existence" if is_test else "Let the database count"
    advice = f"{message} with {dialect.exists_name if is_test else '`.count()`'}"
    advice += f" in place of {evidence.quote(site)}"
    if not site.path.endswith(".py"):
        return Advice(advice, _length_in_template(case, message))
    level = _counting_level(case)
    if is_test and level == "safe":
        level = dialect.exists_level
    try:
        measure = nodes.find(evidence.index, site)
        require(isinstance(measure.node, facts.Call) and len(measure.node.args) == 1)
    except Unfixable:
        return Advice(advice, None)
    assert isinstance(measure.node, facts.Call)
    rows = measure.child(measure.node.args[0])
    test = _test_around(measure) if is_test else None
    if is_test and test is None:
        level = "shown"  # a count would only be the next finding

    def rewrite(source: NodeRef, inline: bool) -> Callable[[Draft], None]:
        def build(draft: Draft) -> None:
            if test is None:
                draft.replace(measure, dialect.count(draft, case, source))
            else:
                _replace_test(draft, test, measure, dialect.any_rows(draft, case, source))
            if inline:
                _remove_assignment(draft, source, measure)

        return build

    whole = test.site if test else site
    fix = case.draft(level, message, rewrite(rows, False), whole)
    if fix is None and (value := variables.sole_value(rows)) is not None:
        lower: FixLevel = "shown" if level == "shown" else "unsafe"
        fix = case.draft(lower, message, rewrite(value, True), whole)
    if fix is None:
        # The rows are loaded elsewhere: show the count of the query as it was last changed.
        draft = Draft(evidence)
        try:
            code = dialect.count_of(draft, case, nodes.find(evidence.index, case.query.site))
        except Unfixable:
            code = f"{evidence.text(case.query.site)}.count()"
        if is_test and dialect.exists_name == "`.exists()`":
            code = code.replace(".count()", ".exists()")
        fix = Fix("shown", message, code=draft.with_imports(code))
    return Advice(advice, fix)


def query_under(dialect: CountDialect, case: Case[Measure], rows: NodeRef) -> NodeRef:
    """The query whose rows an expression loads, seen through `list()`, `await` and the like."""
    while True:
        node, call = rows.node, rows.method_call
        if isinstance(node, facts.Await):
            rows = rows.child(node.value)
        elif tracing.is_builtin(rows, "list", "tuple") and isinstance(node, facts.Call):
            rows = rows.child(node.args[0])
        elif call and call[1] in dialect.loading and not getattr(node, "args", ()):
            rows = call[0]
        else:
            break
    require(tracing.is_query(dialect, case.evidence, rows, [s.action.query for s in case.group]))
    if isinstance(rows.node, facts.Name):
        # Any other use but to derive a query would have been served by the rows just loaded.
        reads = variables.mentions(rows, rows.node.id)[0]
        others = [read.parent for read in reads if read.node is not rows.node]
        require(all(use and last_name(use.node) in dialect.deriving for use in others))
        # So would the next turn of a loop.
        loops = [one.site for one in rows.upwards() if isinstance(one.node, _REPEATING)]
        binders = variables.reaching(rows, rows.node.id)
        require(all(loop.holds(bound.site) for loop in loops for bound in binders))
    return rows


def _remove_assignment(draft: Draft, value: NodeRef, use: NodeRef) -> None:
    """Only if the use is the very next thing to happen."""
    statement, block = value.statement, value.statement.block or ()
    following = block[block.index(statement.node) + 1 :][:1]
    require(following == (use.statement.node,) and use.functions == value.functions)
    require(isinstance(following[0], facts.Assign | facts.Exit | facts.If | facts.Call))
    require(not any(isinstance(outer.node, facts.Comprehension) for outer in use.upwards()))
    draft.remove_statement(statement)


def _ways_to_measures(evidence: Evidence) -> Counter[Span]:
    return Counter(seen.event.site for seen in evidence.in_context(Measure))


def _counting_level(case: Case[Measure]) -> FixLevel:
    evidence, queries = case.evidence, [seen.action.query for seen in case.group]
    ways = evidence.derived(_ways_to_measures)[case.event.site]
    if case.site != case.event.site or ways > len(case.group):
        return "shown"
    # One COUNT for each row would be the next finding.
    if any(per_row.runs_per_row(evidence, seen, seen.action.query) for seen in case.group):
        return "shown"
    if any(map(is_untouchable, queries)):
        return "shown"
    return "safe" if all(_has_one_number(evidence, query) for query in queries) else "unsafe"


def _has_one_number(evidence: Evidence, query: Query) -> bool:
    """Whether the rows loaded and the rows counted are sure to be as many."""
    model = evidence.schema[query.model]
    return not (
        query.opaque
        or query.joins
        or query.distinct
        or query.group
        or query.combined
        or query.inner
        or query.model.startswith(FOREIGN)
        or "count" in model.query_methods
        or any(annotation.function for annotation in query.annotations)
        or any(map(_joins, (*query.filters, *query.optional)))
        or any("." in column or ":" in column for column in query.columns)
        or not ordering.is_plain_order(evidence, query)
    )


def _joins(condition: Condition) -> bool:
    is_column = bool(condition.operand and ":" in condition.operand.column)
    return ":" in condition.column or is_column or any(map(_joins, condition.parts))


def _length_in_template(case: Case[Measure], message: str) -> Fix:
    evidence, query = case.evidence, case.query
    try:
        ref = nodes.find_in_template(evidence.index, case.event.site)
        require(
            isinstance(ref.node, facts.Filter) and dialect_of(query.orm).counts.in_django_templates
        )
        assert isinstance(ref.node, facts.Filter)
    except Unfixable:
        code = f"# In the view:\ntotal = {evidence.text(query.site)}.count()"
        return Fix("shown", message, code=code)
    rows = ref.child(ref.node.value)
    method = "exists" if case.event.use == "zero" and _is_tested(ref) else "count"
    brackets = "" if getattr(ref.module, "language", "") == "django" else "()"
    # A variable may hold a list when another view renders the template.
    is_query = all(seen.action.query.site == rows.site for seen in case.group)
    level = _counting_level(case) if is_query else "shown"
    code = f"{rows.text.removesuffix(f'.all{brackets}')}.{method}{brackets}"
    fix = case.draft(level, message, lambda draft: draft.edit(ref.site, code), ref.site)
    return fix or Fix("shown", message, code=code)


def exists_instead(dialect: CountDialect, case: Case[Count]) -> Advice:
    evidence, site, message = case.evidence, case.event.site, "Test for existence"
    advice = f"{message} with {dialect.exists_name} in place of {evidence.quote(case.site)}"
    level = dialect.exists_level
    queries = [seen.action.query for seen in case.group]
    if any(query.model != FOREIGN and _overrides(evidence, query) for query in queries):
        level = "unsafe"
    if case.site != site or any(map(is_untouchable, queries)):
        level = "shown"
    if not site.path.endswith(".py"):
        return Advice(advice, _exists_in_template(case, level, message))
    try:
        count = nodes.find(evidence.index, site)
    except Unfixable:
        return Advice(advice, None)
    number, test = numbers.awaited(count), None
    with suppress(Unfixable):
        found = numbers.number_of(count, case.query.orm)
        require(not found.carriers)
        number = found.ref
        test = _test_around(number) if case.site == site else None

    def build(draft: Draft) -> None:
        before = number.source[number.node.start : count.node.start]
        after = number.source[count.node.end : number.node.end]
        code = before + dialect.exists(draft, case, count) + after
        if test is None:
            draft.replace(number, code)
        else:
            _replace_test(draft, test, number, code)

    fix = case.draft(level if test else "shown", message, build, (test or number).site)
    return Advice(advice, fix or _sketch(dialect, case, message))


def _sketch(dialect: CountDialect, case: Case[Count], message: str) -> Fix:
    draft = Draft(case.evidence)
    try:
        code = dialect.exists_of(draft, case)
    except Unfixable:
        code = f"{case.evidence.text(case.action.subject or case.query.site)}.exists()"
    if case.site != case.event.site:  # the names are the helper's, not the caller's
        code = f"# In a twin of the helper that counts:\n{code}"
    return Fix("shown", message, code=draft.with_imports(code))


def _overrides(evidence: Evidence, query: Query) -> bool:
    return "exists" in evidence.schema[query.model].query_methods


def _is_tested(ref: NodeRef) -> bool:
    """Whether only the truth of the expression matters."""
    parent = ref.parent
    node = parent.node if parent else None
    if isinstance(node, facts.Branch | facts.While | facts.Conditional):
        return node.test is ref.node
    if isinstance(node, facts.Clause):
        return ref.node in node.tests
    if parent and isinstance(node, facts.Boolean):
        return _is_tested(parent)
    return isinstance(node, facts.Unary) and node.op == "not"


def _test_around(number: NodeRef) -> NodeRef | None:
    """The expression that a boolean can replace."""
    parent = number.parent
    if parent and (
        zero_test(parent.node, number.node) is not None or tracing.is_builtin(parent, "bool")
    ):
        return parent
    return number if _is_tested(number) else None


def _replace_test(draft: Draft, test: NodeRef, number: NodeRef, exists: str) -> None:
    if zero_test(test.node, number.node) is False:
        positive = exists.removesuffix(" is not None")
        exists = f"not {exists}" if positive == exists else f"{positive} is None"
    draft.replace(test, exists)


def _exists_in_template(case: Case[Any], level: FixLevel, message: str) -> Fix:
    text = case.evidence.text(case.event.site)
    before, word, after = text.rpartition("count")
    is_django = dialect_of(case.query.orm).counts.in_django_templates
    code = f"{before}exists{after}" if is_django else f"{before}first() is not none"
    try:
        count = nodes.find_in_template(case.evidence.index, case.event.site)
        test = _test_around(count)
        require(word and is_django and test)
        assert test is not None
    except Unfixable:
        return Fix("shown", message, code=code)
    if zero_test(test.node, count.node) is False:
        code = f"not {code}"
    # A variable may hold a paginator when another view renders the template.
    if level == "safe" and not all(count.site.holds(s.action.query.origin) for s in case.group):
        level = "unsafe"
    site = test.site
    fix = case.draft(level, message, lambda draft: draft.edit(site, code), site)
    return fix or Fix("shown", message, code=code)
