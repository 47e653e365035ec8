"""A viewset pages only if a URL leads to its `list`."""

import pytest
from live import running
from marks import lint
from paging_projects import project

VIEWS = """
from django.urls import path
from rest_framework import pagination, routers, viewsets
from rest_framework.serializers import Serializer

class Pages(pagination.PageNumberPagination):
    page_size = 5

class Base(viewsets.ReadOnlyModelViewSet):
    queryset = Post.objects.all()
    serializer_class = Serializer
    pagination_class = Pages
    authentication_classes = permission_classes = ()

class Posts(Base):
    pass

def registered(viewset):
    router = routers.SimpleRouter()
    router.register("posts", viewset)
    return router.urls

urlpatterns = {}

def main():
    from django.test import RequestFactory

    for url in urlpatterns:
        url.callback(RequestFactory().get("/"), pk=1)
"""


@pytest.mark.parametrize(
    ("urls", "pages"),
    [
        ("[path('<pk>', Posts.as_view({'get': 'retrieve'}))]", False),
        ("[path('<pk>', Posts.as_view(actions={'get': 'retrieve'}))]", False),
        ("[path('', Posts.as_view({'get': 'list'}))]", True),
        ("[path('', Posts.as_view({'get': 'retrieve', **{'get': 'list'}}))]", True),
        ("[path('', Posts.as_view(dict(get='list')))]", True),
        ("[path('<pk>', Posts.as_view({'get': 'retrieve'})), *registered(Posts)]", True),
        ("[path('<pk>', Posts.as_view({'get': 'retrieve'})), *registered(Base)]", True),
    ],
)
@pytest.mark.filterwarnings("ignore:Pagination may yield")
def test_only_routed_actions_run(urls, pages):
    files = project("django", VIEWS.format(urls))
    assert bool(lint(files, "PGL203")) == pages
    with running("django", files) as live:
        live.run("app.seed.seed")
        assert any("COUNT" in sql for sql in live.run("app.code.main").sql) == pages


def test_a_viewset_with_no_route_in_sight_may_list():
    assert lint(project("django", VIEWS.format("[]")), "PGL203")
