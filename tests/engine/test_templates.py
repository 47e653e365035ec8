"""How a view's rows reach its templates."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from marks import assert_marks, lint

LOOP = "{%% for a in %s %%}{{ a.books.count }}{%% endfor %%}"
WRONG = " {# expect: PGL101 #}"


def test_each_way_to_give_a_context():
    code = """
    from django.shortcuts import render
    from django.template import loader
    from django.template.response import TemplateResponse
    from django.views.generic import DetailView, ListView, TemplateView

    def built(request):
        context = {}
        context.update(authors=Author.objects.all())
        return TemplateResponse(request, "built.html", context)

    def local_names(request):
        authors = Author.objects.all()
        return render(request, "local.html", locals())

    def loaded(request):
        return loader.get_template("loaded.html").render({"authors": Author.objects.all()})

    class Default(ListView):
        model = Author

    class Paged(ListView):
        model = Author
        paginate_by = 20
        template_name = "paged.html"

    class Served(ListView):
        template_name = "served.html"

        def get_queryset(self):
            return Author.objects.prefetch_related("books")

    class Extra(TemplateView):
        template_name = "extra.html"

        def get_context_data(self, **kwargs):
            context = super().get_context_data(**kwargs)
            context["authors"] = Author.objects.all()
            return context

    class One(DetailView):
        model = Author
        template_name = "one.html"
    """
    templates = dict.fromkeys(("built", "local", "loaded", "extra"), LOOP % "authors" + WRONG)
    templates |= {"app/author_list": LOOP % "author_list" + WRONG, "served": LOOP % "object_list"}
    templates["paged"] = LOOP % "page_obj" + WRONG
    templates["one"] = (
        "{{ author.books.count }}\n"
        "{% for b in object.books.all %}{{ b.reviews.count }}{% endfor %}" + WRONG
    )
    assert_marks(django(code, **templates), COUNTS)


RENDER = """
    from django.shortcuts import render

    def view(request):
        return render(request, "page.html", {"authors": Author.objects.all()})
