"""Measures what ten times the code, branches, calls or models cost in time and memory.

    python benchmarks/scaling.py [SHAPE...] [--repeat N] [--keep FOLDER]

Exits 1 if a ratio is over 12. Time is the CPU time of the analysis alone, on one core, with every
rule and no cache; start-up would flatter the ratio. Memory is the peak of the whole process.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from pagelint.rules import all_rules
from pagelint.run.analysis import analyse
from pagelint.run.job import Job

LIMIT = 12
MODELS = """\
from django.db import models
from django.db.models import F
from django.db.models.signals import post_save
from django.dispatch import receiver

class Forum{n}(models.Model):
    name = models.CharField(max_length=80)
    topic_count = models.IntegerField(default=0)

    def open_topics(self):
        return self.topics.filter(closed=False).count()

class Topic{n}(models.Model):
    forum = models.ForeignKey(Forum{n}, models.CASCADE, related_name="topics")
    closed = models.BooleanField(default=False)

@receiver(post_save, sender=Topic{n})
def added(instance, created, **kwargs):
    if created:
        Forum{n}.objects.filter(pk=instance.forum_id).update(topic_count=F("topic_count") + 1)
"""
VIEWS = """\
from django.shortcuts import render
from app{n}.models import Forum{n}, Topic{n}
from common import page_of

def forums(request):
    rows = page_of(Forum{n}.objects.order_by("name"), request)
    return render(request, "app{n}/forums.html", {{"forums": rows}})

def totals(request):
    return [forum.open_topics() for forum in Forum{n}.objects.all()]

def load(forum, number):
    Topic{n}.objects.bulk_create([Topic{n}(forum=forum) for _ in range(number)])
"""
TEMPLATE = "{% for forum in forums %}{{ forum.name }}: {{ forum.topics.count }}{% endfor %}\n"
COMMON = """\
def page_of(rows, request):
    start = int(request.GET["page"]) * 20
    return rows[start : start + 20]
