from django.db.models import Q
from django.http import JsonResponse

from forum.models import Topic


def titles(topics):
    return [topic.title for topic in topics]


def by_page(request):
    start = int(request.GET["start"])
    page = Topic.objects.order_by("created", "id")[start : start + 20]  # expect: PGL201
    return JsonResponse({"total": page.count(), "titles": titles(page)})  # expect: PGL103, PGL102


def front_page(request):
    return JsonResponse({"total": Topic.objects.count()})  # expect: PGL104


def front_page_capped(request):
    return JsonResponse({"total": Topic.objects.all()[:10001].count()})


def export(total):
    for start in range(0, total, 500):
        yield titles(Topic.objects.order_by("id")[start : start + 500])  # expect: PGL202


def export_by_key():
    last = 0
    while batch := list(Topic.objects.filter(id__gt=last).order_by("id")[:500]):
        yield titles(batch)
        last = batch[-1].id


def by_age(request):
    start = int(request.GET["start"])
    page = Topic.objects.order_by("created")[start : start + 20]  # expect: PGL201, PGL203
    return JsonResponse({"titles": titles(page)})


def in_memory(request):
    start = int(request.GET["start"])
    page = list(Topic.objects.order_by("id"))[start : start + 20]  # expect: PGL204
    return JsonResponse({"titles": titles(page)})


def latest(request):
    size = int(request.GET["size"])  # expect: PGL205
    return JsonResponse({"titles": titles(Topic.objects.order_by("-id")[:size])})


def latest_capped(request):
    size = min(int(request.GET["size"]), 100)
    return JsonResponse({"titles": titles(Topic.objects.order_by("-id")[:size])})


def after(created, last):
    later = Q(created__gt=created) | Q(created=created, id__gt=last)  # expect: PGL206
    return titles(Topic.objects.filter(later).order_by("created", "id")[:20])


def after_by_index(created, last):
    later = Topic.objects.filter(Q(created__gt=created) | Q(id__gt=last), created__gte=created)
    return titles(later.order_by("created", "id")[:20])


def alphabetical(request):
    start = int(request.GET["start"])
    page = Topic.objects.order_by("title", "id")[start : start + 20]  # expect: PGL201, PGL401
    return JsonResponse({"titles": titles(page)})


def by_slug(slug):
    return titles(Topic.objects.filter(slug=slug))  # expect: PGL402


def by_slug_in_state(state, slug):
    return titles(Topic.objects.filter(state=state, slug=slug))


def most_voted():
    return titles(Topic.objects.order_by("-vote_count", "-id")[:10])


def most_discussed():
    return titles(Topic.objects.order_by("-reply_count", "-id")[:10])
