"""The parts from which the oracle composes Peewee programs.

A prefetch puts a list in a query's place, so only relations that no load names get query methods.
"""

from live import ON_POSTGRES
from oracle_driver import Context, Use

ORM = "peewee"
MODELS = """
    from peewee import *


    class Owner(Model):
        name = CharField(default="a")


    class Shop(Model):
        name = CharField(default="a")
        owner = ForeignKeyField(Owner, backref="shops")

        @classmethod
        def named(cls):
            return cls.select().where(cls.name != "")

        PROPERTIES

    class Maker(Model):
        name = CharField(default="a")


    class Item(Model):
        shop = ForeignKeyField(Shop, backref="items")
        maker = ForeignKeyField(Maker)


    class Note(Model):
        shop = ForeignKeyField(Shop)


    class Review(Model):
        shop = ForeignKeyField(Shop, backref="reviews")
        stars = IntegerField(default=3)
"""
SEED = """
    from app.models import Item, Maker, Note, Owner, Review, Shop

    def add(number):
        for _ in range(number):
            shop = Shop.create(owner=Owner.create())
            Item.create(shop=shop, maker=Maker.create())
            Note.create(shop=shop), Review.create(shop=shop)

    def lazy_loads():
        shop = Shop.get()
        list(shop.items)[0].maker, list(shop.note_set), shop.owner
"""
IMPORTS = """
    from pathlib import Path
    import jinja2
    from peewee import SQL, Load, fn, prefetch
    from app.models import Item, Maker, Note, Owner, Review, Shop
    folder = Path(__file__).parent / "templates"
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(folder))
"""
CHAINS = [
    "Shop.select()LOAD",
    "Shop.named().order_by(-Shop.id)LOAD",
    "Shop.filter(name__ne='x').distinct()LOAD",
    "list(Shop.select(Shop.id, Shop.name, Shop.owner).paginate(1, 50)LOAD)",
    "prefetch(Shop.select().limit(50))LOAD[:50]",
]
LOADS = [
    "",
    ".execute()",
    ".join(Owner)",
    ".select_extend(Owner).join(Owner)",
    ".select(Shop, Owner.id, Owner.name).join(Owner, on=(Shop.owner == Owner.id))",
    ".prefetch(Item)",
    ".prefetch(Owner, Note.select().where(Note.id > 0))",
    ".prefetch(Item, Maker, (Note, Shop))",
    ".prefetch(Item.select(Item, Maker).join(Maker))",
    ".with_related(Shop.note_set)",
    ".with_related(Load(Shop.items).then(Item.maker), Load(Shop.owner))",
]
_REVIEWS = "Review.select(fn.COUNT(Review.id)).where(Review.shop_id == row.id)"
# SQLite lets pass an order beside an aggregate; PostgreSQL rejects it.
ORDERED = Use("row.reviews.order_by(Review.stars).select(fn.COUNT(SQL('*'))).scalar()")
_NESTED = Use("len([item.maker.name for item in row.items])")
USES = [
    Use("row.reviews.count()", "{{ row.reviews.count() }}"),
    Use("row.owner.shops.count()", "{{ row.owner.shops.count() }}"),
    Use("row.reviews.where(Review.stars > 1).count()"),
    Use("row.reviews.order_by(Review.stars).limit(5).count()"),
    Use("Review.filter(shop=row).order_by(Review.stars).count(clear_limit=True)"),
    Use(f"{_REVIEWS}.scalar()"),
    Use(f"{_REVIEWS}.order_by(Review.stars).order_by().scalar()"),
    *([] if ON_POSTGRES else [ORDERED]),
    Use("row.reviews.select(fn.SUM(Review.stars)).scalar()"),
    Use("row.reviews.exists()", "{{ row.reviews.exists() }}"),
    Use("row.reviews.first().stars", "{{ row.reviews.first().stars }}"),
    Use("len(list(row.reviews.order_by(Review.stars)))"),
    Use("Review.get(Review.shop == row).stars"),
    Use("Review.get_by_id(row.id).stars"),
    Use("len(row.items)", "{{ row.items|length }}"),
    Use("sum(note.id for note in row.note_set)", "{% for n in row.note_set %}x{% endfor %}"),
    _NESTED,
    Use("len(row.owner.name)", "{{ row.owner.name }}"),
    Use("row.owner_id", "{{ row.owner_id }}"),
    Use("row.name.count('a')", "{{ row.name.count('a') }}"),
]


class _InProperty(Context):
    def takes(self, use):
        # A loop in a property is reported there if any one of the programs fails to prefetch.
        return use is not _NESTED


CONTEXTS = [
    Context("def run():\n    for row in ROWS:\n        USE"),
    Context("def run():\n    rows = ROWS\n    return {row.id: USE for row in rows}"),
    Context("def run():\n    sorted(ROWS, key=lambda row: USE)"),
    Context("def one(row):\n    return USE\ndef run():\n    list(map(one, ROWS))"),
    _InProperty("def run():\n    [row.PROPERTY for row in ROWS]"),
    Context("def show(rows):\n    return [USE for row in rows]\ndef run():\n    show(ROWS)"),
    Context(
        'def run():\n    templates.get_template("NAME.html").render(shops=ROWS)',
        "{% for row in shops %}SHOW{% endfor %}",
    ),
]
