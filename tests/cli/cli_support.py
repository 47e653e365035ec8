"""A small project on disk, and the doors onto it."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from pagelint.cli import main

REPOSITORY = Path(__file__).resolve().parents[2]

MODELS = """\
from django.db import models


class Author(models.Model):
    name = models.CharField(max_length=80)


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    title = models.CharField(max_length=80)
"""

# PGL101 on line 6.
PER_ROW = """\
from shop.models import Author


def report():
    for author in Author.objects.all():
        print(author.books.count())
"""

# PGL111 on line 5, with a safe fix.
ORDERED = """\
from shop.models import Book


def total():
    return Book.objects.order_by("title").count()
"""

# PGL101 on line 2 of the template, which line 7 of the view renders.
VIEW = """\
from django.shortcuts import render

from shop.models import Author


def authors(request):
    return render(request, "shop/authors.html", {"authors": Author.objects.all()})
"""
TEMPLATE = """\
{% for author in authors %}
  <li>{{ author.books.count }}</li>
{% endfor %}
"""
TEMPLATE_PATH = "shop/templates/shop/authors.html"


@dataclass
class Done:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


class Stream(io.TextIOWrapper):
    def __init__(self, data=b"", terminal=False):
        super().__init__(io.BytesIO(data), encoding="utf-8", write_through=True)
        self.terminal = terminal

    def isatty(self):
        return self.terminal


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def settings(self, text):
        self.write("pyproject.toml", f"[tool.pagelint]\n{text}\n")

    def pagelint(self, *arguments, stdin=b"", cwd=".", terminal=False):
        out, err = Stream(terminal=terminal), Stream(terminal=terminal)
        with (
            chdir(self.root / cwd),
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch.object(sys, "stdin", Stream(stdin)),
        ):
            try:
                status = main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code
        return Done(status, out.buffer.getvalue(), err.buffer.getvalue().decode())

    def check(self, *arguments, **how):
        return self.pagelint("check", *arguments, **how)

    def json(self, *arguments, **how):
        done = self.check("--output-format", "json", *arguments, **how)
        assert done.status in (0, 1), done.err
        rows = json.loads(done.out)
        assert done.status == bool(rows)
        return rows

    def found(self, *arguments, **how):
        """Each finding as "path:row CODE"."""
        return [
            f"{Path(row['filename']).relative_to(self.root).as_posix()}:"
            f"{row['location']['row']} {row['code']}"
            for row in self.json(*arguments, **how)
        ]

    def run(self, *command, stdin=b"", env=None):
        done = subprocess.run(
            command, cwd=self.root, input=stdin, capture_output=True, env=env, timeout=600
        )
        return Done(done.returncode, done.stdout, done.stderr.decode())

    def flake8(self, *arguments, stdin=b"", before=""):
        """`before` runs first in flake8's main process."""
        script = f"{before}\nfrom flake8.main.cli import main\nraise SystemExit(main())"
        return self.run(sys.executable, "-c", script, "--isolated", *arguments, stdin=stdin)

    def flake8_found(self, *arguments, **how):
        done = self.flake8("--format=%(path)s:%(row)d %(code)s", *arguments, **how)
        assert done.err == ""
        return [os.path.normpath(line) for line in done.out.splitlines()]


# PGL201 on line 3, for every caller.
HELPER = """\
def sheet(rows, request):
    start = int(request.GET.get("page", 0)) * 20
    return list(rows.order_by("id")[start : start + 20])
"""


def caller(name, model="Book", comment=""):
    """A view whose line 8 pages a whole table through `HELPER`."""
    return f"""\
from django.http import JsonResponse

from shop.models import {model}
from shop.paging import sheet


def {name}(request):
    page = sheet({model}.objects.all(), request){comment}
    return JsonResponse({{"ids": [row.pk for row in page]}})
"""
