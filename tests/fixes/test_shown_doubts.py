"""No code is shown that would fail on another branch, or hide a check."""

import pytest
from count_projects import project
from marks import lint


def has_code(code, rule):
    (finding,) = lint(project("django", code), rule)
    return bool(finding.fix and (finding.fix.code or finding.fix.edits))


@pytest.mark.parametrize(("margin", "is_shown"), [("", False), ("    ", True)])
def test_a_flag_is_set_on_every_way_to_its_use(margin, is_shown):
    code = f"""
    from django.http import JsonResponse

    def run(request):
        total = 0
        if request.GET.get("all"):
            total = Topic.objects.count()
        {margin}return JsonResponse({{"total": total}})
    """
    assert has_code(code, "PGL104") == is_shown


@pytest.mark.parametrize(
    ("size", "check", "is_shown"),
    [
        ("request.GET.get('size', None)", "pass", False),
        ("request.GET.get('size', 20)", "pass", True),
        ("int(request.GET.get('size', 20))", "if size > request.most: print('too many')", False),
        ("int(request.GET.get('size', 20))", "if size < 1: print('too few')", True),
    ],
)
def test_a_cap_needs_a_number_and_hides_no_check(size, check, is_shown):
    code = f"size = {size}\n{check}\nreturn list(Topic.objects.all()[:size])"
    assert has_code(code, "PGL205") == is_shown


@pytest.mark.parametrize(
    ("test", "amount", "is_shown"),
    [
        ("request", "topic.forum_id", False),
        ("not topic.closed", "1", False),
        ("request", "1", True),
    ],
)
def test_a_sum_that_rests_on_the_row_as_it_was_read(test, amount, is_shown):
    code = f"""
    topic = Topic.objects.get(pk=1)
    step = {amount}
    if {test}:
        topic.views += step
        topic.closed = True
        topic.save()
    """
    assert has_code(code, "PGL302") == is_shown


@pytest.mark.parametrize(("app", "table"), [("shop", "shop_item"), ("shop/stock", "stock_item")])
def test_a_table_is_named_after_the_app_that_has_the_migrations(app, table):
    models = """
    from django.db import models

    class Item(models.Model):
        sale_count = models.IntegerField(null=True)

    def sell(pk):
        Item.objects.filter(pk=pk).update(sale_count=models.F("sale_count") + 1)
    """
    empty = ("shop", "shop/stock", f"{app}/migrations")
    files = {f"{folder}/__init__.py": "" for folder in empty} | {"shop/stock/models.py": models}
    (finding,) = lint(files, "PGL303")
    assert f"UPDATE {table} " in finding.fix.code
