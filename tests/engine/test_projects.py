"""Finding models and helpers across a project, however it is laid out."""

import pytest
from engine_samples import COUNTS, DJANGO
from marks import assert_marks, lint

USE = "\ndef f():\n    return [a.book_total for a in Author.objects.all()]  # expect: PGL101\n"


@pytest.mark.parametrize(
    ("models", "user", "line"),
    [
        ("src/shop/models.py", "src/shop/views.py", "from shop.models import Author"),
        ("site/shop/models.py", "site/blog/views.py", "from shop.models import Author"),
        ("shop/models/people.py", "shop/api/views.py", "from ..models.people import Author"),
        ("shop/models.py", "shop/views.py", "from . import models; Author = models.Author"),
        ("shop/models.py", "shop/views.py", "from shop.models import *"),
        (
            "shop/models.py",
            "b/c.py",
            "from django.apps import apps; Author = apps.get_model('shop.Author')",
        ),
        (
            "shop/models.py",
            "b/c.py",
            "from lib import get_class; Author = get_class('shop.models', 'Author')",
        ),
    ],
)
def test_layouts_and_imports(models, user, line):
    assert_marks({models: DJANGO, user: line + USE}, COUNTS)


def test_the_root_may_be_the_package():
    files = {
        "__init__.py": "",
        "models.py": DJANGO,
        "views.py": "from shop.models import Author" + USE,
    }
    assert_marks(files, COUNTS)


@pytest.mark.parametrize("concrete", ["class Box(AbstractBox): pass", "Box = make(AbstractBox)"])
def test_abstract_models_and_string_keys(concrete):
    models = f"""
    from django.db import models

    def make(base):
        return type("Box", (base,), {{}})

    class AbstractBox(models.Model):
        class Meta:
            abstract = True

        def size(self):
            return self.part_things.count()

    {concrete}

    class Part(models.Model):
        box = models.ForeignKey("shop.Box", models.CASCADE, related_name="%(class)s_things")

    def f():
        return [box.size() for box in Box.objects.all()]  # expect: PGL101
    """
    assert_marks({"shop/models.py": models}, COUNTS)


@pytest.mark.parametrize(
    "manager",
    ["Boxes.as_manager()", "models.Manager.from_queryset(Boxes)()", "Own()", "Always()"],
)
def test_custom_managers_carry_their_prefetch(manager):
    models = f"""
    from django.db import models

    class Boxes(models.QuerySet):
        def full(self):
            return self.prefetch_related("parts")

    class Own(models.Manager):
        def get_queryset(self):
            return Boxes(self.model, using=self._db)

        def full(self):
            return self.get_queryset().full()

    class Always(models.Manager):
        def get_queryset(self):
            return super().get_queryset().prefetch_related("parts")

        def full(self):
            return self.filter(pk__gt=0)

    class Box(models.Model):
        objects = {manager}
        plain = models.Manager()

    class Part(models.Model):
        box = models.ForeignKey(Box, models.CASCADE, related_name="parts")

    def f():
        [box.parts.count() for box in Box.objects.full()]
        [box.parts.count() for box in Box.plain.all()]  # expect: PGL101
    """
    assert_marks({"shop/models.py": models}, COUNTS)


def test_a_name_that_is_also_a_column_is_not_guessed():
    models = (
        DJANGO + "\n    class Shelf(models.Model):\n        book_total = models.IntegerField()\n"
    )
    code = "def f(things):\n    return [thing.book_total for thing in things]"
    assert lint({"app/models.py": models, "app/code.py": code}, COUNTS) == []
    assert len(lint({"app/models.py": DJANGO, "app/code.py": code}, COUNTS)) == 1


def test_cycles_end():
    files = {
        "app/models.py": DJANGO,
        "app/a.py": """
        from app.b import *
        from app.b import B, ping, X
        from app.models import Author
        Y = X
        class A(B):
            def go(self):
                return super().go()
        def pong(author):
            return ping(author) or author.books.count()
        def f():
            return [pong(a) for a in Author.objects.all()], Y, missing  # expect: PGL101
        """,
        "app/b.py": """
        from app.a import *
        from app.a import A, pong, Y
        X = Y
        class B(A):
            def go(self):
                return super().go()
        def ping(author):
            return pong(author)
        """,
    }
    assert_marks(files, "PGL101")


def test_values_that_double_stay_small():
    doubling = "    x = [x, x]; y = y + y; z = {'a': z, 'b': z}; n = n * n\n" * 200
    code = "from app.models import Author\ndef g():\n    x = z = n = 2; y = 'ab'\n"
    code += f"{doubling}    g2(x, y, z)"
    assert_marks({"app/models.py": DJANGO, "app/code.py": code + USE}, COUNTS)


@pytest.mark.parametrize("made", ["self.ROWS(self.model).order_by('id')", "library.scoped(self)"])
def test_an_annotated_get_queryset_keeps_the_managers_model(made):
    code = f"""
    import library
    from django.db import models

    class Rows(models.QuerySet): pass

    class Manager(models.Manager):
        ROWS = Rows

        def get_queryset(self) -> models.QuerySet:
            return {made}

    class Forum(models.Model):
        objects = Manager()

    class Topic(models.Model):
        objects = Manager()
        forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")

    def sizes():
        return [forum.topics.count() for forum in Forum.objects.all()]
    """
    (finding,) = lint(code, "PGL101")
    assert "`Topic` rows is sent for each `Forum`" in finding.message


def test_a_starred_module_that_takes_a_model_from_its_own_package():
    files = {
        "app/models/__init__.py": "from .forums import *\nfrom .topics import *\n",
        "app/models/forums.py": """
        from django.db import models

        class Forum(models.Model):
            @property
            def size(self):
                return self.topics.count()
        """,
        "app/models/topics.py": """
        from django.db import models
        from app.models import Forum

        class Topic(models.Model):
            forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")
        """,
        "app/views.py": """
        from app.models import Forum

        def sizes():
            return [forum.size for forum in Forum.objects.all()]
        """,
    }
    (finding,) = lint(files, "PGL101")
    assert "`Topic` rows is sent for each `Forum`" in finding.message