"""
LOOP = "    return [forum.open_topics() for forum in rows]"


def one_app(lines):
    views = "\n".join(["from app.models import Forum, Topic", "from common import page_of", *lines])
    return {"app/models.py": MODELS.format(n=""), "app/views.py": views + "\n", "common.py": COMMON}


def code(size):
    """Apps, each with models, a counter, views and a template."""
    files = {"common.py": COMMON}
    for n in range(size):
        files[f"app{n}/models.py"] = MODELS.format(n=n)
        files[f"app{n}/views.py"] = VIEWS.format(n=n)
        files[f"app{n}/templates/app{n}/forums.html"] = TEMPLATE
    return files


def branches(size):
    """`if`s in a row in one function, each of which changes the query."""
    lines = ["def view(request):", "    rows = Forum.objects.all()"]
    for n in range(size):
        change = (f"filter(name='{n}')", "order_by('name')", f"exclude(pk={n})")[n % 3]
        lines += [f"    if request.GET.get('f{n}'):", f"        rows = rows.{change}"]
    return one_app([*lines, LOOP])


def alternatives(size):
    """Arms of one `if`/`elif`, each with a query of its own."""
    lines = ["def view(request, kind):", "    rows = Forum.objects.all()"]
    for n in range(size):
        lines += [f"    {'elif' if n else 'if'} kind == {n}:"]
        lines += [f"        rows = page_of(rows.filter(name='{n}').order_by('name'), request)"]
    return one_app([*lines, LOOP])


def depth(size):
    """Helpers that each narrow the query and hand it to the next, from two places."""
    lines = ["def view(request):", "    return step0(Forum.objects.all(), request)"]
    for n in range(size):
        lines += [f"def step{n}(rows, request):", f"    if request.GET.get('f{n}'):"]
        lines += [f"        return step{n + 1}(rows.filter(name='{n}'), request)"]
        lines += [f"    return step{n + 1}(rows, request)"]
    lines += [f"def step{size}(rows, request):", "    rows = Forum.objects.all()"]
    return one_app([*lines, LOOP])


def callers(size):
    """Views that hand a query of their own to the same two helpers."""
    lines = ["def describe(rows):", LOOP]
    for n in range(size):
        rows = f"Forum.objects.filter(name='{n}').order_by('name')"
        lines += [f"def view{n}(request):", f"    return describe(page_of({rows}, request))"]
    return one_app(lines)


def dispatcher(size):
    """Handlers of search terms, each of which hands the query back to the one that calls all."""
    lines = ["def narrow(rows, terms):"]
    for n in range(size):
        lines += [f"    if terms[0].key == 'k{n}':", f"        return by_{n}(rows, terms)"]
    lines += ["    return rows"]
    for n in range(size):
        lines += [f"def by_{n}(rows, terms):"]
        lines += [f"    return narrow(rows.filter(name=terms[0].v{n}), terms[1:])"]
    lines += ["def view(request):", "    rows = narrow(Forum.objects.all(), request.GET.terms)"]
    return one_app([*lines, LOOP])


def layers(size):
    """Eight layers of helpers, each of which calls five of the next with constants of its own."""
    lines = ["def view(request):", "    rows = layer0_0(Forum.objects.all(), '')", LOOP]
    for layer, n in product(range(8), range(size)):
        lines += [f"def layer{layer}_{n}(rows, label):"]
        for k in range(5 if layer < 7 else 0):
            call = f"layer{layer + 1}_{(5 * n + k) % size}"
            lines += [f"    {call}(rows.filter(name='{k}'), label + '{k}')"]
        lines += ["    return rows"]
    return one_app(lines)


def includes(size):
    """Eight layers of templates, each of which includes five of the next."""
    render = "    return render(request, 'top.html', {'forums': Forum.objects.all()})"
    files = one_app(["from django.shortcuts import render", "def view(request):", render])
    files["app/templates/top.html"] = TEMPLATE + "{% include 't0_0.html' %}"
    for layer, n in product(range(8), range(size)):
        tests = "".join(f"{{% if v{outer} == 'x' %}}{{% endif %}}" for outer in range(layer))
        inner = [f"'t{layer + 1}_{(5 * n + k) % size}.html' with v{layer}='{k}'" for k in range(5)]
        text = "".join(f"{{% include {one} %}}" for one in inner if layer < 7)
        files[f"app/templates/t{layer}_{n}.html"] = f"{{{{ forums.count }}}}{tests}{text}"
    return files


def cycle(size):
    """Module-level values that are made of each other, directly and through functions."""
    lines = []
    for n in range(size):
        after = [f"V{(n + step) % size}" for step in (1, 2, 3)]
        lines += [f"def make{n}():", f"    return {after[2]}"]
        lines += [f"V{n} = [{after[0]}, {after[1]}, make{n}()]"]
    return one_app([*lines, "def view(request):", "    rows = Forum.objects.filter(name=V0)", LOOP])


def models(size):
    """Models in one file, each with a counter and keys to the two before it and to the first."""
    header, _, body = MODELS.partition("\n\n")
    parts = [header, body.format(n="")]
    for n in range(size):
        targets = ["", max(n - 1, 0), max(n - 2, 0)]
        keys = "".join(
            f"    to{k} = models.ForeignKey('Forum{to}', models.CASCADE, related_name='r{n}_{k}')\n"
            for k, to in enumerate(targets)
        )
        parts.append(body.format(n=n).replace("    closed =", f"{keys}    closed ="))
    files = one_app(["def view(request):", "    rows = Forum.objects.all()", LOOP])
    return files | {"app/models.py": "\n".join(parts)}


# Each with its smaller size. An `elif` chain ends at the limit of 1,000.
SHAPES = {
    "code": (code, 30),
    "branches": (branches, 200),
    "alternatives": (alternatives, 90),
    "depth": (depth, 100),
    "callers": (callers, 100),
    "dispatcher": (dispatcher, 16),
    "layers": (layers, 5),
    "includes": (includes, 5),
    "cycle": (cycle, 100),
    "models": (models, 50),
}


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def lint(files):
    encoded = {path: text.encode() for path, text in files.items()}
    findings = analyse(Job(encoded, frozenset(all_rules())))
    # PGL001 is advice where the analysis has only lost precision.
    codes = {one.code for one in findings if one.code != "PGL001" or one.level != "advice"}
    # Giving up early would be fast too.
    if "PGL001" in codes or "PGL101" not in codes:
        raise RuntimeError(f"the generated project was not fully analysed: {sorted(codes)}")


def measure(shape, size):
    lint(shape(3))
    files, start = shape(size), cpu_seconds()
    lint(files)
    return cpu_seconds() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def best(shape, size, repeat):
    """Seconds and megabytes, each run in a new process."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        runs = list(pool.map(measure, [shape] * repeat, [size] * repeat))
    return [min(column) for column in zip(*runs, strict=True)]


def keep(files, folder):
    for path, text in {"pyproject.toml": "", **files}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--repeat", type=int, default=3, help="take the best of so many runs")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the larger inputs here")
    arguments = parser.parse_args()
    if not set(arguments.shapes) <= set(SHAPES) or arguments.repeat < 1:
        parser.error(f"the shapes are {', '.join(SHAPES)}, and --repeat is at least 1")
    print("| Shape | Size | CPU seconds | Ratio | Peak MB | Ratio |\n|---|--:|--:|--:|--:|--:|")
    worst = 0
    for name in arguments.shapes or SHAPES:
        shape, size = SHAPES[name]
        if arguments.keep:
            keep(shape(10 * size), arguments.keep / name)
        (t1, m1), (t10, m10) = (best(shape, n, arguments.repeat) for n in (size, 10 * size))
        print(
            f"| {name} | {size} → {10 * size} | {t1:.2f} → {t10:.2f} | {t10 / t1:.1f} "
            f"| {m1:.0f} → {m10:.0f} | {m10 / m1:.1f} |",
            flush=True,
        )
        worst = max(worst, t10 / t1, m10 / m1)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
