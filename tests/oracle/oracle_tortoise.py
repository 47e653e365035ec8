"""The parts from which the oracle composes Tortoise programs.

`len` of a relation raises unless it is fetched, so every load fetches `notes`.
"""

from oracle_driver import Context, Use

ORM = "tortoise"
MODELS = """
    from tortoise import Model, fields


    class Owner(Model):
        name = fields.TextField(default="a")


    class Tag(Model):
        name = fields.TextField(default="a")


    class Shop(Model):
        name = fields.TextField(default="a")
        owner = fields.ForeignKeyField("models.Owner", related_name="shops")
        tags = fields.ManyToManyField("models.Tag")

        @classmethod
        def named(cls):
            return cls.exclude(name="")


    class Item(Model):
        shop = fields.ForeignKeyField("models.Shop", related_name="items")
        maker = fields.ForeignKeyField("models.Tag")
        price = fields.IntField(default=1)

        class Meta:
            ordering = ["price"]


    class Note(Model):
        shop = fields.ForeignKeyField("models.Shop")
"""
SEED = """
    from app.models import Item, Note, Owner, Shop, Tag

    async def add(number):
        for _ in range(number):
            shop, tag = await Shop.create(owner=await Owner.create()), await Tag.create()
            await shop.tags.add(tag)
            await Item.create(shop=shop, maker=tag), await Note.create(shop=shop)

    async def lazy_loads():
        shop = await Shop.first()
        await (await shop.items)[0].maker, await shop.tags, await shop.owner
        await shop.fetch_related("items")
"""
IMPORTS = """
    import asyncio
    from tortoise.expressions import F, Q
    from tortoise.query_utils import Prefetch
    from app.models import Item, Note, Owner, Shop
"""
CHAINS = [
    "Shop.all()LOAD",
    "Shop.named()LOAD.order_by('-name')",
    "Shop.filter(Q(id__gt=0) | Q(name='')).distinct()LOAD",
    "Shop.annotate(twice=F('owner_id') * 2)LOAD",
    "Shop.all().order_by('id')LOAD[:50]",
]
LOADS = [
    ".prefetch_related('notes')",
    ".prefetch_related('notes', 'items')",
    ".prefetch_related('notes', 'items__maker', 'owner')",
    ".prefetch_related('notes', 'tags').select_related('owner')",
    ".prefetch_related('notes', Prefetch('items', Item.filter(price=1).select_related('maker')))",
]
USES = [
    Use("await row.items.all().count()"),
    Use("await row.notes.filter(id__gt=0).count()"),
    Use("await row.tags.all().count()"),
    Use("await row.items.order_by('-price').limit(2).count()"),
    Use("await Item.filter(shop=row).count()"),
    Use("await (await row.owner).shops.all().count()"),
    Use("await row.items.all().exists()"),
    Use("await Note.exists(shop=row)"),
    Use("await row.items.all().first()"),
    Use("await row.items.filter(price=1)"),
    Use("await row.items.all().values_list('price', flat=True)"),
    Use("await Note.get(shop_id=row.id)"),
    Use("await row.items"),
    Use("await row.tags.all()"),
    Use("await row.fetch_related('items')"),
    Use("[tag.name async for tag in row.tags]"),
    Use("[(await item.maker).name async for item in row.items]"),
    Use("(await row.owner).name"),
    Use("len(row.notes)"),
    Use("[note.id for note in row.notes]"),
    Use("row.owner_id"),
    Use("row.name.count('a')"),
]
_ONE = "async def one(row):\n    return USE\nasync def run():\n    "
CONTEXTS = [
    Context("async def run():\n    for row in await ROWS:\n        USE"),
    Context("async def run():\n    async for row in ROWS:\n        USE"),
    Context("async def run():\n    rows = await ROWS\n    return {row.id: USE for row in rows}"),
    Context("async def run():\n    for _, row in enumerate(list(await ROWS)):\n        USE"),
    Context(f"{_ONE}[await one(row) for row in await ROWS]"),
    Context(f"{_ONE}await asyncio.gather(*map(one, await ROWS))"),
]
