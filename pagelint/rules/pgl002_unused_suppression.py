from pagelint.rules.rule import Rule

RULE = Rule(
    code="PGL002",
    name="unused-suppression",
    summary="A `noqa` for a PGL code that hides nothing.",
    why=(
        "The comment has outlived its finding. It tells readers of a cost that is not there, "
        "and it will hide the next real finding on that line."
    ),
    silent=(
        "A bare `noqa`, other tools' codes, codes that are not selected, files that were not "
        "analysed or depend on one that was not, and a `noqa` on a view or a caller that hides a "
        "finding in its template or helper."
    ),
    fix=(
        "Unsafe: removes the code, and the comment if nothing else is in it. The comment may "
        "still be needed under other settings."
    ),
)
