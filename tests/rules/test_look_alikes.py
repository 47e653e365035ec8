"""Code that looks like a fault and is none, or is another. Each has its twin."""

import pytest
from library_project import BULK, PAGE, SCHEMA, VIEW, only
from marks import lint

SEEKING = """
from rest_framework import filters, pagination, viewsets

class Either(pagination.PageNumberPagination):
    def paginate_queryset(self, rows, request, view=None):
        if is_new(request):
            return pagination.CursorPagination().paginate_queryset(rows, request, view)
        return {}

class Books(viewsets.ReadOnlyModelViewSet):
    queryset = Book.objects.all()
    pagination_class = Either
    filter_backends = [filters.OrderingFilter]
    ordering = "-id"
    ordering_fields = ["id", "opened"]
"""
SEEKING += BULK


@pytest.mark.parametrize(("end", "is_paged"), [("return JsonResponse(total)", 0), ("pass", 1)])
def test_a_count_in_place_of_the_page_is_not_its_total(end, is_paged):
    code = f"""
def view(request: HttpRequest, pk):
    rows = Post.objects.order_by("id")
    if request.GET["only"] == "on":
        total = rows.count()
        {end}
    return JsonResponse(rows[pk : pk + 9], total)
"""
    assert ("for each page" in only("PGL104", code).message) == is_paged


@pytest.mark.parametrize(("step", "found"), [("start = end", 0), ("print(end)", 1)])
def test_a_list_that_a_loop_cuts_into_columns_is_not_paged(step, found):
    code = f"""
def view(request: HttpRequest, start):
    rows, columns = list(Post.objects.order_by("id")), []
    for width in widths():
        end = start + width
        while end < len(rows) and rows[end].book_id:
            end += 1
        columns.append(rows[start:end])
        {step}
    return JsonResponse(columns)
"""
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL204")) == found


def test_the_branches_of_a_shared_helper_are_one_finding():
    code = """
def used(book):
    if book.opened > 1:
        return book.posts.count()
    else:
        return book.marks.count()
"""
    view = "def view{}(request: HttpRequest):\n    return [used(b) for b in Book.objects.all()]\n"
    finding = only("PGL101", code + "".join(map(view.format, range(4))))
    assert finding.message.startswith("Up to 2 COUNTs")


@pytest.mark.parametrize(
    ("path", "part", "level", "harm"),
    [
        ("app/views.py", "50:100", "error", "never more than one page"),
        ("app/views.py", "start:", "error", "leaves out the skipped rows"),
        ("app/management/commands/dump.py", "start:", "advice", "leaves out the skipped rows"),
    ],
)
def test_a_total_after_an_offset(path, part, level, harm):
    code = "from app.models import Post\ndef run(start):\n"
    code += f"    return {{'total': Post.objects.order_by('id')[{part}].count()}}"
    (finding,) = lint({"app/models.py": SCHEMA, path: code}, "PGL103")
    assert (finding.level, harm in finding.message) == (level, True)


@pytest.mark.parametrize(
    ("other", "harm"),
    [("None", "the cursor seeks"), ("self.django_paginator_class(rows, 9).page(view.page)", "tie")],
)
def test_an_order_is_not_laid_to_a_cursor_that_page_numbers_stand_in_for(other, harm):
    message = only("PGL203", SEEKING.format(other)).message
    assert harm in message
    assert ("cursor" in message) == (other == "None")


@pytest.mark.parametrize(("given", "found"), [("[pk]", 0), ("[pk, 7]", 1), ("[*pk]", 1)])
def test_a_list_of_one_pins_a_join(given, found):
    code = VIEW + f"return Book.objects.filter(marks__user__in={given}).count()"
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL108")) == found


@pytest.mark.parametrize(("column", "found"), [("isbn", 0), ("title", 1)])
def test_a_parents_unique_column_sorts_as_finely_as_the_key(column, found):
    code = VIEW + f"rows = Bookmark.objects.order_by('book__{column}', 'user__email')\n"
    code += "    return Paginator(rows, 9).page(pk)"
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL203")) == found


@pytest.mark.parametrize(("null", "found"), [(False, 0), (True, 1)])
def test_a_unique_choice_that_may_be_null_bounds_nothing(null, found):
    code = f"""
class Badge(models.Model):
    book = models.ForeignKey(Book, models.CASCADE)
    icon = models.CharField(choices=ICONS, null={null})

    class Meta:
        unique_together = [("book", "icon")]
"""
    code += PAGE.format("Badge.objects.filter(book=pk)")
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL201")) == found


@pytest.mark.parametrize(
    ("rows", "found"), [("Book.objects.get(pk=pk).posts", 0), ("Post.objects", 1)]
)
def test_one_parents_count_is_not_the_total_of_a_page_of_all(rows, found):
    code = VIEW + f"return JsonResponse({rows}.count(), Post.objects.order_by('id')[pk : pk + 9])"
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL104")) == found


@pytest.mark.parametrize(("size", "found"), [(1, 0), (9, 1)])
def test_the_one_row_before_a_time_is_no_page(size, found):
    code = "def latest(before):\n"
    code += f"    return Post.objects.filter(expires__lt=before).order_by('-expires')[:{size}]"
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL206")) == found


def test_ties_on_a_page_for_staff_are_a_warning():
    code = VIEW + "return Paginator(Book.objects.order_by('opened'), 9).page(pk)" + BULK
    levels = [only("PGL203", guard + code).level for guard in ("@staff_member_required\n", "")]
    assert levels == ["warning", "error"]


@pytest.mark.parametrize(("check", "found"), [("number > self.deepest", 0), ("number < 1", 1)])
def test_a_paginator_that_takes_its_own_pages(check, found):
    code = f"""
from rest_framework import pagination, viewsets

class Shallow(pagination.PageNumberPagination):
    deepest = 100

    def paginate_queryset(self, rows, request, view=None):
        pages = self.django_paginator_class(rows, 9)
        number = int(self.get_page_number(request, pages))
        if {check}:
            raise NotFound
        return list(pages.page(number))

class Posts(viewsets.ReadOnlyModelViewSet):
    queryset = Post.objects.order_by("id")
    pagination_class = Shallow
"""
    assert len(lint({"app/models.py": SCHEMA + code}, "PGL201")) == found


OWN_PAGINATOR = """
class Counted(Paginator):
    def __init__(self, rows, size, total=None):
        {}rows, size)
        self.total = total

def view(request: HttpRequest):
    return Counted(Post.objects.order_by("id"), 9).page(request.GET["page"])
"""


@pytest.mark.parametrize("start", ["super().__init__(", "Paginator.__init__(self, "])
def test_a_base_class_may_be_named_in_place_of_super(start):
    assert "`Post` rows by OFFSET" in only("PGL201", OWN_PAGINATOR.format(start)).message
