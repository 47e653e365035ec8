"""Signs of small stakes in a project with enough models to show them. Each has its twin."""

import pytest
from counter_projects import MODELS, check
from library_project import BULK, PAGE, SCHEMA, VIEW, only
from marks import lint

EACH = VIEW + "for shelf in Shelf.objects.all():\n        "
OWN = VIEW + "for shelf in User.objects.get(pk=pk).shelves.all():\n        print(shelf.size())\n"
PART = VIEW + "for book in Book.objects.filter(shelf=pk){}:\n        print(book.{}.count())\n"
STAFF = "@staff_member_required\n"
SIX = "".join(f"        print(shelf.books.filter(opened={n}).count())\n" for n in range(6))
ADMIN = "class Shelves(admin.{}):\n    model = Shelf\n    {} = ['size']\n"
COLUMN = "@admin.register(Shelf)\n" + ADMIN.format("ModelAdmin", "list_display")
SOME = VIEW + "return {}.objects.count() > 2"
JOB = "@shared_task\ndef run(ids):\n    for shelf in Shelf.objects.{}:\n        print(shelf.size())"
SIGN_UP = "def sign_up(request):\n    return JsonResponse({'id': User.objects.create().pk})"
BUMP = VIEW + "row = {0}.objects.get(pk=pk)\n    row.{1} += 1\n    row.save()"
BATCH = (
    "def run():\n    for row in Book.objects.all():\n        row.opened += 1\n        row.save()"
)
BOTH = VIEW + "return list(Book.objects.annotate(m=Count('marks'), p=Count('posts')).filter({}))"
LENGTH = VIEW + "return len(Book.objects.filter({}=request.GET.getlist('x')))"
TOTALS = PAGE.format("{}.objects.annotate(n=Count('comments'))")
FIRST = VIEW + "for shelf in list(Shelf.objects.all())[:{}]:\n        print(shelf.size())"
TWICE = VIEW + "rows = Post.objects.all()[int(request.GET['start']) :]\n    total = rows.count()\n"
HELPED = PART.replace("book.{}.count()", "of(book)").format("")
HELPED += "def of(book):\n    return book.posts.count() {}"
OWNED = VIEW + "return Bookmark.objects.filter({}).count() > 0"
MARKS = BULK.replace("Book", "Bookmark")
TOLD = "    return JsonResponse({'total': total})"
LOADED = VIEW + "return len(narrowed(Book.objects.filter(shelf=pk).distinct()))\n"
LOADED += "def narrowed(rows):\n    return rows"
TITLED = VIEW + "return Shelf.objects.filter(books__{}).count()"
JOINS = PAGE.format("Book.objects.annotate(a=Count('marks'), b=Count('posts'){})")
RANKED = PAGE.format("Post.objects.annotate(n=Count('book__marks'))").replace("'id'", "'{}'")
SUMMED = "last = Post.objects.aggregate(Max('expires'))\n    return"
WALK = (
    VIEW + "for at in range(0, pk, {0}):\n        list(Book.objects.order_by('id')[at : at + {0}])"
)
UNSORTED = VIEW + "return Paginator(Book.objects.all(), {}).page(request.GET['page'])"
LISTED = VIEW + "return JsonResponse(Paginator(list(Book.objects.{}), 9).page(pk))"
AMONG = PAGE.format("Shelf.objects.filter(books__title__in={})")
DEEP = VIEW + "return User.objects.filter(shelves__books__title{}).count()"
LONE = BUMP.format("Book", "opened").replace("request: HttpRequest, ", "")
AHEAD = VIEW + "at = 0\n    for part in parts():\n        at += 9\n"
AHEAD += "{}rows = list(Post.objects.order_by('id')[at : at + 9])\n    return JsonResponse(rows)"
NUMBERED = """
class Comment(models.Model):
    book = models.ForeignKey(Book, models.CASCADE)
    rank = models.IntegerField(null=True)

    class Meta:
        unique_together = [{}]

def view(request: HttpRequest, pk):
    return Paginator(Comment.objects.filter(book=pk).order_by("-rank"), 9).page(pk)
"""
GROUPS = """
class Edition(models.Model): pass

class Comment(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="comments")
    edition = models.ForeignKey(Edition, models.CASCADE, related_name="comments")
    written = models.DateTimeField()
"""
FLAGS = """
class Case(models.Model):
    source = models.IntegerField({})
""" + BUMP.format("Case", "source")
FALLBACK = """
def size_of(row):
    if hasattr(row, "_size"):
        return row._size
    return row.books.count()

def fill(self, shelf, size):
    {}._size = size
"""
FALLBACK += EACH + "print(size_of(shelf))"
FIRST_ACCOUNT = VIEW + "number = {}.objects.count()\n    return 1 if number else 0"
AFTER = VIEW + "rows = Shelf.objects.annotate(n=Count('books__marks'))\n"
AFTER += "    return list(rows.filter(books__marks__{}))"
BY_GROUP = VIEW + "rows = Shelf.objects.filter(books__opened=1).values('{0}')\n"
BY_GROUP += "    return list(rows.annotate(n=Count('{0}')))"
BY_PARENT = VIEW + "return Paginator(Book.objects.{}.order_by('shelf__kind'), 9).page(pk)" + BULK
BATCH_BY_HELPER = """
def open_one(row):
    row.opened += 1
    row.save()

def run():
    for row in Book.objects.all():
        open_one(row)
"""
CAPPED = """
from rest_framework import pagination, viewsets

class Posts(viewsets.ReadOnlyModelViewSet):
    pagination_class = {}

    def get_queryset(self):
        return Post.objects.order_by("id")[: int(self.request.query_params["limit"])]

class Pages(pagination.PageNumberPagination):
    page_size = 9
"""


