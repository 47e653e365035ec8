from django.core.paginator import Paginator
from django.http import JsonResponse
from django.shortcuts import render

from shop.models import Category, Order, Product


def new_products(request):
    products = Product.objects.order_by("-pk")[:50]
    rows = [{"name": p.name, "ordered": p.times_ordered} for p in products]  # expect: PGL101
    return JsonResponse({"products": rows})


def order_history(request):
    paginator = Paginator(Order.objects.order_by("-placed_at", "-pk"), 25)  # expect: PGL201
    page = paginator.get_page(request.GET.get("page"))
    return render(request, "shop/orders.html", {"orders": page})


def packing_list(request):
    # The lines are prefetched, so counting them sends no query.
    orders = Order.objects.filter(shipped=False).prefetch_related("lines")
    return JsonResponse({order.pk: order.lines.count() for order in orders})


def categories(request):
    # The settings say that categories stay few, so page numbers are fine here.
    page = Paginator(Category.objects.order_by("name"), 25).get_page(request.GET.get("page"))
    return JsonResponse({"categories": [category.name for category in page]})
