"""Asks the database for no more than is used: a number for rows, or a yes for a number."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes import effects, tracing
from pagelint.fixes.counts import loading, numbers
from pagelint.fixes.counts.cases import Advice, Case
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.lineage import Lineage, is_only_a_relation
from pagelint.fixes.references import frame_reader
from pagelint.fixes.safety import DETACHED, UNPROVED, AllowList, Safety, other_receivers
from pagelint.flow.events.reads import Count, Measure
from pagelint.judge import per_row
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.calls import is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import zero_test

if TYPE_CHECKING:
    from pagelint.fixes.counts.dialect import CountDialect

_REPEATING = (facts.For, facts.While, facts.Comprehension)
_COUNTING = AllowList(
    safe="filter order eager columns prefetched",
    unsafe="annotate join distinct distinct_on condition operand foreign",
    touches="count exists all __len__ __iter__ __bool__ _fetch_all",
)
_COUNTING_BY_ORM = {
    # It gives an object once, however many rows a table that is brought in has for it.
    "sqlalchemy": replace(_COUNTING, unsafe="annotate join distinct distinct_on operand foreign"),
    # Its count leaves `distinct` out.
    "tortoise": replace(_COUNTING, unsafe="annotate join foreign"),
}
# Whether there is a row does not depend on how often it comes.
_TESTING = AllowList(
    safe="filter order eager columns annotate join distinct distinct_on related_order"
    " condition operand prefetched",
    unsafe="group combine unseen variants unproved foreign expression",
    touches="count acount exists aexists first __len__ __bool__ __iter__",
)
# The other ORMs' tests drop the query's columns or its offset, so all of it must be in sight.
_TESTING_IN_SIGHT = replace(_TESTING, unsafe="variants foreign")
_CAPPING = AllowList(
    unsafe="filter order eager columns annotate join condition operand expression variants foreign",
    never_safe="a limit makes the count a subquery, which only pays on many rows",
    touches="count acount order_by limit __getitem__",
)
_FETCHING = ("get", "get_by_id", "get_or_none")
# These send a query of their own in any case, and those answer from the rows that are loaded.
_ONE_ROW = {"last", "get"}
_FROM_MEMORY = {"count", "acount", "exists", "aexists", "first", "afirst", "contains", "peek"}
_NOT_DJANGO = "this ORM's test for existence is another kind of statement than its count"
_LOOKS_ELSEWHERE = "another view may give the template something else under that name"


def _is_per_row(case: Case[Any]) -> bool:
    return any(per_row.is_reported(case.evidence, seen) for seen in case.group)


def count_instead(dialect: CountDialect, case: Case[Measure]) -> Advice:
    evidence, site = case.evidence, case.event.site
    is_test = case.event.use == "zero"
    message = "Test for existence" if is_test else "Let the database count"
    advice = f"{message} with {dialect.exists_name if is_test else '`.count()`'}"
    advice += f" in place of {evidence.quote(site)}"
    advice += "; as it runs for each row, select the answer with the rows" * _is_per_row(case)
    if not site.path.endswith(".py"):
        return Advice(advice, _length_in_template(case, message))
    try:
        measure = nodes.find(evidence.index, site)
    except Unfixable:
        return Advice(advice, None)
    rows = measure  # `if queryset:`
    if is_builtin(measure, "len", "bool") and isinstance(measure.node, facts.Call):
        rows = measure.child(measure.node.args[0])
    elif not is_test:
        return Advice(advice, None)
    test = _test_around(measure) if is_test else None
    test = measure if last_name(measure.node) == "bool" else test

    def rewritten(source: NodeRef, inline: bool) -> Fix | None:
        def build(draft: Draft) -> None:
            if test is None:
                draft.replace(measure, dialect.count(draft, case, source))
            else:
                _replace_test(draft, test, measure, dialect.any_rows(draft, case, source))
            if inline:
                _remove_assignment(draft, source, measure)

        query = dialect.counted_query(case, source)
        safety = (
            _loading_safety(case, query, test is not None)
            .at_most(
                "unsafe", _later_uses(dialect, query) and "a later use sends a query of its own"
            )
            .at_most("unsafe", inline and "the rows were loaded in a statement of their own")
            .at_most(
                "shown", inline and effects.disturbance(evidence, effects.between(source, measure))
            )
            .refuted(loading.other_holder(case, query, dialect.deriving))
            .at_most("shown", isinstance(rows.node, facts.Name) and frame_reader(evidence))
            .at_most("shown", is_test and test is None and "the length is only tested, elsewhere")
        )
        if (
            last_name(measure.node) != "len" or rows is measure
        ):  # `if rows:` is also a test for None
            require(not other_receivers(evidence, site))
        if test is not None:
            safety = safety.at_most(dialect.exists_level, _NOT_DJANGO)
        return case.draft(safety, message if test else "Let the database count", build)

    fix = None
    for source, inline in ((rows, False), (variables.sole_value(rows), True)):
        with suppress(Unfixable):
            fix = fix or (rewritten(source, inline) if source else None)
    return Advice(advice, fix or _count_elsewhere(dialect, case, message))


def _count_elsewhere(dialect: CountDialect, case: Case[Measure], message: str) -> Fix | None:
    """The rows are loaded elsewhere: show the count of the query as it was last changed."""
    is_test = case.event.use == "zero"
    if other_receivers(case.evidence, case.event.site) or case.is_of_new_row:
        return None
    safety = case.assess(_allowed(case, is_test), None)
    if any(loading.bearing(case.evidence, s.action.query, safety).is_refuted for s in case.group):
        return None

    def build(draft: Draft) -> None:
        query, measure = draft.at(case.query.site), draft.at(case.event.site)
        require(len(case.everyone) == len(case.group))
        require(not _assess(case, _allowed(case, is_test), query).is_refuted)
        require(len({seen.action.query.site for seen in case.group}) == 1)
        require(not isinstance(measure.node, facts.Walrus))
        given = getattr(measure.node, "args", ()) if is_builtin(measure, "len", "bool") else ()
        rows = measure.child(given[0]) if given else measure
        if variables.value_of(rows) == query and case.query.style != "collection":
            # Another use that takes the rows would load them all the same.
            require(all(use == rows or values.next_call(use) for use in values.uses_of(query)))
            require(case.orm == "sqlalchemy" or _FROM_MEMORY.isdisjoint(_later_uses(dialect, rows)))
            query = rows
        elif rows.site.holds(query.site):
            require(loading.is_plain(dialect.loading, rows, query))
        else:
            # Nothing is saved unless the statement that loads the rows goes.
            load = variables.sole_value(rows)
            require(load and load.site.holds(query.site) and variables.means_the_same(query, rows))
            assert load is not None
            require(
                len(load.statement.block or ()) > 1
                and loading.is_plain(dialect.loading, load, query)
            )
            draft.remove_statement(load)
        code = dialect.count_of(draft, case, query)
        # Whether a session's calls need `await` shows only where the rows are loaded.
        awaits = (
            isinstance(n, facts.Await) for f in query.functions[:1] for n in walk(f.body.get())
        )
        require(case.query.style != "select" or not any(awaits))
        if is_test and dialect.exists_name == "`.exists()`":
            code = code.removesuffix(".count()") + ".exists()"
        test = _test_around(measure) if is_test else None
        if test is None:
            draft.replace(measure, code)
        else:
            _replace_test(draft, test, measure, code)

    return case.draft(Safety("shown", "the rows are loaded elsewhere"), message, build)


def query_under(dialect: CountDialect, case: Case[Measure], rows: NodeRef) -> NodeRef:
    """The query whose rows an expression loads, seen through `list()`, `await` and the like."""
    while True:
        node, call = rows.node, rows.method_call
        if isinstance(node, facts.Await):
            rows = rows.child(node.value)
        elif is_builtin(rows, "list", "tuple") and isinstance(node, facts.Call):
            rows = rows.child(node.args[0])
        elif call and call[1] in dialect.loading and not getattr(node, "args", ()):
            rows = call[0]
        else:
            break
    value = rows.child(rows.node.value) if isinstance(rows.node, facts.Walrus) else rows
    require(tracing.is_query(dialect, case.evidence, value, [s.action.query for s in case.group]))
    harmless = _ONE_ROW | ({"first", "count"} if case.orm == "sqlalchemy" else set())
    require(_later_uses(dialect, rows) <= (harmless if case.event.use == "zero" else set()))
    if isinstance(rows.node, facts.Name):
        # The rows just loaded would have served the next turn of a loop.
        loops = [one.site for one in rows.upwards() if isinstance(one.node, _REPEATING)]
        binders = variables.reaching(rows, rows.node.id)
        require(all(loop.holds(bound.site) for loop in loops for bound in binders))
    return rows


def _later_uses(dialect: CountDialect, rows: NodeRef) -> set[str]:
    """What else is done with a variable's query, which the rows just loaded may have served."""
    name = rows.node.target if isinstance(rows.node, facts.Walrus) else rows.node
    if not isinstance(name, facts.Name):
        return set()
    reads = (read for read in variables.mentions(rows, name.id)[0] if read.node is not name)
    uses = (read.parent.node if read.parent else None for read in reads)
    names = {use.name if isinstance(use, facts.Attribute) else "" for use in uses}
    return names - set(dialect.deriving)