@pytest.mark.parametrize(
    ("code", "small", "large", "reason"),
    [
        (
            "PGL101",
            EACH + "if shelf.kind == 'box':\n            print(shelf.size())",
            EACH + "if shelf.kind != 'box':\n            print(shelf.size())",
            "one value of `kind`",
        ),
        (
            "PGL101",
            EACH + "if shelf.kind != 'box':\n            continue\n        print(shelf.size())",
            EACH + "if shelf.kind == 'box':\n            continue\n        print(shelf.size())",
            "one value of `kind`",
        ),
        (
            "PGL101",
            VIEW + "for one in wanted():\n        print(Book.objects.filter(shelf=one).count())",
            EACH + "print(Book.objects.filter(shelf=shelf).count())",
            "their number is not known",
        ),
        ("PGL101", OWN, OWN + SIX, "one user's own"),
        ("PGL101", OWN + "    Post.objects.create()", OWN + SIX, "making a change"),
        ("PGL101", PART.format("", "marks"), PART.format("[:50]", "marks"), "no pages"),
        ("PGL101", PART.format("", "marks"), PART.format("", "posts"), "no pages"),
        ("PGL101", STAFF + PART.format("", "marks"), STAFF + PART.format("", "posts"), "staff"),
        ("PGL101", HELPED.format("if book.opened > 1 else 0"), HELPED.format(""), "for some"),
        ("PGL101", FIRST.format(5), FIRST.format(50), "at most 5 rows"),
        (
            "PGL101",
            JOB.format("all()") + "\n    Post.objects.create()" + BULK,
            JOB.format("all()") + BULK,
            "part of a change",
        ),
        (
            "PGL101",
            JOB.format("all()"),
            JOB.format("all()") + BULK.replace("Book", "Shelf"),
            "very many",
        ),
        ("PGL103", TWICE + "    page = rows[:9]\n" + TOLD, TWICE + TOLD, "paged after"),
        ("PGL105", LOADED, LOADED.replace("shelf=pk", "opened__gt=1"), "one `Shelf`"),
        ("PGL108", TITLED.format("title='a'"), TITLED.format("opened__gt=3"), "at most"),
        ("PGL112", JOINS.format(""), JOINS.format(", c=Count('shelf__books')"), "`Book` rows"),
        ("PGL201", RANKED.format("n"), RANKED.format("id"), "grouped to sort"),
        (
            "PGL201",
            PAGE.format("Post.objects").replace("return", SUMMED),
            PAGE.format("Post.objects"),
            "aggregates the whole set",
        ),
        ("PGL202", WALK.format(5000) + BULK, WALK.format(50) + BULK, "few offsets"),
        ("PGL203", UNSORTED.format(500), UNSORTED.format(50), "hold them all"),
        ("PGL204", LISTED.format("filter(shelf=pk)"), LISTED.format("all()"), "one `Shelf`"),
        ("PGL207", AMONG.format("settings.TITLES"), AMONG.format("titles()"), "the settings"),
        ("PGL302", STAFF + BUMP.format("Book", "opened"), BUMP.format("Book", "opened"), "staff"),
        (
            "PGL302",
            STAFF + BUMP.format("Book", "opened"),
            STAFF + BUMP.format("Bookmark", "credit"),
            "staff",
        ),
        (
            "PGL302",
            BUMP.format("Book", "attempts"),
            BUMP.format("Book", "attempts") + "\n    return row.attempts > 3",
            "retries",
        ),
        (
            "PGL106",
            OWNED.format("user=request.user") + MARKS,
            OWNED.format("book=pk") + MARKS,
            "own",
        ),
        ("PGL106", SOME.format("User"), SOME.format("Book") + BULK, "an account"),
        ("PGL101", JOB.format("all()"), JOB.format("all()") + BULK, "nothing suggests very many"),
        (
            "PGL108",
            VIEW
            + "return Book.objects.aggregate(n=Count('id', filter=Q(marks=None)), m=Max('marks'))",
            VIEW + "return Book.objects.aggregate(n=Count('pk'), m=Count('marks'))",
            "own filter",
        ),
        (
            "PGL101",
            JOB.format("filter(kind__in=ids)") + BULK,
            JOB.format("all()") + BULK,
            "no request waits",
        ),
        ("PGL105", LENGTH.format("isbn__in"), LENGTH.format("title__in"), "values given"),
        (
            "PGL105",
            VIEW + "return len(Book.objects.all()) > 1",
            VIEW + "return len(Book.objects.all()) + 1",
            "a small one",
        ),
        (
            "PGL105",
            VIEW + "if is_prefetched(pk):\n        return len(Book.objects.all())",
            VIEW + "if not is_prefetched(pk):\n        return len(Book.objects.all())",
            "prefetched",
        ),
        ("PGL108", BOTH.format("m__gte=1, p__gte=1"), BOTH.format("m__gte=2"), "against zero"),
        ("PGL108", DEEP.format("='a'"), DEEP.format("__gt='a'"), "at most"),
        ("PGL302", "import argparse\n" + LONE, LONE, "command line"),
        ("PGL203", NUMBERED.format("('book', 'rank')"), NUMBERED.format(""), "is NULL"),
        ("PGL202", AHEAD.format("    "), AHEAD.format("        "), "none is seen"),
        ("PGL108", BOTH.format("m=0, p=0"), BOTH.format("m=2, p=2"), "against zero"),
        (
            "PGL201",
            PAGE.format("User.objects"),
            PAGE.format("User.objects") + SIGN_UP,
            "sign up",
        ),
        (
            "PGL201",
            PAGE.format("Post.objects.filter(expires__gte=timezone.now())"),
            PAGE.format("Post.objects.filter(expires__lte=timezone.now())"),
            "recent `expires`",
        ),
        ("PGL112", TOTALS.format("Edition") + GROUPS, TOTALS.format("User") + GROUPS, "`Edition`"),
        ("PGL205", CAPPED.format("Pages"), CAPPED.format("None"), "a paginator follows"),
        ("PGL302", BUMP.format("Bookmark", "pages"), BUMP.format("Book", "opened"), "own record"),
        ("PGL302", BUMP.format("Bookmark", "pages"), BUMP.format("Bookmark", "credit"), "own"),
        ("PGL302", FLAGS.format("choices=KINDS"), FLAGS.format("default=0"), "list of choices"),
        ("PGL101", FALLBACK.format("shelf"), FALLBACK.format("self"), "without `_size`"),
        ("PGL106", FIRST_ACCOUNT.format("User"), FIRST_ACCOUNT.format("Book") + BULK, "account"),
        ("PGL108", AFTER.format("user=pk"), AFTER.format("pages__in=wanted()"), "one row"),
        ("PGL108", BY_GROUP.format("kind"), BY_GROUP.format("owner"), "each joined row"),
        (
            "PGL203",
            BY_PARENT.format("filter(shelf__owner=pk)"),
            BY_PARENT.format("all()"),
            "seldom",
        ),
        ("PGL302", BATCH, BATCH_BY_HELPER, "no request or task"),
        ("PGL302", BATCH, "@shared_task\n" + BATCH, "no request or task"),
    ],
)
def test_advice_and_its_twin(code, small, large, reason):
    advised = only(code, small)
    assert (advised.level, reason in advised.reason) == ("advice", True), advised.reason
    assert only(code, large).level != "advice"


