from random import Random

import pytest
from fact_shapes import shape
from source_fuzzing import SAMPLES, fault, mutated
from template_oracle import engine_tree

from pagelint.source import facts as f
from pagelint.source.limits import MAX_NESTING, TOO_DEEP, TOO_LONG
from pagelint.source.templates import parse_template

LANGUAGES = ("django", "jinja")


@pytest.fixture
def owned_process(monkeypatch):
    """Only there is the recursion limit raised to what the deepest valid template needs."""
    monkeypatch.setattr("pagelint.source.limits._is_owned", True)


@pytest.mark.parametrize("language", LANGUAGES)
def test_samples_agree_with_the_engine(language):
    assert [text for text in SAMPLES[language] if not engine_tree(text, language)] == []
    random = Random(0)
    texts = SAMPLES[language] + [mutated(random, language) for _ in range(400)]
    assert [text for text in texts if fault(text, language)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ a.0.b|c:d.e|f }}", "Filter(Filter(Subscript(a 0).b c [d.e] []) f [] [])"),
        ("{{ -1.5 }}{{ _('a\\'') }}{{ None }}", '-1.5; "a\'"; None'),
        (
            "{% for a,b in c reversed %}{{ d }}{% empty %}{{ e }}{% endfor %}",
            "For(Display(tuple [a b]) c [d] [e])",
        ),
        (
            "{% if a or b and not c == 1 %}{{ d }}"
            "{% elif e not in f %}{% else %}{{ g }}{% endif %}",
            "If([Branch(Boolean(or [a Boolean(and [b Unary(not Compare([==] [c 1]))])]) [d])"
            " Branch(Compare([not in] [e f]) [])] [g])",
        ),
        ("{% with a.b as c and d as e %}{{ c }}{% endwith %}", "Scope([c=a.b e=d] [c])"),
        ('{% include "a b" with c=d only %}', "Include('a b' [c=d] True)"),
        ("{% extends a %}{% block b %}{{ c }}{% endblock b %}", "Extends(a); Block(b [c] block)"),
        (
            "{% blocktrans with a=b count n=c.count %}"
            "{{ a }}{% plural %}{{ c.d }}{% endblocktrans %}",
            "Scope([a=b n=c.count] [a])",
        ),
        ("{% comment %}{{ a }}{% endcomment %}{# {{ b }} #}{{ c\n}}{{ d }}", "d"),
        ("{% verbatim x %}{% endverbatim %}{{ a }}{% endverbatim x %}{{ b }}", "b"),
        ("{% t a.b * c=1 as d %}", "Tag(t [a.b] [c=1] d)"),
        ("{% endless a %}{% t %}{{ b }}{% endt %}", "Tag(endless [a] [] -); Tag(t [] [] -); b"),
        (
            "{% for a in b %}{% t %}{% empty %}{{ c }}{% endt %}{% endfor %}",
            "For(a b [Tag(t [] [] -) c] [])",
        ),
        ("{% t %}{{ a + b }}{% endt %}", "Tag(t [] [] -)"),
    ],
)
def test_django(text, expected):
    assert shape(parse_template(text, "django")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ a.b(c, d=1)|e(f) }}", "Filter(Call(a.b [c] [d=1]) e [f] [])"),
        ("{{ a + b * c ~ d }}", "Binary(+ [a Binary(~ [Binary(* [b c]) d])])"),
        ("{{ not a is not b 1 }}", "Unary(not Unary(not Filter(a b [1] [])))"),
        ("{{ a if b else c if d }}", "Conditional(b a Conditional(d c Other([])))"),
        (
            "{{ a[:-1].0 }}{{ (a) }}{{ (a,) }}",
            "Subscript(Subscript(a Slice(- -1 -)) 0); a; Display(tuple [a])",
        ),
        (
            "{%- for a in b if c recursive -%}{{ d }}{% else %}{{ e }}{% endfor %}",
            "For(a b [If([Branch(c [d])] [])] [e])",
        ),
        ("{% set a.b = c %}", "Assign([a.b] c -)"),
        ("{% set a %}{{ b }}{% endset %}", "b; Assign([a] Other([]) -)"),
        ("{% with a = b %}{% do c %}{% endwith %}", "Scope([a=b] [c])"),
        (
            "{% include a %}{% include a without context %}",
            "Include(a [] False); Include(a [] True)",
        ),
        (
            "{% import a as b %}{% from a import b as c with context %}",
            "MacroImport(a - b False); MacroImport(a b c True)",
        ),
        (
            "{% macro m(a=1) %}{{ a }}{% endmacro %}",
            "Function(m [Parameter(a plain 1 -)] [] - False [a])",
        ),
        ("{% call(a) m() %}{{ a }}{% endcall %}", "Call(m [] []); Scope([a=Other([])] [a])"),
        ("{% trans n=a.b %}{{ n }}{% pluralize %}{% endtrans %}", "Scope([n=a.b] [n])"),
        ("{% raw %}{{ a }}{% endraw %}{# {{ b }}\n#}{{ c\n}}", "c"),
        ("{% cache 60, a.b %}{{ c }}{% endcache %}", "Tag(cache [60 a.b] [] -); c"),
        ("{{ a }}{#", "a"),
        (
            "{% from a.b import c, d %}",
            "MacroImport(a.b c c False); MacroImport(Other([]) d d False)",
        ),
        ("{% assets a=b %}{% endassets %}", "Tag(assets [] [] -)"),
    ],
)
def test_jinja(text, expected):
    assert shape(parse_template(text, "jinja")) == expected