def _remove_assignment(draft: Draft, value: NodeRef, use: NodeRef) -> None:
    """Only if the use is the very next thing to happen."""
    statement, block = value.statement, value.statement.block or ()
    following = block[block.index(statement.node) + 1 :][:1]
    require(following == (use.statement.node,) and use.functions == value.functions)
    require(isinstance(following[0], facts.Assign | facts.Exit | facts.If | facts.Call))
    require(not any(isinstance(outer.node, facts.Comprehension) for outer in use.upwards()))
    draft.remove_statement(statement)


def _loading_safety(case: Case[Measure], query: NodeRef, is_test: bool) -> Safety:
    evidence = case.evidence
    is_shared = len(case.everyone) > len(case.group)
    queries = [seen.action.query for seen in case.everyone]
    is_python = query.site.path.endswith(".py")
    is_bare = is_python and Lineage(evidence, query, queries).is_bare
    is_manager = is_bare and case.orm == "django"
    is_fetched = any(last_name(link.node) in _FETCHING for link in query.links())
    may_be_list = is_bare and case.orm == "peewee" and not is_fetched
    # DISTINCT takes the sort columns in, and a count drops them.
    is_widened = any(
        q.distinct and q.shape != "rows" and (q.order or evidence.schema[q.model].ordering)
        for q in (seen.action.query for seen in case.group)
    )
    # A `Query` that has an object among its columns gives equal rows once.
    is_merged = any(q.style == "query" and "add_columns" in q.steps for q in queries)
    safety = _assess(case, _allowed(case, is_test), query)
    for seen in case.group:
        safety = loading.bearing(evidence, seen.action.query, safety)
    return (
        safety.refuted(is_merged and not is_test and "equal rows are merged as they load")
        .refuted(is_widened and not is_test and "the order makes more rows distinct")
        .at_most("unsafe", may_be_list and "`prefetch` would make the relation a list")
        .refuted(case.is_of_new_row and DETACHED)
        .refuted(is_manager and "on some path it is a manager, which has no length")
        .refuted(is_shared and "other callers use the rows, or have them in memory")
        .at_most("shown", loading.refreshed(case))
        .at_most("shown", _is_per_row(case) and "a COUNT for each row would be PGL101")
    )


