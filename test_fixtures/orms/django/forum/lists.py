from django.db.models import Count
from django.http import JsonResponse

from forum.models import Topic


def grouped(request):
    start = int(request.GET["start"])
    topics = Topic.objects.annotate(voted=Count("votes")).order_by("id")  # expect: PGL112
    return JsonResponse({"rows": list(topics[start : start + 20])})  # expect: PGL201


def miscounted(request):
    start = int(request.GET["start"])
    rows = Topic.objects.filter(state="open").order_by("id")[start : start + 20]  # expect: PGL201
    return JsonResponse({"rows": list(rows), "total": Topic.objects.count()})  # expect: PGL113, PGL104


def joined(request):
    start = int(request.GET["start"])
    topics = Topic.objects.filter(replies__text__contains="?").order_by("id")
    return JsonResponse({"rows": list(topics[start : start + 20])})  # expect: PGL201, PGL207


def everything(request):
    return JsonResponse({"rows": list(Topic.objects.values("title"))})  # expect: PGL208
