"""Each kind of shown code demands its conditions. A case that lacks one has a twin with code."""

import pytest
import test_counter_fixes as counted
from count_projects import project
from live import run_once
from marks import lint
from pasting import paste, pasted


def has_code(code, rule, more=None, orm="django"):
    (finding,) = lint(project(orm, code, more), rule)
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
        ("int(request.GET.get('size', 20))", "if size == -1: return everything()", False),
        ("int(request.GET.get('size', 0))", "print(size or None)", False),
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


def test_a_test_of_the_number_goes_under_the_lock():
    code = """
    Topic.objects.filter(pk=1).update(views=1)
    topic = Topic.objects.get(pk=1)
    Topic.objects.filter(pk=1).update(views=0)
    if topic.views > 0:
        topic.views -= 1
        topic.save()
    return topic.views
    """
    files = pasted(project("django", code), "PGL302")
    assert run_once("django", files, "app.code.run").result == 0


def test_a_lazy_object_can_be_locked():
    code = """
    from django.utils.functional import SimpleLazyObject

    def bump(topic: Topic):
        topic.views += 5
        topic.save()
        return topic.views

    def run():
        return bump(SimpleLazyObject(Topic.objects.first))
    """
    files = project("django", code)
    before, after = (
        run_once("django", one, "app.code.run").result for one in (files, pasted(files, "PGL302"))
    )
    assert before == after