"""


def test_tags_and_filters_of_the_project():
    page = """{% load shelf %}{% for a in authors %}
    {% card a %} {# expect: PGL101 #}
    {% total a as n %} {# expect: PGL101 #}
    {% plain a %} {# expect: PGL101 #}
    {{ a|how_many }} {# expect: PGL101 #}
    {% if forloop.first %}{{ a.books.count }}{% endif %}
    {% endfor %}"""
    files = django(RENDER, page=page, card="{{ person.books.count }}")
    files["app/templatetags/shelf.py"] = """
    from django import template
    register = template.Library()

    @register.inclusion_tag("card.html")
    def card(author):
        return {"person": author}

    @register.simple_tag(takes_context=True)
    def total(context, author):
        return author.books.count()

    @register.simple_tag(takes_context=False)
    def plain(author):
        return author.books.count()

    @register.filter(name="how_many")
    def count_books(author):
        return author.books.count()
    """
    assert_marks(files, COUNTS)


def test_length_is_wasteful_only_if_no_template_uses_the_rows():
    assert_marks(django(RENDER, page="{{ authors|length }} {# expect: PGL105 #}"), COUNTS)
    page = '{{ authors|length }}{% include "rows.html" %}'
    assert_marks(django(RENDER, page=page, rows="{% for a in authors %}{% endfor %}"), COUNTS)


def test_a_tested_count_that_is_also_printed_is_wanted():
    page = "{% if authors.count %}x{% endif %} {# expect: PGL106 #}"
    assert_marks(django(RENDER, page=page), COUNTS)
    assert_marks(
        django(RENDER, page="{% if authors.count %}{{ authors.count }}{% endif %}"), COUNTS
    )


def test_cycles_of_includes_and_parents_end():
    page = '{% extends "base.html" %}{% block a %}{% include "x.html" %}{% endblock %}'
    other = '{% include "page.html" %}{% include "x.html" %}' + LOOP % "authors" + WRONG
    assert_marks(django(RENDER, page=page, base='{% extends "page.html" %}', x=other), COUNTS)


def test_only_a_rendered_template_must_parse():
    files = django(RENDER + RENDER.replace("view", "again"), page="\n{% for %}", unused="{% if %}")
    (finding,) = lint(files, COUNTS)
    assert (finding.code, finding.location.path) == ("PGL001", "app/templates/page.html")
    assert (finding.location.row, finding.view.path) == (2, "app/code.py")


def test_a_finding_knows_the_view_that_renders_it():
    (finding,) = lint(django(RENDER, page=LOOP % "authors"), COUNTS)
    assert (finding.view.path, finding.view.row) == ("app/code.py", 6)


def test_flask_with_a_recursive_macro():
    files = sqlalchemy("""
    from flask import render_template

    def view(session):
        return render_template("page.html", authors=session.query(Author).all())
    """)
    files["app/templates/page.html"] = """{% import "macros.html" as m %}
    {% for author in authors|sort(attribute="name") %}
    {{ m.badge(author) }} {# expect: PGL101 #}
    {% set n = author.prizes.count() %}{{ n }} {# expect: PGL101 #}
    {% endfor %}"""
    files["app/templates/macros.html"] = (
        "{% macro badge(a) %}{{ a.prize_total }}{{ badge(a) }}{% endmacro %}"
    )
    assert_marks(files, COUNTS)


def test_a_macro_sees_the_context_only_if_it_is_imported_with_it():
    files = sqlalchemy("""
    from flask import render_template

    def view(session):
        return render_template("page.html", rows=session.query(Author).all())
    """)
    loop = "{% macro all() %}{% for a in rows %}{{ a.prizes.count() }}{% endfor %}{% endmacro %}"
    files["app/templates/macros.html"] = loop + WRONG
    files["app/templates/page.html"] = '{% from "macros.html" import all with context %}{{ all() }}'
    (finding,) = assert_marks(files, COUNTS)
    assert "each `Author`" in finding.message


def test_a_template_is_jinja_by_its_folder_or_extension_and_not_by_its_name():
    code = """
    from django.shortcuts import render

    def view(request):
        return render(request, "about_jinja2.html", {"authors": Author.objects.all()})
    """
    page = LOOP % "authors" + "{{ title|default:'none' }}" + WRONG
    assert_marks({**django(code), "templates/about_jinja2.html": page}, COUNTS)


def test_a_name_that_the_context_lacks_is_not_counted_for_each_mail():
    code = """
    from django.template.loader import render_to_string

    def send():
        for book in Book.objects.all():
            render_to_string("mail.html", {"book": book})
    """
    mail = "{% if author %}{{ author.books.count }}{% endif %}"
    assert_marks({**django(code), "templates/mail.html": mail}, COUNTS)
    given = code.replace('"book": book', '"author": book.author')
    assert lint({**django(given), "templates/mail.html": mail}, COUNTS)


@pytest.mark.parametrize(
    ("engine", "name", "is_jinja"),
    [
        ('{"BACKEND": DJANGO_JINJA, "OPTIONS": {"match_extension": ".html"}}', "page", True),
        ('{"BACKEND": DJANGO_JINJA}', "page", False),
        ('{"BACKEND": DJANGO_JINJA, "OPTIONS": OPTIONS}', "page", True),
        ('{"BACKEND": DJANGO_JINJA, "OPTIONS": OPTIONS}', "admin/page", False),
        ('{"BACKEND": OWN, "DIRS": [BASE / "app" / "templates"]}', "page", True),
        ('{"BACKEND": OWN, "DIRS": [BASE / "pages"]}', "page", False),
    ],
)
def test_the_engine_that_loads_a_template_decides_its_language(engine, name, is_jinja):
    # Both can read the first; only Django calls what it finds, and only Jinja can read the second.
    page = LOOP % "authors" + '\n{% for a in authors %}{% include "row.html" %}{% endfor %}'
    row = "{{ a.books.count() }}" if is_jinja else ""
    files = django(RENDER.replace("page", name), **{name: page, "row": row})
    files["settings.py"] = f"""
    DJANGO_JINJA = "django_jinja.backend.Jinja2"
    OWN = "django.template.backends.jinja2.Jinja2"
    OPTIONS = {{"match_extension": (".html", ".txt"), "match_regex": "^(?!admin/|mail/).*"}}
    TEMPLATES = [{engine}, {{"BACKEND": "django.template.backends.django.DjangoTemplates"}}]
    """
    found = [(f.code, f.location.row) for f in lint(files, COUNTS)]
    assert found == [("PGL101", 2 if is_jinja else 1)]


def test_flasks_environment_loads_jinja():
    files = sqlalchemy("""
    from flask import current_app

    def digest(session):
        template = current_app.jinja_env.get_template("page.html")
        return template.render(rows=session.query(Author).all())
    """)
    files["app/templates/page.html"] = (
        "{% for a in rows %}{{ a.prizes.count() }}{% endfor %}" + WRONG
    )
    assert_marks(files, COUNTS)


def test_a_partial_is_run_where_it_is_used_and_not_where_it_is_defined():
    page = """{% partialdef rows %}{% for a in authors %}{{ a.books.count }}{% endfor %}
    {% endpartialdef rows %}"""
    assert lint(django(RENDER, page=page), COUNTS) == []
    assert len(lint(django(RENDER, page=page + "{% partial rows %}"), COUNTS)) == 1
    assert len(lint(django(RENDER, page=page.replace("rows %", "rows inline %", 1)), COUNTS)) == 1
    assert len(lint(django(RENDER.replace(".html", ".html#rows"), page=page), COUNTS)) == 1


@pytest.mark.parametrize(
    ("setup", "use"),
    [
        ("app.jinja_env.globals['won'] = prizes", "won(a)"),
        ("app.jinja_env.globals.update(won=prizes)", "won(a)"),
        ("table = {}; table['won'] = prizes; app.jinja_env.filters.update(table)", "a|won"),
        ("app.add_template_global(prizes, 'won')", "won(a)"),
        ("app.add_app_template_filter(prizes)", "a|prizes"),
        ("app.context_processor(lambda: dict(won=prizes))", "won(a)"),
        ("@app.template_test()\n        def won(a): return prizes(a)", "a is won"),
        (
            "@app.context_processor\n        def more(): return {'won': prizes}",
            "won(a)",
        ),
    ],
)
def test_jinjas_globals_and_filters(setup, use):
    code = """
    from flask import render_template

    def prizes(author):
        return author.prizes.count()

    def configure(app):
        {}

    def view(session):
        return render_template("page.html", rows=session.query(Author).all())
    """
    page = {"app/templates/page.html": f"{{% for a in rows %}}{{{{ {use} }}}}{{% endfor %}}{WRONG}"}
    assert_marks(sqlalchemy(code.format(setup)) | page, COUNTS)
    assert lint(sqlalchemy(code.format("pass")) | page, COUNTS) == []


def test_the_rows_that_a_context_processor_gives():
    code = """
    from django.shortcuts import render

    def menu(request):
        return {"plain": Author.objects.all(), "loaded": Author.objects.prefetch_related("books")}

    def view(request):
        return render(request, "page.html")
    """
    files = django(code, page=LOOP % "plain" + WRONG + "\n" + LOOP % "loaded")
    files["settings.py"] = 'TEMPLATES = [{"OPTIONS": {"context_processors": ["app.code.menu"]}}]'
    assert_marks(files, COUNTS)


@pytest.mark.parametrize(("folder", "codes"), [("docs/theme", []), ("app/templates", ["PGL001"])])
def test_jinja_outside_the_template_folders_is_another_tools(folder, codes):
    view = (
        "from django.shortcuts import render\ndef view(request):\n    render(request, 'a.html')\n"
    )
    files = {"app/views.py": view, f"{folder}/a.html": "{%- if a %}{% endif %}"}
    assert [finding.code for finding in lint(files, "PGL001")] == codes
