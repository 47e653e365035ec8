"""The parts from which the oracle composes Django programs."""

from oracle_driver import Context, Use

ORM = "django"
MODELS = """
    from django.db import models
    from django.db.models import Count, Sum


    class Owner(models.Model):
        name = models.CharField(max_length=20)


    class Tag(models.Model):
        name = models.CharField(max_length=20)


    class ShopQuerySet(models.QuerySet):
        def trading(self):
            return self.filter(open=True)

        def with_items(self):
            return self.prefetch_related("items")


    class Shop(models.Model):
        name = models.CharField(max_length=20)
        open = models.BooleanField(default=True)
        owner = models.ForeignKey(Owner, models.CASCADE, related_name="shops")
        tags = models.ManyToManyField(Tag)
        objects = ShopQuerySet.as_manager()

        PROPERTIES

    class Item(models.Model):
        shop = models.ForeignKey(Shop, models.CASCADE, related_name="items")
        price = models.IntegerField()


    class Review(models.Model):
        shop = models.ForeignKey(Shop, models.CASCADE)
        stars = models.IntegerField()

        class Meta:
            ordering = ["stars"]
"""
SEED = """
    from app.models import Item, Owner, Review, Shop, Tag

    def add(number):
        for _ in range(number):
            shop = Shop.objects.create(name="a", owner=Owner.objects.create(name="b"))
            shop.tags.add(Tag.objects.create(name="c"))
            Review.objects.create(shop=shop, stars=3)
            Item.objects.bulk_create([Item(shop=shop, price=n) for n in (1, 2)])

    def lazy_loads():
        shop = Shop.objects.first()
        list(shop.items.all()), list(shop.review_set.all()), list(shop.tags.all()), shop.owner
"""
IMPORTS = """
    from unittest import mock
    from django.contrib import admin
    from django.db.models import Count, Prefetch, Sum
    from django.shortcuts import render
    from django.views.generic import ListView
    from rest_framework import generics, serializers
    import django_tables2 as tables
    from app.models import Item, Review, Shop
"""
CHAINS = [
    "Shop.objects.all()LOAD",
    "Shop.objects.filter(open=True)LOAD",
    "Shop.objects.trading()LOAD.order_by('name')",
    "Shop.objectsLOAD.exclude(name='x').distinct()",
    "Shop.objects.annotate(total=Sum('items__price'))LOAD",
    "Shop.objects.with_items()LOAD",
]
LOADS = [
    "",
    ".prefetch_related('items')",
    ".prefetch_related('review_set', 'tags')",
    ".select_related('owner')",
    ".select_related()",
    ".prefetch_related('owner__shops')",
    ".prefetch_related(Prefetch('review_set', Review.objects.filter(stars__gt=1)))",
    ".prefetch_related(Prefetch('tags', to_attr='listed'))",
    ".prefetch_related('items', 'tags').prefetch_related(None)",
]
USES = [
    Use("row.items.count()", "{{ row.items.count }}", "items.count"),
    Use("row.items.all().count()", "{{ row.items.all.count }}", "items.all.count"),
    Use("row.items.all().all().count()", "{{ row.items.all.all.count }}"),
    Use("row.tags.count()", "{% if row.tags.count %}x{% endif %}", "tags.count"),
    Use("row.review_set.count()", "{% with n=row.review_set.count %}{{ n }}{% endwith %}"),
    Use("row.owner.shops.count()", "{{ row.owner.shops.count }}", "owner.shops.count"),
    Use("row.items.filter(price__gt=1).count()"),
    Use("row.items.filter().count()"),
    Use("row.items.order_by('price').count()"),
    Use("Item.objects.filter(shop=row).count()"),
    Use("row.items.aggregate(n=Count('id'))['n']"),
    Use("row.items.order_by('price')[:5].count()"),
    Use("Review.objects.filter(shop=row)[:5].count()"),
    Use("Review.objects.filter(shop=row).order_by()[:5].count()"),
    Use("len(row.items.all())", "{{ row.items.all|length }}"),
    Use(
        "len([tag for tag in row.tags.all()])", "{% for t in row.tags.all %}{{ t.id }}{% endfor %}"
    ),
    Use("row.items.exists()", "{{ row.items.exists }}", "items.exists"),
    Use("row.items.first().price", "{{ row.items.first.price }}", "items.first.price"),
    Use("row.review_set.first().stars", "{{ row.review_set.first.stars }}"),
    Use("row.review_set.last().stars", "{{ row.review_set.last.stars }}", "review_set.last.stars"),
    Use("len(row.items.values_list('price'))"),
    Use("row.items.aggregate(n=Sum('price'))['n']"),
    Use("row.owner.name", "{{ row.owner.name }}", "owner.name"),
    Use("row.owner_id", "{{ row.owner_id }}", "owner_id"),
    Use("row.name.count('a')", "{{ row.name|length }}"),
]
_VIEW = """
    class Listing(generics.ListAPIView):
        queryset = ROWS
        serializer_class = Shown

    def run(request):
        Listing.as_view()(request)
"""
_RENDER = """
    def run(request):
        render(request, "NAME.html", {"shops": ROWS})
"""
CONTEXTS = [
    Context("def run():\n    for row in ROWS:\n        USE"),
    Context("def run():\n    rows = list(ROWS)\n    return {row.pk: USE for row in rows}"),
    Context("def run():\n    for _, row in enumerate(ROWS.iterator(chunk_size=50)):\n        USE"),
    Context("def run():\n    sorted(ROWS, key=lambda row: USE)"),
    Context("def one(row):\n    return USE\ndef run():\n    list(map(one, ROWS))"),
    Context("def run():\n    [row.PROPERTY for row in ROWS]"),
    Context("def show(rows):\n    return [USE for row in rows]\ndef run():\n    show(ROWS)"),
    Context(
        "def run():\n    todo = list(ROWS)\n    while todo:\n        row = todo.pop()\n        USE"
    ),
    Context("def run():\n    for row in ROWS:\n        return USE"),
    Context("def run():\n    row = ROWS.first()\n    for _ in ('a', 'b'):\n        USE"),
    Context(
        """
    class Base:
        def all(self):
            return [self.one(row) for row in ROWS]

    class Report(Base):
        def one(self, row):
            return USE

    def run():
        Report().all()
"""
    ),
    Context(
        """
    class Shown(serializers.Serializer):
        value = serializers.SerializerMethodField()

        def get_value(self, row):
            return USE
"""
        + _VIEW
    ),
    Context(
        """
    class Shown(serializers.Serializer):
        value = serializers.CharField(source="PATH")
"""
        + _VIEW
    ),
    Context(
        """
    class Shown(serializers.ModelSerializer):
        class Meta:
            model = Shop
            fields = ["id", "owner", "PROPERTY"]
"""
        + _VIEW
    ),
    Context(
        """
    class Shown(serializers.Serializer):
        def to_representation(self, row):
            return {"value": USE}

    def run():
        Shown(ROWS.first()).data
"""
    ),
    Context(
        """
    class Shown(admin.ModelAdmin):
        list_display = ["name", "value"]
        model = Shop

        def get_queryset(self, request):
            return ROWS

        def value(self, row):
            return USE

    def run(request):
        from django.contrib.admin.utils import lookup_field

        request.user = mock.Mock()
        shown = Shown(Shop, admin.site)
        for row in shown.get_changelist_instance(request).result_list:
            lookup_field("value", row, shown)
"""
    ),
    Context(
        """
    class Shown(tables.Table):
        value = tables.Column(accessor="PATH")

    def run():
        list(Shown(ROWS).as_values())
"""
    ),
    Context(_RENDER, "{% for row in shops %}SHOW{% endfor %}"),
    Context(
        _RENDER, '{% for s in shops %}{% include "NAME_part.html" with row=s %}{% endfor %}', "SHOW"
    ),
    Context(
        """
    class Listing(ListView):
        template_name = "NAME.html"
        context_object_name = "shops"

        def get_queryset(self):
            return ROWS

    def run(request):
        Listing.as_view()(request).render()
""",
        '{% extends "NAME_part.html" %}{% block cell %}SHOW{% endblock %}',
        "{% for row in shops %}{% block cell %}{% endblock %}{% endfor %}",
    ),
]
