"""PGL402."""

from index_models import COVERING, DJANGO, index, mark
from marks import assert_marks

INCLUDE_COLUMNS = [
    ("", "filter(code=x).first()", True),
    ("", "filter(code__in=x).count()", True),
    ("", "get(code=x)", True),
    ("", "filter(code=x)", True),
    ("", "order_by('code')[:10]", True),
    ("", "filter(made=x).order_by('code')", True),
    ("", "filter(made__gt=x, code=x).first()", False),
    ("", "filter(shop=x, code=x).first()", False),
    ("", "filter(shop__name=x, code=x).first()", False),
    ("", "filter(code=x).order_by('made')[:10]", False),
    ("", "filter(code__contains=x).first()", False),
    ("", "filter(pinned=True).count()", False),
    ("", "filter(price=x).first()", False),
    ("", "filter(made=x).order_by('code').count()", False),
    (index("code"), "filter(code=x).first()", False),
    (index("made", "code"), "filter(made=x).order_by('code')[:10]", False),
]


def check_include_columns(other, query, expected):
    code = f"""
def find(x):
    return Sale.objects.{query}{mark("PGL402", expected)}
"""
    assert_marks(DJANGO.format(indexes=f"{COVERING}, {other}") + code, "PGL402")


def test_include_columns():
    for case in INCLUDE_COLUMNS:
        check_include_columns(*case)


def test_a_caller_may_add_the_key():
    code = """
def with_code(code):
    return Sale.objects.filter(code=code){}

def find(code, value):
    return with_code(code).filter({}=value).first()
"""
    for column, expected in (("made", False), ("price", True)):
        text = code.format(mark("PGL402", expected), column)
        assert_marks(DJANGO.format(indexes=COVERING) + text, "PGL402")
