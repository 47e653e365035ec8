import dataclasses
import inspect
import re
import subprocess
import sys
import warnings
from random import Random

import libcst
import pytest
from fact_shapes import shape
from python_oracle import cpython_tree
from source_fuzzing import fault, mutated
from source_samples import NEW_PYTHON, PYTHON

from pagelint.source import facts as f
from pagelint.source import native, python_expressions, python_statements
from pagelint.source.limits import MAX_CHAIN, MAX_NESTING, TOO_DEEP, TOO_LONG
from pagelint.source.packing import pack, unpack
from pagelint.source.python import parse_python
from pagelint.source.walk import children, walk


@pytest.mark.parametrize("text", PYTHON + NEW_PYTHON)
def test_spans_and_values_are_cpythons(text):
    assert text in NEW_PYTHON or cpython_tree(text)
    with warnings.catch_warnings(action="error"):
        assert isinstance(parse_python(text), f.Module)
    assert fault(text, "python") is None


def test_mutated_samples():
    random = Random(0)
    texts = [mutated(random, "python") for _ in range(400)]
    assert [text for text in texts if fault(text, "python")] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'Doc.'\npass\nglobal a", ""),
        ("f('a' \"b\", -1, -2.5, None)", "Call(f ['ab' -1 -2.5 None] [])"),
        ("b'a', 1e999, -0x10000000000000000", "Display(tuple [Other([]) Other([]) Other([])])"),
        ("9" * 5000, "Other([])"),
        ("'a' f'{{{b!r:>3}\\n'", "Interpolation(['a' '{' b '\\n'])"),
        ("f'{a:{b}}'", "Interpolation([Other([a b])])"),
        ("a + b + (c + d) - e", "Binary(- [Binary(+ [a b Binary(+ [c d])]) e])"),
        ("a or b or not c", "Boolean(or [a b Unary(not c)])"),
        ("a not in b is not c", "Compare([not in is not] [a b c])"),
        ("a[1:]", "Subscript(a Slice(1 - -))"),
        ("f(*a, b=1, **c)", "Call(f [Starred(a)] [b=1 None=c])"),
        ("{**a, b: c}", "Dictionary([- b] [a c])"),
        ("{a: b for c in d if e}", "Comprehension(dict a b [Clause(c d [e])])"),
        ("a //= 2", "AugAssign(a // 2)"),
        ("assert a, b", "If([Branch(Unary(not a) [Exit(raise b)])] [])"),
        ("if a: b\nelif c: d\nelse: e", "If([Branch(a [b]) Branch(c [d])] [e])"),
        ("with a as b, c: d", "With([a c] [b -] [d])"),
        ("try: a\nexcept E as e: b", "Try([a] [[Assign([e] Other([E]) -) b]] [] [])"),
        (
            "match a:\n case [b, _] if c: d\n case _: e",
            "a; If([Branch(Other([c]) [Assign([b] Other([]) -) d]) Branch(Other([]) [e])] [])",
        ),
        ("import a.b, a.b as c", "Import(a a - 0); Import(c a.b - 0)"),
        ("from ..a import b as c\nfrom . import *", "Import(c a b 2); Import(*  * 1)"),
        ("lambda a: b", "Function(<lambda> [Parameter(a plain - -)] [] - False [Exit(return b)])"),
        (
            "@d\nasync def f(*a, b: t = 1) -> r: c",
            "Function(f [Parameter(a * - -) Parameter(b keyword 1 t)] [d] r True [c])",
        ),
        ("class A(B, m=M): c", "Class(A [B] [m=M] [] [c])"),
    ],
    ids=lambda value: value[:30],
)
def test_lowering(text, expected):
    assert shape(unpack(pack(parse_python(text)))) == expected


def test_spans_that_differ_from_cpythons():
    text = "@d\nasync  def f(a): pass\nclass C: pass\ng(x for x in y)\n((x for x in y))"
    function, cls, call, generator = parse_python(text).body
    spans = [text[node.start : node.end] for node in (function, cls, call.args[0], generator)]
    assert spans == ["async  def f", "class C", "x for x in y", "(x for x in y)"]


def test_walk_enters_bodies_only_when_asked():
    body = parse_python("def f(a=b):\n c\ntry: d\nexcept: e(g)").body

    def names(nodes):
        return [node.id for node in nodes if isinstance(node, f.Name)]

    assert names(walk(body)) == ["b", "d", "e", "g"]
    assert names(walk(body, bodies=True)) == ["b", "c", "d", "e", "g"]
    assert names(children(body[1])) == ["d"]


@pytest.mark.parametrize(
    ("text", "row", "column", "reason"),
    [
        ('x = 1\né = "é" 2\n', 2, 9, "syntax error: Simple statements must be separated"),
        ("x = 1\nf(a,\ny = 2\n", 2, 2, "syntax error: '(' was never closed"),
        ("x = \x1b\n", 1, 5, "syntax error: Got unexpected token '\\x1b'"),
        ("x = 1\n(a): b\n", 2, 1, "syntax that LibCST does not support: "),
        ("x = [1)\n", 1, 7, "syntax error: unmatched ')'"),
        ("x = 1\ny = r'a\nz = 'b'\n", 2, 5, "syntax error: the string is never closed"),
        ("if a\n  b\n", 1, 5, "syntax error: Expected `:`, found newline"),
    ],
)
def test_syntax_errors_have_their_place(text, row, column, reason):
    result = parse_python(text)
    assert (result.row, result.column) == (row, column)
    assert result.reason.startswith(reason)
    assert "byte range" not in result.reason


