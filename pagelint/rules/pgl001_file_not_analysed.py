from pagelint.rules.rule import Rule

RULE = Rule(
    code="PGL001",
    name="file-not-analysed",
    summary="A file that can't be opened or parsed, or is past a limit, with the reason.",
    why=(
        "Nothing in the file is checked, and the models and helpers that it defines are unknown "
        "to the rest of the project, so findings elsewhere can be missed too. The run goes on "
        "with the other files. A fault in pagelint itself is reported this way too."
    ),
    silent="Files that are skipped or excluded, and templates that the project never renders.",
    fix="None. Repair the file, or list it under `exclude` in `[tool.pagelint]`.",
)
