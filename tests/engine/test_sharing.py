"""Calls share a summary only where the function can't tell their arguments apart."""

import pytest
from engine_events import machine_for
from engine_samples import django
from marks import assert_marks

from pagelint.flow.roots import analyse_file

BASE = """
    class Listing:
        model = Book

        def rows(self):
            return self.model.objects.all()

        def totals(self):
            found = []
            for row in self.rows():
                found.append((row.pk, row.pk + 1, row.pk + 2, row.pk + 3, self.total(row)))
            self.found = found
            return found

        def total(self, row):
            return 0
"""


def runs(code, name):
    machine = machine_for(django(code))
    analyse_file(machine, "app/code.py")
    return sum(getattr(key[0], "qualname", "") == name for key in machine.summaries)


@pytest.mark.parametrize(("declared", "expected"), [("title = 'a'", 1), ("model = Author", 9)])
def test_subclasses_share_an_inherited_method(declared, expected):
    subclasses = "".join(
        f"\n    class Sub{n}(Listing):\n        {declared}\n    Sub{n}().totals()" for n in range(9)
    )
    assert runs(BASE + subclasses, "Listing.totals") == expected


def test_what_a_subclass_changes_is_seen_and_its_object_keeps_its_class():
    code = """
    class Counting(Listing):
        def total(self, row):
            return row.reviews.count()  # expect: PGL101

    class Plain(Listing):
        def sizes(self):
            return [book.reviews.count() for book in self.books]  # expect: PGL101

    def view(request):
        plain = Plain()
        plain.books = Book.objects.all()
        plain.totals()
        return Counting().totals(), plain.sizes()
    """
    assert_marks(django(BASE + code), "PGL101")


@pytest.mark.parametrize(("read", "expected"), [("context['title']", 1), ("len(context)", 2)])
def test_a_dictionary_keeps_the_keys_that_are_read(read, expected):
    code = f"""
    def heading(context):
        return [{read}, {", ".join(map(str, range(30)))}]

    def view(request):
        heading({{"title": "a", "rows": Book.objects.all()}})
        heading({{"title": "a", "rows": Author.objects.all()}})
    """
    assert runs(code, "heading") == expected
