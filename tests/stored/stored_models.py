"""Models that the tests of stored aggregates share."""

from textwrap import dedent

DJANGO = """
from django.db import models

class Region(models.Model):
    name = models.CharField(max_length=60)

class Trap(models.Model):
    region = models.ForeignKey(Region, models.CASCADE)
    slug = models.SlugField(unique=True)
    total = models.IntegerField(default=0)

class CatchQuerySet(models.QuerySet):
    def of_family(self, family):
        return self.filter(family=family)

class Catch(models.Model):
    trap = models.ForeignKey(Trap, models.CASCADE, related_name="catches")
    region = models.ForeignKey(Region, models.CASCADE)
    family = models.CharField(max_length=60)
    season = models.IntegerField(default=0)
    weight = models.IntegerField(default=0)
    checked = models.BooleanField(default=False)
    objects = CatchQuerySet.as_manager()

class Watch(models.Model):
    trap = models.ForeignKey(Trap, models.CASCADE)
    family = models.CharField(max_length=60)

class Census(models.Model):
    trap = models.ForeignKey(Trap, models.CASCADE)
    moths = models.IntegerField(default=0)
    computed_at = models.DateTimeField()
"""

FLASK = """
from flask_caching import Cache
from flask_sqlalchemy import SQLAlchemy

db = SQLAlchemy()
store = Cache()

class Catch(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    trap_id = db.Column(db.Integer)
    owner_id = db.Column(db.Integer)
    family = db.Column(db.String(60))
    weight = db.Column(db.Integer)

class Census(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    trap_id = db.Column(db.Integer)
    moths = db.Column(db.Integer)
"""

DJANGO_HEAD = (
    "import functools, hashlib, json, redis; from django.core.cache import cache, caches; "
    "from django.db.models import Count, Q, Sum; from django.utils import timezone; "
    "from .models import *"
)
FLASK_HEAD = (
    "from flask import request, g; from flask_login import current_user; "
    "from sqlalchemy import func, select; from .models import *"
)


def project(models, head, code):
    return {"app/__init__.py": "", "app/models.py": models, "app/code.py": head + dedent(code)}


def django(code):
    return project(DJANGO, DJANGO_HEAD, code)


def flask(code):
    return project(FLASK, FLASK_HEAD, code)
