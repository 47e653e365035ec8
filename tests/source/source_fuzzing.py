"""Mutates the samples, and says what is wrong with the facts of the result."""

import re

import libcst
from python_oracle import cpython_tree, missing_facts
from source_samples import DJANGO, JINJA, NEW_PYTHON, PYTHON
from template_oracle import engine_tree, misplaced, missing_from_jinja

from pagelint.source.facts import Unreadable
from pagelint.source.limits import TOO_DEEP, TOO_LONG
from pagelint.source.packing import pack, unpack
from pagelint.source.python import parse_python
from pagelint.source.templates import parse_template

SAMPLES = {"python": PYTHON + NEW_PYTHON, "django": DJANGO, "jinja": JINJA}
PIECE = re.compile(r"\{[{%#]|[}%#]\}|\w+|.", re.DOTALL)
ODD = [" ", "\n", "\t", "\f", "\\\n", "\\", "#", " # c(\n", "'", '"', "é", "\u2028", "\xa0", "😀"]


def mutated(random, language):
    def pieces():
        return PIECE.findall(random.choice(SAMPLES[language]))

    text = pieces()
    for _ in range(random.choice((1, 1, 2, 3))):
        start = random.randint(0, len(text))
        end = start + random.choice((0, 1, 1, 2, 3, 8))
        other = pieces()
        first = random.randrange(len(other))
        borrowed = other[first : first + random.choice((1, 1, 2, 4, 12))]
        text[start:end] = random.choice(
            (
                [],
                borrowed,
                borrowed,
                [random.choice(ODD)],
                ["(", *text[start:end], ")"],
                text[start:end] * 2,
            )
        )
    return "".join(text)


def repeated(random, language):
    """A few tokens thousands of times over: what overflows a stack, or takes quadratic time."""
    pieces = PIECE.findall(random.choice(SAMPLES[language]))
    start = random.randrange(len(pieces))
    run = pieces[start : start + random.randint(1, 12)]
    if random.random() < 0.5:
        words = [piece for piece in pieces if piece != " "]
        run = [random.choice(words) + " " for _ in range(random.randint(1, 4))]
    return "".join(pieces[:start] + run * 20_000 + pieces[start:])


def excused(text, language, refusal):
    """Whether valid code may be refused."""
    if language == "python":
        try:
            libcst.parse_module(text)
        except libcst.ParserSyntaxError:
            return True
    # By an accident of its parser, Django takes `{% empty junk %}` for `{% endfor %}`.
    accident = language == "django" and re.search(r"\{%\s*(empty|else)\s+(?!%\})", text)
    return bool(accident) or refusal.reason in (TOO_DEEP, TOO_LONG)


def fault(text, language, compare=True):
    """None if all is well. `compare` asks the real parser too."""
    module = parse_python(text) if language == "python" else parse_template(text, language)
    encoded = pack(module)
    if pack(unpack(encoded)) != encoded:
        return "changed by the codec"
    tree = None
    if compare:
        tree = cpython_tree(text) if language == "python" else engine_tree(text, language)
    if isinstance(module, Unreadable):
        if tree is not None and not excused(text, language, module):
            return f"refused: {module.reason}"
        return None if 1 <= module.row <= text.count("\n") + 2 else f"no such row: {module}"
    if wrong := misplaced(text, module):
        return f"misplaced: {wrong[0]}"
    if tree is None or language == "django":
        return None
    if language == "python":
        missing = missing_facts(text, tree, module)
    else:
        missing = missing_from_jinja(tree, module)
    return f"missing: {missing[0]}" if missing else None