@pytest.mark.parametrize("language", LANGUAGES)
def test_spans(language):
    text = "é\n{% for a in b.c %}\n  {{  a.d|length }}{% endfor %}!"
    (loop,) = parse_template(text, language).body
    spans = [text[n.start : n.end] for n in (loop, loop.iterable, loop.body[0], loop.body[0].value)]
    assert spans == [text[2:-1], "b.c", "a.d|length", "a.d"]


@pytest.mark.parametrize(
    ("languages", "text", "column", "reason"),
    [
        (LANGUAGES, " {% for a in b %}", 2, "'for' is never closed"),
        (LANGUAGES, "{% block a %}{% if b %}{% endblock %}", 14, "'if' is never closed"),
        (LANGUAGES, "  {% endwith %}", 3, "'endwith' has no 'with'"),
        (LANGUAGES, "{% if a %}{% else %}{% elif b %}{% endif %}", 21, "'elif' is out of place"),
        (["django"], "{{ a.b() }}", 7, "'a.b()' is no expression"),
        (["django"], "{% if a and %}{% endif %}", 12, "the condition lacks an operand"),
        (["django"], "{% comment %}", 1, "'comment' is never closed"),
        (["jinja"], "{{ a|b:c }}", 7, "expected the end of the tag, found ':'"),
        (["jinja"], "{{ f(a }}", 8, "unexpected '}'"),
        (["jinja"], " {{ a", 2, "'{{' is never closed"),
        (["jinja"], "{# a", 1, "the comment is never closed"),
        (["jinja"], "{% macro m() %}", 1, "'macro' is never closed"),
    ],
)
def test_what_the_engine_refuses_is_unreadable(languages, text, column, reason):
    for language in languages:
        assert engine_tree(text, language) is None
        expected = "template syntax error: " + reason, 2, column
        result = parse_template("\n" + text, language)
        assert (result.reason, result.row, result.column) == expected


@pytest.mark.parametrize("language", LANGUAGES)
def test_limits(language, owned_process):
    def nested(depth):
        return parse_template("{% if a %}" * depth + "{% endif %}" * depth, language)

    assert isinstance(nested(MAX_NESTING), f.Module)
    assert nested(MAX_NESTING + 1).reason == TOO_DEEP
    for start, link, end in [("a", ".b", ""), ("a", "|b", ""), ("", "not ", "a")]:
        short, long = (f"{{% if {start}{link * n}{end} %}}{{% endif %}}" for n in (900, 1100))
        assert isinstance(parse_template(short, language), f.Module)
        assert parse_template(long, language).reason == TOO_LONG


def test_jinja_brackets(owned_process):
    def nested(depth):
        return parse_template("{{ " + "f(" * depth + ")" * depth + " }}", "jinja")

    assert isinstance(nested(MAX_NESTING), f.Module)
    assert nested(5000).reason == TOO_DEEP