@pytest.mark.parametrize(
    ("part", "level"), [(":5", "advice"), (":50", "warning"), ("5:", "warning")]
)
def test_a_slice_in_a_template_bounds_the_loop(part, level):
    loop = f"{{% for row in rows|slice:'{part}' %}}{{{{ row.size }}}}{{% endfor %}}"
    assert rendered("PGL101", "Shelf.objects.all()", loop) == [level]


def test_a_count_that_a_cache_calls_on_a_miss_is_not_per_row():
    assert only("PGL101", EACH + "show(Book.objects.filter(shelf=shelf).count)")
    cached = EACH + "cache.get_or_set('n', Book.objects.filter(shelf=shelf).count)"
    assert not lint({"app/models.py": SCHEMA + cached}, "PGL101")


def test_a_purge_of_rows_that_fell_from_the_counter_when_they_were_hidden():
    models = MODELS.replace("self.post_count = ", "")
    code = """
def reply(topic: Topic):
    topic.posts.create()
    Topic.objects.filter(pk=topic.pk).update(post_count=F("post_count") + 1)

def withdraw(post: Post):
    post.delete()
    Topic.objects.filter(pk=post.topic_id).update(post_count=F("post_count") - 1)

def purge(topic: Topic):
    topic.posts.all().delete()  # {}: PGL301
"""
    check("PGL301", code.format("advice"), models + "    is_deleted = models.BooleanField()\n")
    check("PGL301", code.format("warning"), models + "    is_pinned = models.BooleanField()\n")


