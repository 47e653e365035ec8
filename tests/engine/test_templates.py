"""How a view's rows reach its templates."""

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
