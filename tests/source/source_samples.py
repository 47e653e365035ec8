"""Valid but awkward sources, for the tests and as the fuzzer's seeds."""

PYTHON = [
    "for i in n:  # i in (\n    f = i if f else e\nelse:\n s = not t or o and a\n",
    "x = (  # x, y )\n    (a).b # b\n    .b((c), *(d), e=(e), **(f))  # '\n)[(1):(2):(3), ::, :]\n",
    "é = 'é#'; ü = \"# ü\" 'x'; print(é, ü)  # é\n",
    "a, = b, *c = (d), (e),\n(f, g), [h, *i] = (), ((j,))\nk[1,], k[*a], k[(1, 2)] = l\n",
    "f(x for x in y)\nf((x) for x in (y))\nf((x for x in y), 1)\n((x for x in y))\n",
    "x = a - -1 - - b + (c + d) + e ** -f ** g * h // i @ j << k | ~l\nx -= -1\nx **= 2\n",
    "x = 1if a else 0x_fF or 1_0.e-3 .real, 1j, ..., 1e999, 99999999999999999999999, -0.5\n",
    "a < b <= c != d not  in e is not f in g is (not h) == i\n",
    "x = f'{a!r:>{w}} {{b}} #{c[\"k\"]:%H:%M} {d = } \\n' 'e' rf'\\{g}' f'''\n{h}\"'''\n",
    "x = b'a' B\"b\", r'\\'', '\\N{EM DASH}'[0] if 0 else 1\n",
    "x = '\\d\\x41\\101\\777\\u00e9\\\n\\€', f'\\N{EM DASH}{y}', u'''a''b''', \"\", ''\n",
    "@a.b(c)\n@d\nasync def f(a, /, b: int = (1), *c: d, e, f=2, **g) -> -h:\n"
    "    'Doc.'\n    async with a as b, (c) as (d, e): await f\n"
    "    async for a in b: yield\n    return [a async for a in b if c if d for e in f]\n",
    "def f(*, a):\n    global g, l\n    x = yield from (y)\n    def g(): nonlocal x; (x)\n    z\n",
    "class A(B, *c, metaclass=M, **d): x: int; y: (T) = 1\nclass C(): (a)\nclass D: pass\n",
    "import a.b, c.d as s\nfrom . import (m as a,  # )\n  p)\nfrom ...a.b import *\n*a, b = c\n",
    "with (a as b, c as d): (e)\nwith (a, b): (c)\nwith (a): (b)\nwith (a).b as c: pass\n",
    "try: a\nexcept (A, B) as e: raise C from e\nexcept A : raise\nexcept: b\n"
    "else: c\nfinally: d\ntry: pass\nexcept* A: pass\n",
    "while (n := n - 1):\n    if a: break\n    elif b: continue\n"
    "    else:\n        if c: del a, b[0]\n"
    "else: assert (a), 'm'\n",
    "match a, b:\n    case [1, -2.0, *r] | (_, '#', *_) if r: (x)\n"
    "    case {'k': (), A.b: None, **r}: (y)\n    case A(b, c=[d]) as e: pass\n    case (_): [z]\n",
    "f = lambda a, b=lambda: 1, *c, **d: (a, b)\n"
    "x = {**a, b: c}, {a, *b}, {}, {a: b for a, b in c}\n",
    "x = 1 + \\\n    2\nif a:\n\tif b:\n\t\tc\n\x0c\n# end\nmatch = type = case = {s for s in t}",
]

# Newer than Python 3.11.
NEW_PYTHON = [
    "type A[T: int, *U, **V] = list[T]\ndef f[T: (a, b)](x: T): (y)\nclass C[T](B): (z)\n",
    'x = f"{a["k"]} {f"{b}"} {c # "}\n} {d:{e}}"; y = z\n',
    "def f[T = int](): pass\n",
    "x = t'{a} b' t'{c!r:{d}}'\ntry: pass\nexcept A, B: pass\n",
]

DJANGO = [
    '{% extends "base.html" %}{% load i18n %}{% block a %}{{ block.super }}{% endblock a %}',
    "{% for a, b in c.items reversed %}{{ a.0.b|default:d.e | length }}{% empty %}é{% endfor %}",
    "{% if not a.b and c or d not in e %}{% elif f|length >= 1.5 %}{% elif g is not None %}"
    "{% else %}{{ -1|add:'2' }}{% endif %}",
    '{% with a=b.c d="e f" %}{% with a.b as c and d as e %}'
    '{{ _("x y") }}{% endwith %}{% endwith %}',
    '{% include "a.html" with b=c.d|first only %}{% include name %}',
    "{% load i18n %}{% blocktranslate with a=b.c count n=d.count trimmed asvar e %}{{ a }}"
    "{% plural %}{{ n }}{% endblocktranslate %}{% trans 'a' as b %}",
    "{% comment 'x' %}{% if %}{{ a b }}{% endcomment %}{# {% for %} #}{{ a\n}}{% b\n%}{{{ a }",
    "{% verbatim\tv %}a{% endverbatim %}",
    "{% verbatim v %}{% endverbatim %}{{ a b }}{% endverbatim v %}{{ c }}",
    "{% if a %}{% ifchanged b %}{{ c }}{% else %}{{ d }}{% endifchanged %}{% else %}{% endif %}",
    "{% url 'a:b' c.pk d=e|safe as f %}{% cycle 'a' b as c silent %}{% regroup a by b as c %}"
    "{% filter lower|cut:' ' %}{% spaceless %}{% endspaceless %}{% endfilter %}",
]

JINJA = [
    "{% extends 'a' if b else c %}{% block a scoped %}{{ super() }}{% endblock a %}",
    "{%- for a, (b, c) in d.e()|sort(f=1), g if a.h recursive -%}{{- loop(a.i) -}}{% continue %}"
    "{%+ else +%}é{% endfor %}",
    "{% if a is not divisibleby 3 and not b: %}{% elif c not in [1, 2.5e3,] or d is e(f) %}"
    "{% else: %}{% endif %}",
    "{% set a, b = c, d %}{% set n.x = {'a': {'b': 1}} %}{% set e | trim %}{{ f }}{% endset %}",
    "{% with a = b.c, (d, e) = f %}{{ a.0.1[1:2][::3][b, c] }}{% endwith %}{% with %}{% endwith %}",
    "{% include ['a', b] ignore missing without context %}{% import 'a' as b with context %}"
    "{% from c import d as e, f with context %}",
    "{% macro m(a, b=c.d) %}{{ caller(a) }}{% endmacro %}{% call(x) m(1, *a, b=2, **c) %}{{ x.y }}"
    "{% endcall %}",
    "{% filter upper|replace(a, b) %}{{ c }}{% endfilter %}{% do a.b(c) %}{% print a, b %}"
    "{% autoescape true %}{{ d }}{% endautoescape %}",
    "{% raw -%}{{ a b }}{% if %}{%- endraw %}{# {{\n #}{{ '}}' \"%}\\n\" ~ a\n}}",
    "{% trans trimmed n=a|length, b %}{{ b }}{% pluralize n %}{{ n }}{% endtrans %}",
    "{{ -a ** 2 + (b - 1) * c // 0x1f % d if e < f <= g else (h,) if i }}{{ (), -1|abs, none }}",
]
