"""A project with enough models for the lack of a sign to mean something."""

from marks import lint

SCHEMA = """
from celery import shared_task
from django.conf import settings
from django.contrib import admin
from django.core.cache import cache
from django.core.paginator import Paginator
from django.db import models
from django.db.models import Count, Max, Q
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

class User(models.Model):
    email = models.EmailField(unique=True)

class Shelf(models.Model):
    owner = models.ForeignKey(User, models.CASCADE, related_name="shelves")
    kind = models.CharField(max_length=9)

    def size(self):
        return self.books.count()

class Book(models.Model):
    shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="books")
    isbn = models.CharField(max_length=13, unique=True)
    title = models.TextField()
    opened = models.IntegerField(default=0)
    attempts = models.IntegerField(default=0)

class Bookmark(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    book = models.ForeignKey(Book, models.CASCADE, related_name="marks")
    pages = models.IntegerField(default=0)
    credit = models.IntegerField(default=0)

    class Meta:
        unique_together = [("user", "book")]

class Post(models.Model):
    book = models.ForeignKey(Book, models.CASCADE, related_name="posts")
    expires = models.DateTimeField()

class A(models.Model): pass
class B(models.Model): pass
class C(models.Model): pass
"""
VIEW = "def view(request: HttpRequest, pk):\n    "
BULK = "\ndef upload(request):\n    return JsonResponse(Book.objects.bulk_create(read(request)))"
PAGE = VIEW + "return Paginator({}.order_by('id'), 9).page(request.GET['page'])\n"


def only(code, text, **knowledge):
    (finding,) = lint({"app/models.py": SCHEMA + text}, code, **knowledge)
    return finding