def _allowed(case: Case[Any], is_test: bool) -> AllowList:
    if is_test:
        return _TESTING if case.orm == "django" else _TESTING_IN_SIGHT
    return _COUNTING_BY_ORM.get(case.orm, _COUNTING)


def _assess(case: Case[Any], allowed: AllowList, receiver: NodeRef) -> Safety:
    if receiver.site.path.endswith(".py"):
        return case.assess(allowed, receiver)
    # Nothing but a relation's own name proves what a template's expression holds.
    safety = case.assess(allowed, None)
    if safety.reason != UNPROVED:
        return safety
    is_relation = all(
        query.parent
        and receiver.site.holds(query.origin)
        and set(query.steps) <= {"all", "uncalled"}
        and is_only_a_relation(case.evidence, query.parent.relation, keys=True)
        for query in (seen.action.query for seen in case.everyone)
    )
    return Safety() if is_relation else Safety("unsafe", _LOOKS_ELSEWHERE)


def _length_in_template(case: Case[Measure], message: str) -> Fix | None:
    evidence = case.evidence
    try:
        ref = nodes.find_in_template(evidence.index, case.event.site)
        if not dialect_of(case.orm).counts.in_django_templates:
            return _count_in_jinja(case, ref, message)
    except Unfixable:
        return None
    rows = ref.child(ref.node.value) if isinstance(ref.node, facts.Filter) else ref
    if not isinstance(rows.node, facts.Name | facts.Attribute | facts.Call):
        return None
    test = _test_around(ref) if case.event.use == "zero" else None
    brackets = "" if getattr(ref.module, "language", "") == "django" else "()"
    code = f"{rows.text.removesuffix(f'.all{brackets}')}.{'exists' if test else 'count'}{brackets}"
    if test is None and not brackets:
        code += "|default:0"  # with a null on the way, the length is 0 and the count is empty
    elif test and zero_test(test.node, ref.node) is False:
        code = f"not {code}"
    # A variable may hold a list when another view renders the template.
    is_query = all(seen.action.query.site == rows.site for seen in case.group)
    safety = (
        _loading_safety(case, rows, test is not None)
        .refuted(not is_query and _LOOKS_ELSEWHERE)
        .at_most("unsafe", brackets and "a call fails if a view leaves the variable undefined")
    )
    return case.draft(safety, message, lambda draft: draft.edit((test or ref).site, code))


