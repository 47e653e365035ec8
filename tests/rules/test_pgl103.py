"""PGL103: a total that is taken after paging."""

from paging_projects import assert_levels, project


def test_a_total_is_followed_through_a_choice_of_values():
    code = """
        def totals(start, known):
            page = Post.objects.order_by("id")[start : start + 20]
            total = known if known else page.count()  # expect: PGL103
            return {"total": known or page.count(), "also": total}  # expect: PGL103

        def test_only(start, known):
            page = Post.objects.order_by("id")[start : start + 20]
            total = known if page.count() else 0
            return total
    """
    assert_levels(project("django", code), "PGL103")


def test_a_length_that_stays_in_its_function_is_advice():
    code = """
        def batch(start):
            rows = list(Post.objects.order_by("id")[start : start + 20])
            total = len(rows)  # advice: PGL103
            print(f"{total} to do", rows)

        def listing(start):
            rows = list(Post.objects.order_by("id")[start : start + 20])
            total = len(rows)  # expect: PGL103
            return rows, total
    """
    assert_levels(project("django", code), "PGL103")


def test_a_template_that_shows_a_page_s_length_and_no_total():
    code = """
        from django.core.paginator import Paginator
        from django.shortcuts import render

        def posts(request):
            page = Paginator(Post.objects.order_by("id"), 9).page(request.GET["page"])
            return render(request, "posts.html", {"page": page})
    """
    for template in (
        "Total: {{ page.object_list|length }} {# advice: PGL103 #}",
        "Total: {{ page|length }} {# advice: PGL103 #}",
        "{% if page|length == 9 %}more{% endif %}",
        "{% for x in y %}<b>{{ page|length }}</b>{% endfor %} {# advice: PGL103 #}",
        "{{ page|length }} of {{ page.paginator.count }}",
    ):
        assert_levels(project("django", code) | {"app/templates/posts.html": template}, "PGL103")


def test_a_count_of_the_pages_ahead_is_no_total():
    code = """
        def ahead(start):
            count = Post.objects.all()[start : start + 60].count()  # advice: PGL103
            return start + count // 20

        def listing(start):
            count = Post.objects.all()[start : start + 60].count()  # expect: PGL103
            return {"count": count}
    """
    assert_levels(project("django", code), "PGL103")
