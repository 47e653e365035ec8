"""Writes that the admin, forms, serializers and stock views make, run for real."""

import pytest
from live import run_once
from marks import assert_marks

MODELS = """
from django import forms
from django.contrib import admin
from django.db import models, transaction
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.test import RequestFactory
from django.views.generic import CreateView, DeleteView
from rest_framework import serializers, viewsets

class Wall(models.Model):
    note_count = models.IntegerField(default=0)

class Note(models.Model):
    wall = models.ForeignKey(Wall, models.CASCADE, related_name="notes")
    shown = models.BooleanField(default=True)
    text = models.TextField(blank=True)

def drift():
    wall = Wall.objects.get()
    return wall.note_count - wall.notes.filter(shown=True).count()

def post(**data):
    return RequestFactory().post("/", data)
"""
RECOUNT = """
def task(function):
    function.delay = function
    return function

@task
def refresh(wall):
    total = Note.objects.filter(wall=wall, shown=True).count()
    Wall.objects.filter(pk=wall).update(note_count=total)

@receiver([post_save, post_delete], sender=Note)
def changed(instance, **kwargs):
    {call}
"""
ADMIN = """
def hide(modeladmin, request, queryset):
    queryset.update(shown=False)  # expect: PGL301

@admin.register(Note)
class NoteAdmin(admin.ModelAdmin):
    actions = [hide, "hide_too", "wipe", "hide_each"]

    def hide_too(self, request, queryset):
        queryset.update(shown=False)  # expect: PGL301

    def wipe(self, request, queryset):
        queryset.update(text="")

    def hide_each(self, request, queryset):
        for note in queryset:
            note.shown = False
            note.save()

def run(action):
    from django.contrib.auth.models import User
    note = Note.objects.create(wall=Wall.objects.create())
    request = post(action=action, _selected_action=note.pk)
    request.user = User(is_superuser=True)
    admin.site.get_model_admin(Note).response_action(request, Note.objects.all())
    return drift()
"""


def project(code):
    return {"app/models.py": MODELS + code}


@pytest.mark.parametrize(
    "call",
    [
        "refresh(instance.wall_id)",
        "refresh.delay(instance.wall_id)",
        "transaction.on_commit(lambda: refresh.delay(instance.wall_id))",
    ],
)
def test_admin_actions_under_hooks_that_recount_now_or_later(call):
    files = project(RECOUNT.format(call=call) + ADMIN)
    assert_marks(files, "PGL301")
    for action, drift in {"hide": 1, "hide_too": 1, "wipe": 0, "hide_each": 0}.items():
        assert run_once("django", files, "app.models.run", action, seed=None).result == drift


SERIALIZER = """
class NoteSerializer(serializers.ModelSerializer):
    class Meta:
        model = Note
        fields = ["wall"]

class Notes(viewsets.ModelViewSet):
    queryset = Note.objects.all()
    serializer_class = NoteSerializer

    def perform_create(self, serializer):
        {save}
        Wall.objects.update(note_count=F("note_count") + 1){mark}
{more}
def run():
    view = Notes.as_view({{"post": "create", "delete": "destroy"}})
    made = view(post(wall=Wall.objects.create().pk))
    view(RequestFactory().delete("/"), pk=Note.objects.get().pk)
    return drift()
"""
DESTROY = """
    def perform_destroy(self, instance):
        instance.delete()
        Wall.objects.update(note_count=F("note_count") - 1)
"""


@pytest.mark.parametrize("save", ["serializer.save()", "super().perform_create(serializer)"])
@pytest.mark.parametrize(("more", "drift"), [("", 1), (DESTROY, 0)])
def test_a_viewset_deletes_unless_told_otherwise(save, more, drift):
    files = project(SERIALIZER.format(save=save, more=more, mark="  # expect: PGL304" * drift))
    assert_marks(files, "PGL3")
    assert run_once("django", files, "app.models.run", seed=None).result == drift


VIEWS = """
class NoteForm(forms.ModelForm):
    class Meta:
        model = Note
        fields = ["wall"]

class Add(CreateView):
    {declared}
    success_url = "/"

    def form_valid(self, form):
        response = super().form_valid(form)
        Wall.objects.update(note_count=F("note_count") + 1)  # expect: PGL304
        return response

class Remove(DeleteView):
    model = Note
    success_url = "/"

def run():
    Add.as_view()(post(wall=Wall.objects.create().pk))
    Remove.as_view()(post(), pk=Note.objects.get().pk)
    return drift()
"""


@pytest.mark.parametrize("declared", ["form_class = NoteForm", "model = Note; fields = ['wall']"])
def test_stock_views_create_and_delete(declared):
    files = project(VIEWS.format(declared=declared))
    assert_marks(files, "PGL3")
    assert run_once("django", files, "app.models.run", seed=None).result == 1