def _count_in_jinja(case: Case[Measure], ref: NodeRef, message: str) -> Fix | None:
    """`query.all()|length`, for a SQLAlchemy `Query` that gives each row once."""
    rows = ref.child(ref.node.value) if isinstance(ref.node, facts.Filter) else ref
    require(rows is not ref and rows.text.endswith(".all()") and case.event.use != "zero")
    for query in (seen.action.query for seen in case.everyone):
        require(query.style == "query" and query.shape == "rows" and not query.joins)
        require(not query.joined and rows.site.holds(query.origin))
    safety = _loading_safety(case, rows, False).at_most("unsafe", _LOOKS_ELSEWHERE)
    code = rows.text.removesuffix("all()") + "count()"
    return case.draft(safety, message, lambda draft: draft.edit(ref.site, code))


def exists_instead(dialect: CountDialect, case: Case[Count]) -> Advice:
    evidence, site, message = case.evidence, case.event.site, "Test for existence"
    if case.event.use == "small":
        return _cap_instead(dialect, case)
    advice = f"{message} with {dialect.exists_name}, in place of {evidence.quote(case.site)} "
    advice += "and its comparison"
    if _is_per_row(case):
        return Advice(f"{advice}; as it runs for each row, select the answer with the rows", None)
    if not site.path.endswith(".py"):
        return Advice(advice, _exists_in_template(case, message))
    try:
        count = nodes.find(evidence.index, site)
        safety = case.assess(_allowed(case, True), nodes.find(evidence.index, case.action.subject))
        # Peewee's count replaces the columns, and its test keeps an aggregate's one row.
        added = (s.action.query for s in case.everyone if "select_extend" in s.action.query.steps)
        require(all(query.group for query in added))
    except Unfixable:
        return Advice(advice, None)
    number, test, read = numbers.awaited(count), None, None
    with suppress(Unfixable):
        found = numbers.number_of(count, case.orm)
        require(not found.carriers and case.site == site)
        number = found.ref
        read = number if _test_around(number) else numbers.sole_read(number)
        test = _test_around(read)
    if test is None or read is None:
        return Advice(advice, _sketch(dialect, case, message))

    def build(draft: Draft) -> None:
        assert test is not None and read is not None
        before = number.source[number.node.start : count.node.start]
        after = number.source[count.node.end : number.node.end]
        code = before + dialect.exists(draft, case, count) + after
        if read is number:
            _replace_test(draft, test, number, code)
        else:
            draft.replace(number, code)
            if test is not read:
                _replace_test(draft, test, read, read.text)

    safety = (
        safety.at_most(dialect.exists_level, _NOT_DJANGO)
        .at_most("unsafe", read is not number and "a variable holds a boolean in place of a number")
        .at_most("shown", read is not number and frame_reader(evidence))
        .refuted(case.is_of_new_row and DETACHED)
    )
    return Advice(advice, case.draft(safety, message, build) or _sketch(dialect, case, message))