@pytest.mark.parametrize(("test", "level"), [("~Q(pk=p.pk)", "advice"), ("Q(pk=p.pk)", "warning")])
def test_only_an_inequality_leaves_the_row_out_of_an_early_recount(test, level):
    code = f"""
from django.db.models import Q

def act(p: Post):
    topic = p.topic
    topic.post_count = topic.posts.filter(Q(approved=True) | {test}).count()
    topic.save()
    p.delete()  # {level}: PGL304
"""
    check("PGL304", code, MODELS)


def test_the_admin_is_advice_unless_the_counted_table_is_known_to_grow():
    inline = ADMIN.format("TabularInline", "readonly_fields")
    assert "only staff" in only("PGL101", COLUMN + BULK).reason
    assert only("PGL101", COLUMN, growing=("Book",)).level == "warning"
    assert "an inline" in only("PGL101", inline, growing=("Book",)).reason


@pytest.mark.parametrize(("value", "level"), [("value", "advice"), ("True", "warning")])
def test_an_update_to_an_unknown_value_of_a_counter_that_is_kept_by_hand(value, level):
    code = f"""
def reply(topic: Topic):
    topic.posts.create(approved=True)
    topic.tidy()

def moderate(pk, value):
    Post.objects.filter(pk=pk).update(approved={value})  # {level}: PGL301
"""
    check("PGL301", code, MODELS)


