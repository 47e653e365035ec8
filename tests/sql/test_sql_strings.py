"""A string that flow works out must be the one that Python makes."""

import pytest
from sql_probe import HOLE, sent_texts

EXPRESSIONS = [
    "'a %s b %d c' % ('x', 3)",
    "'a %s' % 'x'",
    "'100%% %(one)s %(two)s %(one)s' % {'one': 1, 'two': 'b'}",
    "'{} {} {{x}}'.format('a', 2)",
    "'{1}{0}{name}'.format('a', 'b', name='c')",
    "'{n:d} {s!s}'.format(**{'n': 3, 's': 'x'})",
    "'{a}'.format_map({'a': 'b'})",
    "', '.join(['a', 'b', 'c'])",
    "' AND '.join(())",
    "'  a b  '.strip() + ' x;'.rstrip(';') + '-id'.lstrip('-')",
    "'Ab'.lower() + 'Ab'.upper() + 'a.b'.replace('.', '__')",
    "'a__b'.split('__')[1] + 'a.b'.rpartition('.')[0]",
    "'-id'.removeprefix('-') if '-id'.startswith('-') else 'no'",
    "textwrap.dedent('''\\n    a\\n      b\\n''')",
    "inspect.cleandoc('''a\\n    b''')",
    "f'{1} {\"a\"}' 'b'",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_literal_strings(expression):
    imports = "import inspect, textwrap\n"
    names = {}
    exec(f"{imports}value = {expression}", names)
    assert sent_texts(f"{imports}def f():\n    probe({expression})") == [names["value"]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'a %s b' % x", "a _ b"),
        ("'%s %s' % x", "_ _"),
        ("'%5s|%r' % ('a', 'b')", "_|_"),
        ("'%999999999999d' % 1", "_"),
        ("'{0.a} {0[1]} {1:>9}'.format(x, 'b')", "_ _ _"),
        ("f' a {x} '.strip()", "a _"),
        ("f'{x} %s {x}' % 'b'", "_ b _"),
        ("(f'{x} ' + '{}').format('b')", "_ b"),
        ("'IN (' + ', '.join('?' for _ in x) + ')'", "IN (_)"),
        (
            "sql.SQL('SELECT {} FROM {}').format(sql.Literal(x), sql.Identifier('t'))",
            'SELECT _ FROM "t"',
        ),
        ("sql.SQL(', ').join([sql.Placeholder(), sql.Placeholder('n')])", "%s, %(n)s"),
    ],
)
def test_holes(expression, expected):
    found = sent_texts(f"from psycopg import sql\ndef f(x):\n    probe({expression})")
    assert [text.replace(HOLE, "_") for text in found] == [expected]


@pytest.mark.parametrize(
    "expression",
    ["'%' % 1", "'{'.format()", "'a'.split('')", "'a'.strip('a', 'b')", "('a' * 9).replace('', x)"],
)
def test_what_python_rejects_is_unknown(expression):
    assert sent_texts(f"def f(x):\n    probe({expression})") == [HOLE]


def test_one_flag_picks_the_same_side_twice():
    code = """
    def f(flag):
        a = "a" if flag else "A"
        b = "b" if flag else "B"
        probe(f"{a}{b}")
    """
    assert sorted(sent_texts(code)) == ["AB", "ab"]


def test_conditional_fragments():
    code = """
    def f(flag):
        text = "a"
        if flag:
            text += "b"
        probe(text + "c")
    """
    assert sorted(sent_texts(code)) == ["abc", "ac"]