def _sketch(dialect: CountDialect, case: Case[Count], message: str) -> Fix | None:
    """The number is only tested, further on: a boolean in its place passes the same tests."""

    def build(draft: Draft) -> None:
        require(not case.assess(_allowed(case, True), None).is_refuted and not case.is_of_new_row)
        # A helper's other callers may want the number.
        require(case.site == case.event.site and len(case.everyone) == len(case.group))
        count = draft.at(case.event.site)
        if case.orm == "django":
            return draft.replace(count, dialect.exists(draft, case, count))
        number = numbers.number_of(count, case.orm)
        require(variables.means_the_same(draft.at(case.action.subject), number.ref))
        waits = "await " * (numbers.awaited(count) is not count)
        draft.replace(number.ref, waits + dialect.exists_of(draft, case).removeprefix("await "))
        for value in number.carriers:
            draft.remove_statement(value)

    reason = "the number is not tested in the expression that takes it"
    return case.draft(Safety("shown", reason), message, build)


def _cap_instead(dialect: CountDialect, case: Case[Count]) -> Advice:
    """`n > 1` comes out the same if no more than two rows are counted."""
    evidence, message = case.evidence, "Count no more rows than the test needs"
    advice = f"{message}: limit the query to one row more than the number it is compared with"
    try:
        count = nodes.find(evidence.index, case.event.site)
        number = numbers.awaited(count)
        test = number.parent
        if test is None or not isinstance(test.node, facts.Compare) or case.site != count.site:
            raise Unfixable
        other = next(node for node in test.node.operands if node is not number.node)
        bound = getattr(other, "value", None)
        require(type(bound) is int and bound >= 0 and not _is_per_row(case))
        assert isinstance(bound, int)
        subject = nodes.find(evidence.index, case.action.subject)
        safety = case.assess(_CAPPING, subject).refuted(case.may_be_detached(subject) and DETACHED)
        safety = safety.at_most("shown", loading.may_be_loaded(evidence, subject, [case.query]))
    except Unfixable:
        return Advice(advice, None)
    build = partial(dialect.capped, case=case, count=count, cap=bound + 1)
    return Advice(advice, case.draft(safety, message, build))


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
    if parent and (zero_test(parent.node, number.node) is not None or is_builtin(parent, "bool")):
        return parent
    return number if _is_tested(number) else None


def _replace_test(draft: Draft, test: NodeRef, number: NodeRef, exists: str) -> None:
    if zero_test(test.node, number.node) is False:
        positive = exists.removesuffix(" is not None")
        exists = f"not {exists}" if positive == exists else f"{positive} is None"
    draft.replace(test, exists)


def _exists_in_template(case: Case[Count], message: str) -> Fix | None:
    try:
        count = nodes.find_in_template(case.evidence.index, case.event.site)
    except Unfixable:
        return None
    before, word, after = count.text.rpartition("count")
    test = _test_around(count)
    if not word or test is None or case.site != count.site:
        return None
    is_positive = zero_test(test.node, count.node) is not False
    is_django = getattr(count.module, "language", "") == "django"
    safety = _assess(case, _allowed(case, True), count)
    code = f"{before}exists{after}"
    if not dialect_of(case.orm).counts.in_django_templates:
        code = f"{before}first() is {'not ' * is_positive}none"
        safety = safety.at_most("shown", _NOT_DJANGO)
    elif not is_django:
        code = code if is_positive else f"not {code}"
    elif not is_positive or getattr(test.node, "ops", ()) == ("!=",):
        # With a null on the way there is no value: `count == 0` is false, yet `not exists` true.
        code += " is not False" if is_positive else " is False"
    site = test.site
    return case.draft(safety, message, lambda draft: draft.edit(site, code))