CHAINS = {
    "sum": lambda n: "a" + " + a" * n,
    "mixed sum": lambda n: "a" + " + a - a" * (n // 2),
    "methods": lambda n: "a" + ".b()" * (n // 2),
    "elif": lambda n: "if a: b\n" + "elif a:\n if c: d\n" * n,
    "strings": lambda n: "(" + "'a'\n" * n + ")",
    "not": lambda n: "not " * n + "a",
    "power": lambda n: "a" + " ** a" * n,
    "conditional": lambda n: "a if b else " * (n // 2) + "c",
    "keywords on numbers": lambda n: "1if 0x1 else 1.e3or " * (n // 3) + "c",
    "lambda": lambda n: "lambda a, b: " * n + "c",
    "clauses": lambda n: "[a " + "for a, b in c " * (n // 2) + "]",
    "in a field": lambda n: "f'{a" + "+a" * n + "}'",
    "across brackets": lambda n: "(" * 10 + "a" + ("+a" * (n // 10) + ")") * 10,
}
NESTS = {
    "lists": lambda n: "[" * n + "]" * n,
    "calls": lambda n: "f(a=" * n + "1" + ")" * n,
    "f-strings": lambda n: 'f"{' * n + "a" + '}"' * n,
    "blocks": lambda n: "".join(" " * i + "def f():\n" for i in range(n))[:-1] + " a",
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains(name):
    module = unpack(pack(parse_python(CHAINS[name](MAX_CHAIN - 20))))
    assert isinstance(module, f.Module)
    assert parse_python(CHAINS[name](MAX_CHAIN + 20)).reason == TOO_LONG
    assert parse_python(CHAINS[name](20_000)).reason == TOO_LONG


@pytest.mark.parametrize("name", NESTS)
def test_nesting(name):
    assert isinstance(unpack(pack(parse_python(NESTS[name](MAX_NESTING)))), f.Module)
    assert parse_python(NESTS[name](MAX_NESTING + 1)).reason == TOO_DEEP
    assert parse_python(NESTS[name](2000)).reason == TOO_DEEP


@pytest.mark.parametrize(
    "text",
    [
        "x = [" + "a.b + 1, " * 2000 + "]",
        "x = {" + "'a': lambda b, c: [d for d, e in c], " * 1100 + "}",
        "a.b()\n" * 2000,
        "if a: b\nelif c: d\nelse: e\n" * 1100,
        "# " + "(+" * 2000 + "\nx = '" + "[." * 2000 + "', f'" + "{{" * 2000 + "'",
    ],
    ids=["list", "dictionary", "statements", "ifs", "comments and strings"],
)
def test_long_but_flat_code_is_read(text):
    assert isinstance(parse_python(text), f.Module)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("(')', " * 101 + ")" * 101, TOO_DEEP),
        ("(# )\n" * 101 + ")" * 101, TOO_DEEP),
        ("f'{" + "(" * 101 + "a" + ")" * 101 + "}'", TOO_DEEP),
        ("-" * (MAX_CHAIN + 1) + "a", TOO_LONG),
        ("a(b]", "syntax error: unmatched ']'"),
        ("a(b]\nc = 'd", "syntax error: unmatched ']'"),
    ],
    ids=["strings", "comments", "field", "signs", "other bracket", "first fault"],
)
def test_a_short_statement_after_the_first_hides_no_fault(line, reason):
    assert parse_python(f"first = 1\n{line}\nlast = 2\n").reason == reason


def test_a_keyword_is_no_string_prefix():
    assert parse_python("(" + 'yield"a",' * 2000 + ")").reason == TOO_LONG


def test_nested_bodies_are_stored_in_linear_space():
    assert len(pack(parse_python("lambda: " * 20 + "'a'"))) < 20 * 200


def test_libcst_still_validates_for_others():
    parse_python("a b")
    with pytest.raises(libcst.CSTValidationError):
        libcst.Name("not a name")


def test_parsing_needs_no_more_of_libcst_than_its_parser_and_leaves_it_usable():
    program = (
        "import sys; from pagelint.source.limits import own_process; own_process()\n"
        "from pagelint.source.python import parse_python\n"
        "print(parse_python('a').body[0].id, parse_python('\\n  a b').row)\n"
        "print('libcst' in sys.modules)\n"
        "import libcst; print(libcst.parse_module('f(b)').code, parse_python('c').body[0].id)"
    )
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said.split() == ["a", "2", "False", "f(b)", "c"]


def test_every_optional_field_that_is_lowered_has_a_default():
    code = inspect.getsource(python_expressions) + inspect.getsource(python_statements)
    optional = {
        field.name
        for kind in vars(libcst).values()
        if dataclasses.is_dataclass(kind)
        for field in dataclasses.fields(kind)
        if re.search("Optional|None|Sentinel", str(field.type))
    }
    assert {name for name in optional if re.search(rf"\.{name}\b", code)} == set(native.OPTIONAL)