def test_counts_on_branches_are_not_said_to_be_all_sent():
    both = "print(shelf.size(), shelf.books.filter(opened=0).count())"
    either = "print(shelf.size() if pk else shelf.books.filter(opened=0).count())"
    assert only("PGL101", EACH + both).message.startswith("2 COUNTs")
    assert only("PGL101", EACH + either).message.startswith("Up to 2 COUNTs")


def rendered(code, rows, template):
    view = VIEW + f"return render(request, 'a.html', {{'rows': {rows}}})"
    files = {
        "app/models.py": SCHEMA + "from django.shortcuts import render\n" + view,
        "app/templates/a.html": template,
    }
    return [finding.level for finding in lint(files, code)]


def test_a_slice_in_a_template_bounds_either_of_two_queries():
    rows = "Shelf.objects.all() if pk else Shelf.objects.exclude(kind='box')"
    loop = "{% for row in rows|slice:':2' %}{{ row.size }}{% endfor %}"
    assert rendered("PGL101", rows, loop) == ["advice"]


@pytest.mark.parametrize(("listed", "level"), [("posts", "advice"), ("marks", "warning")])
def test_a_length_beside_a_loop_over_the_same_rows(listed, level):
    template = f"{{{{ rows.posts.all|length }}}}{{% for one in rows.{listed}.all %}}{{% endfor %}}"
    assert rendered("PGL105", "Book.objects.get(pk=pk)", template) == [level]


def test_slight_waste_is_a_warning_where_a_safe_edit_removes_it():
    test = VIEW + "if Post.objects.filter(book=pk){}.count() > 0:\n        return 1"
    safe, unsafe = (only("PGL106", test.format(step)) for step in ("", ".extra(where=['1'])"))
    assert (safe.level, safe.fix.level) == ("warning", "safe")
    assert (unsafe.level, unsafe.reason) == ("advice", "the rows belong to one `Book`")


def test_the_latest_rows_beside_a_total_are_no_page_of_it():
    view = VIEW + "rows = Post.objects.filter(book__opened=1)\n    "
    view += "last = list(rows.filter(expires__gt={}).order_by('expires')[:5])\n    "
    view += "return JsonResponse([rows.count(), last])"
    assert only("PGL104", view.format("request.GET['after']"))
    assert not lint({"app/models.py": SCHEMA + view.format("timezone.now()")}, "PGL104")


def test_an_aggregate_that_a_subquery_leaves_unread_is_not_multiplied():
    view = VIEW + "rows = Book.objects.annotate(n=Count('marks'))\n    "
    view += "return list(rows.filter(id__in=rows.values_list('{}').filter(posts__id__gt=3)))"
    assert only("PGL108", view.format("n"))
    assert not lint({"app/models.py": SCHEMA + view.format("id")}, "PGL108")


@pytest.mark.parametrize(("folder", "level"), [("unit_tests", "advice"), ("units", "warning")])
def test_a_suite_under_another_name(folder, level):
    code = "from app.models import Book\ndef check():\n    assert len(Book.objects.all()) == 20"
    found = lint({"app/models.py": SCHEMA, f"{folder}/books.py": code}, "PGL105")
    assert [finding.level for finding in found] == [level]


def test_an_empty_that_belongs_to_a_tag_under_a_second_name():
    picture = "{% block a %}{% picture x %}a{% empty %}b{% endthumbnail %}{% endblock %}"
    loop = "{% for row in rows %}{{ row.size }}{% endfor %}"
    assert rendered("PGL101", "Shelf.objects.all()", picture + loop) == ["warning"]
    stray = picture.replace("{% endthumbnail %}", "")
    assert rendered("PGL101", "Shelf.objects.all()", stray + loop) == ["error"]


@pytest.mark.parametrize(("listed", "level"), [("rows", "advice"), ("others", "warning")])
def test_a_test_beside_a_loop_over_the_same_rows(listed, level):
    template = f"{{% if rows.count %}}{{% for one in {listed} %}}{{% endfor %}}{{% endif %}}"
    assert rendered("PGL106", "Post.objects.all()", template) == [level]
