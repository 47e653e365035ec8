"""Models that the tests of the index rules share."""

DJANGO = """
from django.db import models
from django.db.models import F

class Shop(models.Model):
    name = models.CharField(max_length=20)

class Sale(models.Model):
    shop = models.ForeignKey(Shop, models.CASCADE)
    made = models.DateTimeField(null=True)
    pinned = models.BooleanField()
    price = models.IntegerField()
    code = models.CharField(max_length=20)

    class Meta:
        indexes = [{indexes}]
"""


ALCHEMY = """
from sqlalchemy import *
from sqlalchemy.orm import DeclarativeBase

class Base(DeclarativeBase):
    pass

class Sale(Base):
    __tablename__ = "sales"
    id = Column(Integer, primary_key=True)
    made = Column("made_at", DateTime)
    price = Column(Integer)
    code = Column(String)
"""


COVERING = 'models.Index(fields=["made"], include=["code", "pinned"], name="cover")'


def index(*fields):
    return f"models.Index(fields={list(fields)}, name='sale')"


def mark(code, expected):
    return f"  # expect: {code}" if expected else ""
