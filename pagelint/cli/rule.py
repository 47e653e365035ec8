"""`pagelint rule`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from pagelint.rules import OPT_IN, all_rules
from pagelint.rules.rule import Rule
from pagelint.run.settings import UsageError, rule_hint

NAME = "rule"
HELP = "explain a rule, or list them all"


def register(parser: ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="a code, a prefix or a name")
    parser.add_argument("--all", action="store_true", help="explain every rule")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    word = (arguments.code or "").strip()
    rules = [
        rule
        for rule in all_rules().values()
        if rule.code.startswith(word.upper()) or rule.name == word.lower()
    ]
    if not rules:
        raise UsageError(f"unknown rule `{word}`{rule_hint(word)}")
    if arguments.all or len(rules) == 1:
        print("\n".join(map(page, rules)), end="")
        return 0
    names = [rule.name + " (opt-in)" * (rule.code in OPT_IN) for rule in rules]
    for rule, name in zip(rules, names, strict=True):
        print(rule.code, name.ljust(max(map(len, names))), *rule.summary.split())
    return 0


def page(rule: Rule) -> str:
    """The rule's documentation, in Markdown."""
    parts = [f"# {rule.code} {rule.name}", rule.summary]
    if rule.code in OPT_IN:
        parts.append(f'Opt-in: turn it on with `extend-select = ["{rule.code}"]`.')
    parts += ["## Why it matters", rule.why]
    if rule.bad:
        parts += ["## Example", f"```python\n{rule.bad.strip()}\n```"]
    if rule.good:
        parts += ["Instead:", f"```python\n{rule.good.strip()}\n```"]
    parts += ["## Stays silent on", rule.silent, "## Fix", rule.fix]
    return "\n\n".join(part.strip() for part in parts) + "\n"