LOCKED = """
topic = Topic.objects.filter(pk=1).first()
if request.first:
    return None
if topic.views > 0:
    topic.views -= 1
    topic.closed = True
    topic.save()
return topic
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("topic.views > 0", "topic and topic.views > 0"),
        ("request.first", "topic.closed"),
        ("pk=1", "closed=False"),
        ("    topic.save()", "    topic.save()\nelse:\n    log(topic)\n    raise KeyError"),
        ("    topic.closed", "    try: log()\n    except KeyError: pass\n    topic.closed"),
    ],
)
def test_no_lock_is_shown_where_it_would_change_more(old, new):
    assert has_code(LOCKED, "PGL302")
    assert not has_code(LOCKED.replace(old, new), "PGL302")


@pytest.mark.parametrize(("save", "is_shown"), [("topic.save()", True), ("pass", False)])
def test_a_callers_unsaved_number_is_not_read_over(save, is_shown):
    code = f"""
    def bump(topic):
        topic.views += 1
        topic.save()

    def run():
        topic = Topic.objects.get(pk=1)
        topic.views += 2
        {save}
        bump(topic)
    """
    first, *_ = lint(project("django", code), "PGL302")
    assert "topic.views += 1" in first.fix.code if is_shown else first.fix is None


@pytest.mark.parametrize(
    ("use", "is_shown"),
    [
        ("return JsonResponse({'n': total})", True),
        ("data = {}; data.update({'n': total}); return JsonResponse(data)", True),
        ("data = {'n': total}; return JsonResponse(make(**data))", False),
        ("return JsonResponse(Totals({'n': total}).data)", False),
        ("return JsonResponse([total], safe=False)", False),
        ("return render(request, 'a.html', {'shown': total})", True),
        ("return render(request, 'a.html', {'divisor': total})", False),
    ],
)
def test_a_capped_total_only_goes_where_its_flag_does(use, is_shown):
    code = f"""
    from django.http import JsonResponse
    from django.shortcuts import render

    def run(request):
        total = Topic.objects.count()
        {use}
    """
    page = "{{ shown }} - {% widthratio 3 divisor 100 %}"
    assert has_code(code, "PGL104", {"app/templates/a.html": page}) == is_shown


def test_a_flag_is_stored_beside_its_total():
    code = """
    from django.http import JsonResponse

    def run(request=None):
        data = {}
        data["n"] = Topic.objects.count()
        return JsonResponse(data)
    """
    response = run_once("django", pasted(project("django", code), "PGL104"), "app.code.run").result
    assert response.content == b'{"n": 8, "n_is_capped": false}'


@pytest.mark.parametrize(
    ("default", "more", "link", "most"),
    [
        ("20", "pass", "", 100),
        ("20", "pass", "?size=250", 250),
        ("20", "pass", "?q=a&size=99999", None),
        ("request.user.page_size", "pass", "", None),
        ("20", "start = int(request.GET.get('size', 20)) * 2", "", None),
    ],
)
def test_a_cap_cuts_no_size_that_the_project_uses(default, more, link, most):
    code = f"size = int(request.GET.get('size', {default}))\n{more}\n"
    code += "return list(Topic.objects.all()[:size])"
    (finding,) = lint(project("django", code, {"app/templates/a.html": link}), "PGL205")
    assert finding.fix.code.endswith(f", {most})\n") if most else finding.fix is None


@pytest.mark.parametrize(
    ("end", "is_shown"), [("int(request.n)", True), ("request.n or None", False)]
)
def test_a_bound_that_may_be_none_is_not_moved(end, is_shown):
    assert has_code(f"return list(Topic.objects.all())[: {end}]", "PGL204") == is_shown


@pytest.mark.parametrize(
    ("option", "other", "is_shown"),
    [("", "sale_count=0", True), ("", "sale_count=given", False), (", blank=True", "", False)],
)
def test_a_column_that_may_be_given_none_stays_nullable(option, other, is_shown):
    models = f"""
    from django.db import models

    class Item(models.Model):
        sale_count = models.IntegerField(null=True{option})

    def sell(pk, given):
        Item.objects.create({other})
        Item.objects.filter(pk=pk).update(sale_count=models.F("sale_count") + 1)
    """
    (finding,) = lint({"shop/models.py": models}, "PGL303")
    assert bool(finding.fix) == is_shown


def test_a_count_that_is_the_same_for_each_row_moves_above_the_loop():
    files = project("django", "return [Topic.objects.count() for _ in Forum.objects.all()]")
    (finding,) = lint(files, "PGL101")
    before, after = (
        run_once("django", one, "app.code.run") for one in (files, paste(files, finding.fix.code))
    )
    assert (after.result, len(after.sql)) == (before.result, 2)


def test_one_recount_follows_the_writes_of_all_branches_and_turns():
    lines = (
        "for key in (1, 2):",
        "    if key:",
        "        Post.objects.filter(pk__gt=key).update(topic_id=3)",
        "    else:",
        "        Post.objects.update(approved=False)",
    )
    files = pasted(counted.project("django", *lines), "PGL301")
    assert "\n    models.Topic.objects.update(" in files["app/code.py"]
    assert counted.is_right(counted.numbers_after("django", files))
    (finding,) = lint(counted.project("django", *lines, "    return key"), "PGL301")
    assert finding.fix is None


@pytest.mark.parametrize(
    ("page", "is_shown"),
    [
        ("{% if total %}{{ total|intcomma }}{% endif %}", True),
        ("{{ total }} {% url 'a' total.pk total=1 %}", True),
        ("<script>draw({{ total }})</script>", False),
        ('<div data-total="{{ total }}">', False),
        ("{% pager total %}", False),
    ],
)
def test_a_capped_total_is_handed_to_no_script_or_tag(page, is_shown):
    code = """
    from django.shortcuts import render

    def run(request):
        return render(request, "a.html", {"total": Topic.objects.count()})
    """
    assert has_code(code, "PGL104", {"app/templates/a.html": page}) == is_shown


@pytest.mark.parametrize(("most", "is_shown"), [("int(request.most)", True), ("request.x", False)])
def test_a_count_stops_only_at_a_whole_number(most, is_shown):
    code = f"""
    from django.http import JsonResponse

    def run(request):
        most = {most}
        total = Topic.objects.count()
        return JsonResponse({{"full": most and total >= most}})
    """
    assert has_code(code, "PGL104") == is_shown


def test_a_size_is_capped_wherever_it_is_used():
    code = """
    size = request.GET.get("size", 20)
    if request.GET.get("open"):
        return list(Topic.objects.open()[: int(size)])
    return list(Topic.objects.all()[: int(size)])
    """
    assert pasted(project("django", code), "PGL205")["app/code.py"].count("min(") == 2
    assert not has_code(code.replace("int(size)", "size"), "PGL205")


@pytest.mark.parametrize(
    "menu",
    [
        "{% with name='size' %}{% url_with size_name 250 %}{% endwith %}",
        "{% url 'list' size=250 %}",
        '<select class="w-900" name="size"><option>20<option value="250">many</select>',
    ],
)
def test_a_cap_cuts_no_size_that_a_template_offers(menu):
    code = "return list(Topic.objects.all()[: int(request.GET.get('size', 20))])"
    (finding,) = lint(project("django", code, {"app/templates/a.html": menu}), "PGL205")
    assert ", 250)" in finding.fix.code


@pytest.mark.parametrize(("default", "is_shown"), [("20", True), ("None", False)])
def test_a_declared_size_must_have_a_number_for_a_default(default, is_shown):
    code = f"""
    from fastapi import FastAPI

    app = FastAPI()

    @app.get("/")
    def run(session, size: int | None = {default}):
        return session.query(Topic).limit(size).all()
    """
    assert has_code(code, "PGL205", orm="sqlalchemy") == is_shown


@pytest.mark.parametrize(("amount", "is_shown"), [("topic.forum_id", False), ("2", True)])
def test_an_amount_from_the_row_is_seen_whatever_a_caller_names_it(amount, is_shown):
    code = f"""
    def bump(key):
        topic, _ = Topic.objects.get_or_create(pk=key)
        step = {amount}
        topic.views += step
        topic.save()
        return topic

    def run():
        return bump(1)
    """
    assert has_code(code, "PGL302") == is_shown


def test_a_lock_is_in_a_transaction_on_the_routers_database():
    router = (
        "class Router:\n    def db_for_write(self, model, **hints):\n        return 'default'\n"
    )
    more = {"app/settings.py": f"{router}\nDATABASE_ROUTERS = ['app.settings.Router']\n"}
    code = "topic = Topic.objects.get(pk=1)\ntopic.views += 5\ntopic.save()\nreturn topic.views"
    files = pasted(project("django", code, more), "PGL302")
    assert "atomic(router.db_for_write(topic.__class__))" in files["app/code.py"]
    assert run_once("django", files, "app.code.run").result == 5
    assert not has_code(code.replace(".get(", ".using('other').get("), "PGL302")


ITEM = """
from django.db import models

