"""The schema that is read from the code, held against what the ORM itself makes of it."""

import pytest
from live import running

from pagelint.flow.machine import Machine
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.source.cache import Store
from pagelint.source.sources import Sources

PEEWEE = """
import peewee as pw
from playhouse import signals

db = pw.DatabaseProxy()


class Counter(pw.IntegerField):
    pass


class Base(signals.Model):
    created = pw.DateTimeField(null=True, index=True)

    class Meta:
        database = db
        legacy_table_names = False


class ShopOwner(Base):
    code = pw.CharField(primary_key=True)
    boss = pw.ForeignKeyField("self", null=True, backref="staff", on_delete="SET NULL")


class Shop(Base):
    owner = pw.ForeignKeyField(ShopOwner, on_delete="cascade")
    auditor = pw.ForeignKeyField(model=ShopOwner, backref="+", column_name="aud", index=False)
    item_count = Counter(default=0)
    slug = pw.CharField(unique=True)

    class Meta:
        table_name = "shops"
        indexes = ((("owner", "slug"), True), (("item_count",), False))


class Label(Base):
    number = pw.AutoField()
    shops = pw.ManyToManyField(Shop)


class Stock(pw.Model):
    shop = pw.ForeignKeyField(Shop, backref="stock")
    sku = pw.CharField()

    class Meta:
        database = db
        primary_key = pw.CompositeKey("shop", "sku")


Shop.add_index(Shop.created.desc(), Shop.id)
Shop.add_index(Shop.index(Shop.slug, Shop.id, unique=True).where(Shop.owner.is_null()))
"""

TORTOISE = """
from tortoise import fields, models
from tortoise.indexes import Index


class Stamped:
    created = fields.DatetimeField(null=True, db_index=True)


class Base(Stamped, models.Model):
    class Meta:
        abstract = True
        ordering = ["-created"]


class ShopOwner(Base):
    code = fields.CharField(9, primary_key=True)
    boss = fields.ForeignKeyField("models.ShopOwner", "staff", fields.SET_NULL, null=True)


class Shop(Base):
    owner = fields.ForeignKeyField("models.ShopOwner")
    auditor = fields.ForeignKeyField(ShopOwner, related_name=False, source_field="aud")
    item_count = fields.IntField(default=0)
    slug = fields.CharField(9, unique=True)

    class Meta:
        table = "store"
        ordering = ["slug"]
        unique_together = ("owner", "slug")
        indexes = (("item_count",), Index(fields=("owner_id", "created")))


class Label(Base):
    shops = fields.ManyToManyField("models.Shop")
    flagship = fields.OneToOneField("models.Shop", related_name="badge", on_delete=fields.RESTRICT)
"""


def schema_of(files):
    sources = Sources({path: text.encode() for path, text in files.items()}, Store(None))
    sources.prepare()
    return Machine(Index(sources), all_orms(), [], "postgres", False).schema


def tables(source):
    schema = schema_of({"app/models.py": source})
    return schema, {m.name: m for m in schema.models.values() if not m.abstract}


def described(model):
    return {
        f.name: (f.column, f.primary, f.null, f.indexed or f.primary) for f in model.fields.values()
    }


def test_peewee_agrees():
    schema, models = tables(PEEWEE)
    assert set(models) == {"ShopOwner", "Shop", "Label", "Stock"}
    with running("peewee", {"app/models.py": PEEWEE}) as live:
        for name, model in models.items():
            meta = getattr(live.module("app.models"), name)._meta
            keys = {field.name for field in meta.get_primary_keys()}
            assert model.table == meta.table_name
            assert described(model) == {
                n: (f.column_name, n in keys, f.null, f.index or f.unique or n in keys)
                for n, f in meta.fields.items()
            }
            back = {f.backref for f in meta.backrefs if f.model.__name__ in models} - {"+"}
            many = {n for n, relation in model.relations.items() if relation.many}
            assert many == back | set(meta.manytomany)
    shop = models["Shop"]
    assert (shop.fields["item_count"].kind, shop.fields["item_count"].default) == ("integer", 0)
    assert shop.fields["owner"].on_delete == "CASCADE"
    assert models["ShopOwner"].fields["boss"].on_delete == "SET_NULL"
    assert [(i.fields, i.unique, i.partial) for i in shop.indexes] == [
        (("owner", "slug"), True, False),
        (("item_count",), False, False),
        (("-created", "id"), False, False),
        (("slug", "id"), True, True),
    ]
    assert schema.by_table("shops") is shop


def test_tortoise_agrees():
    _, models = tables(TORTOISE)
    assert set(models) == {"ShopOwner", "Shop", "Label"}
    with running("tortoise", {"app/models.py": TORTOISE}) as live:
        for name, model in models.items():
            meta = getattr(live.module("app.models"), name)._meta
            assert model.table == meta.db_table
            columns = {
                meta.fields_db_projection[n]: meta.fields_map[n] for n in meta.fields_db_projection
            }
            assert {row[0]: row[1:] for row in described(model).values()} == {
                column: (f.pk, f.null, bool(f.index or f.unique)) for column, f in columns.items()
            }
            assert {n: relation.many for n, relation in model.relations.items()} == {
                n: n in meta.backward_fk_fields | meta.m2m_fields for n in meta.fetch_fields
            }
            assert [key.lstrip("-") for key in model.ordering] == [key for key, _ in meta.ordering]
            for n in meta.fk_fields | meta.o2o_fields:
                assert model.fields[n].on_delete == meta.fields_map[n].on_delete.name
    assert [(i.fields, i.unique) for i in models["Shop"].indexes] == [
        (("owner", "slug"), True),
        (("item_count",), False),
        (("owner", "created"), False),
    ]


DECLARED = {
    "django": "from django.db import models\nclass Post(models.Model):\n"
    "    n = models.IntegerField()\n",
    "sqlalchemy": "from flask_sqlalchemy import SQLAlchemy\ndb = SQLAlchemy()\n"
    "class Post(db.Model):\n    n = db.Column(db.Integer)\n",
    "peewee": "from peewee import *\ndb = SqliteDatabase('x')\n"
    "class Post(db.Model):\n    n = IntegerField()\n",
    "tortoise": "from tortoise import fields\nfrom tortoise.models import Model\n"
    "class Post(Model):\n    n = fields.IntField()\n",
}
NO_ORM = "from marshmallow import Schema, fields\nclass Post(Schema):\n    n = fields.Field()\n"


def test_each_model_has_its_own_orm():
    files = {f"{orm}_app/models.py": text for orm, text in DECLARED.items()}
    schema = schema_of({**files, "plain/models.py": "import peewee, tortoise\n" + NO_ORM})
    found = {key.partition("_app")[0]: model.orm for key, model in schema.models.items()}
    assert found == {orm: orm for orm in DECLARED}


@pytest.mark.parametrize(
    ("orm", "head", "field"),
    [
        ("peewee", "from peewee import IntegerField", "IntegerField()"),
        ("tortoise", "from tortoise import fields", "fields.IntField()"),
    ],
)
def test_fields_tell_the_orm_of_a_base_out_of_sight(orm, head, field):
    _, models = tables(f"{head}\nfrom vendor import Base\nclass Post(Base):\n    n = {field}\n")
    assert (models["Post"].orm, models["Post"].complete) == (orm, False)