class Item(models.Model):
    sale_count = models.IntegerField({options})
    {member}

def sell(item: Item):
    item.sale_count = models.F("sale_count") + 1
    item.save()
"""


@pytest.mark.parametrize(
    ("options", "member", "is_shown"),
    [
        ("null=True", "", True),
        ("null=True", "def is_new(self): return self.sale_count is None", False),
        ("null=True", "fresh = models.Q(sale_count__isnull=True)", False),
        ("validators=[at_least_one]", "", False),
        ("unique=True", "", False),
        ("", "class Meta: constraints = [models.CheckConstraint(Q(sale_count__gt=0))]", False),
    ],
)
def test_a_start_must_be_allowed_and_null_mean_nothing(options, member, is_shown):
    (finding,) = lint({"shop/models.py": ITEM.format(options=options, member=member)}, "PGL303")
    assert bool(finding.fix) == is_shown


@pytest.mark.parametrize(
    ("body", "is_shown"),
    [
        ("super().save()", True),
        ("self.changed = today(); super().save()", True),
        ("if self.frozen: raise KeyError\n        super().save()", False),
        ("if not self.frozen: super().save()", False),
        ("self.full_clean(); super().save()", False),
    ],
)
def test_an_update_goes_around_no_hook_that_may_refuse_the_save(body, is_shown):
    member = f"changed = models.DateField(auto_now=True)\n    def save(self):\n        {body}"
    member += "\n        tell()"
    (finding,) = lint({"shop/models.py": ITEM.format(options="", member=member)}, "PGL307")
    assert "`changed` will not be set" in finding.fix.code if is_shown else finding.fix is None


@pytest.mark.parametrize(("loop", "is_shown"), [("if True:", True), ("for _ in keys:", False)])
def test_the_whole_table_is_not_recounted_in_each_turn_of_a_caller(loop, is_shown):
    files = counted.project("django", "Post.objects.filter(pk__gt=1).update(topic_id=3)")
    files["app/code.py"] += f"\ndef caller(keys):\n    {loop}\n        act()\n"
    (finding,) = lint(files, "PGL301")
    assert bool(finding.fix) == is_shown


def test_a_backref_leads_to_the_class_that_declares_it():
    models = """
    from sqlalchemy import Column, ForeignKey, Integer, String
    from sqlalchemy.orm import declarative_base, relationship

    Base = declarative_base()

    class Shelf(Base):
        __tablename__ = "shelf"
        id = Column(Integer, primary_key=True)

    class Item(Base):
        __tablename__ = "item"
        id = Column(Integer, primary_key=True)
        kind = Column(String)
        shelf_id = Column(ForeignKey("shelf.id"))
        shelf = relationship(Shelf, backref="items")
        __mapper_args__ = {"polymorphic_on": kind, "polymorphic_identity": "item"}

    class Book(Item):
        __mapper_args__ = {"polymorphic_identity": "book"}

    def seed(session):
        session.add(Shelf(items=[Item(), Book(), Item()]))

    def run(session):
        return [len(shelf.items) for shelf in session.query(Shelf)]
    """
    files = pasted({"app/__init__.py": "", "app/models.py": models}, "PGL105")
    assert run_once("sqlalchemy", files, "app.models.run", seed="app.models.seed").result == [3]


@pytest.mark.parametrize(("other", "is_shown"), [("return None", True), ("page = given", False)])
def test_a_seek_takes_no_numbers_from_another_branchs_page(other, is_shown):
    code = f"""
    from flask import request

    def run(session, given):
        if given:
            {other}
        else:
            page = session.query(Topic).order_by(Topic.id).paginate(per_page=5)
        return {{
            "rows": [topic.id for topic in page.items],
            "next": page.next_num,
            "pages": page.pages,
        }}
    """
    assert has_code(code, "PGL201", orm="sqlalchemy") == is_shown


@pytest.mark.parametrize(("result", "is_shown"), [("{'rows': rows}", True), ("rows", False)])
def test_a_view_must_send_the_cursor(result, is_shown):
    code = f"""
    from fastapi import FastAPI

    app = FastAPI()

    @app.get("/")
    def run(session, skip: int = 0):
        rows = session.query(Topic).order_by(Topic.id).offset(skip).limit(5).all()
        return {result}
    """
    assert has_code(code, "PGL201", orm="sqlalchemy") == is_shown


@pytest.mark.parametrize(
    ("send", "is_shown"), [("JsonResponse(data)", True), ("render(request, 'a.html', data)", False)]
)
def test_a_template_is_not_left_with_links_to_page_numbers(send, is_shown):
    code = f"""
    from django.http import JsonResponse
    from django.shortcuts import render

    def run(request):
        start = int(request.GET.get("start", 0))
        rows = Topic.objects.order_by("id")[start : start + 5]
        data = {{"rows": [row.id for row in rows]}}
        return {send}
    """
    assert has_code(code, "PGL201") == is_shown


@pytest.mark.parametrize(
    ("line", "is_shown"),
    [
        ("topic.closed = True", True),
        ("topic.pk = None", False),
        ("for name in request.data: setattr(topic, name, 1)", False),
    ],
)
def test_no_number_is_read_over_for_a_copy_or_an_edit(line, is_shown):
    code = f"topic = Topic.objects.get(pk=1)\n{line}\ntopic.views += 1\ntopic.save()\nreturn topic"
    assert has_code(code, "PGL302") == is_shown


@pytest.mark.parametrize(
    ("number", "is_shown"),
    [("1", True), ("response.data['count']", False), ("self.paginator.page.number", False)],
)
def test_a_view_that_reads_the_pages_numbers_keeps_its_class(number, is_shown):
    code = f"""
    from rest_framework import generics, pagination

    class Topics(generics.ListAPIView):
        queryset = Topic.objects.order_by("id")
        pagination_class = pagination.LimitOffsetPagination

        def list(self, request):
            response = super().list(request)
            response["X-Number"] = {number}
            return response

    def run():
        pass
    """
    assert has_code(code, "PGL201") == is_shown


def test_each_query_of_a_nested_test_is_reported_once():
    code = "if (Topic.objects.open() or Topic.objects.filter(views=9)) and request:\n    return 1"
    assert [bool(one.fix) for one in lint(project("django", code), "PGL105")] == [True, True]


def test_a_count_drops_no_call_around_its_query():
    code = """
    def checked(rows):
        audit()
        return rows

    def run():
        return len(checked(Topic.objects.filter(views=0)))
    """
    (finding,) = lint(project("django", code), "PGL105")
    assert not finding.fix or "checked" in finding.fix.code
    assert has_code(code.replace("len(checked(", "len(list("), "PGL105")


@pytest.mark.parametrize("orm", ["peewee", "tortoise"])
def test_the_shown_sum_loses_no_change_just_before_its_save(orm):
    wait = "await " * (orm == "tortoise")
    lines = ["topic.views += 1", f"{wait}models.rival()", f"{wait}topic.save()", "print(topic)"]
    files = pasted(counted.project(orm, *lines), "PGL302")
    assert counted.numbers_after(orm, files)[0][2] == 11
    (finding,) = lint(counted.project(orm, lines[0], "print(topic)", lines[2]), "PGL302")
    assert finding.fix is None


@pytest.mark.parametrize(
    ("test", "is_shown"), [("Q(rank=1) | ~Q(name='a')", True), ("request.search()", False)]
)
def test_a_grouping_stays_where_a_filter_out_of_sight_may_join(test, is_shown):
    code = f"""
    from django.db.models import Count, Q

    def run(request):
        forums = Forum.objects.annotate(n=Count("topics")).filter({test})
        return list(forums[:2])
    """
    assert has_code(code, "PGL112") == is_shown


@pytest.mark.parametrize(("step", "is_shown"), [("filter_by(views=1)", True), ("limit(1)", False)])
def test_no_order_is_cleared_after_a_helpers_limit(step, is_shown):
    code = f"""
    class Search:
        def __init__(self):
            self.is_narrow = False

        def build(self, session):
            rows = session.query(Topic).order_by(Topic.views)
            if self.is_narrow:
                rows = rows.{step}
            return rows

    def run(session):
        search = Search()
        rows = search.build(session)
        return rows.count()
    """
    assert has_code(code, "PGL102", orm="sqlalchemy") == is_shown


@pytest.mark.parametrize(("version", "is_shown"), [("4.2", True), ("2.2", False)])
def test_a_filter_takes_exists_since_django_3(version, is_shown):
    code = """
    start = int(request.GET["start"])
    return list(Forum.objects.filter(topics__closed=True).order_by("id")[start : start + 5])
    """
    more = {"setup.py": f"requires = ['Django=={version}']"}
    assert has_code(code, "PGL207", more) == is_shown
