"""Seeded edits to a project's files, of the kinds that people make."""

import ast
import posixpath
import re

DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
# Each with what may take its place.
SWAPS = {
    r"\.count\(\)": [".exists()", ".all().count()", ".count() + 1"],
    r"\.all\(\)": [".all()[:5]", ".order_by('id')", ".distinct()"],
    r"\.order_by\(": [".filter(", ".order_by('id', "],
    r"\.filter\(": [".exclude(", ".order_by('id').filter("],
    r"(?<=Field\()": ["unique=True, ", "db_index=True, ", "null=True, "],
    r"(?<=Column\().*?(?=\)$)": ["Integer, unique=True", "Integer, index=True"],
    r"related_name=['\"]": [r"\g<0>other_"],
    r"ForeignKey\(": ["OneToOneField(", "ManyToManyField("],
    r"\b(True|False|None)\b": ["True", "False", "None"],
    r"\b\d+\b": ["0", "1", "100000"],
    r"(?<=\w)['\"](?=[,)\]])": [r"_x\g<0>"],
    r"(?<=\()(?=\w)": ["added, ", "\n    "],
}
SETTINGS = [
    "REST_FRAMEWORK = {'PAGE_SIZE': 20, "
    "'DEFAULT_PAGINATION_CLASS': 'rest_framework.pagination.PageNumberPagination'}",
    "REST_FRAMEWORK = {}",
    "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}",
    "AUTH_USER_MODEL = 'accounts.User'",
    "ATOMIC_REQUESTS = True",
]
MEMBERS = [
    "added = models.IntegerField(unique=True)",
    "added = Column(Integer, unique=True)",
    "class Meta:\n    ordering = ['id']",
    "def save(self, *args, **kwargs):\n    pass",
    "def count(self):\n    return 0",
    "def get_queryset(self):\n    return super().get_queryset().order_by('id')",
    "paginate_by = 10",
    "pagination_class = None",
]

NAMED_MEMBERS = [
    "def {}(self):\n    return type(self).objects.count()",
    "@property\ndef {}(self):\n    return type(self).objects.count()",
    "{} = models.IntegerField()",
    "{} = Column(Integer)",
    "{} = None",
]


class Edit:
    """One edit, near one of `places` (paths with rows) more often than not."""

    def __init__(self, chance, files, original, places=()):
        self.chance, self.files, self.original = chance, files, original
        places = [place for place in places if place[0] in files]
        anywhere = chance.choice(sorted(files or original)), None
        self.path, self.row = (
            chance.choice(places) if places and chance.random() < 0.7 else anywhere
        )
        self.text = files.get(self.path, "")
        self.lines = self.text.split("\n")
        self.row = self.row or chance.randint(1, len(self.lines))
        self.tree = _parsed(self.text) if self.path.endswith(".py") else None
        self.module = self.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def make(self):
        """The kind of edit, and the files after it."""
        kinds = [self.restore] * 2 + [self.delete, self.move, self.project_settings, self.lines_of]
        if self.tree and self.tree.body:
            kinds += [self.statement, self.swap] * 4 + [self.rename, self.caller, self.member] * 2
            kinds += [self.subclass, self.top_level, self.top_level, self.django_settings]
        elif not self.path.endswith((".py", ".toml")):
            kinds += [self.template] * 8
        while True:
            kind = self.chance.choice(kinds)
            changed = kind() or {}
            files = {p: text for p, text in (self.files | changed).items() if text is not None}
            breaks = any(p.endswith(".py") and t and not _parsed(t) for p, t in changed.items())
            if files != self.files and (not breaks or self.chance.random() < 0.1):
                return f"{kind.__name__} at {self.path}:{self.row}", files

    def _near(self, kinds):
        nodes = [node for node in ast.walk(self.tree) if isinstance(node, kinds)]
        nodes.sort(key=lambda n: max(n.lineno - self.row, self.row - n.end_lineno, 0))
        return self.chance.choice(nodes[: self.chance.choice((2, 5, 50))]) if nodes else None

    def _with_lines(self, first, end, lines):
        return {self.path: "\n".join([*self.lines[:first], *lines, *self.lines[end:]])}

    def restore(self):
        paths = {*self.files, *self.original}
        changed = sorted(p for p in paths if self.files.get(p) != self.original.get(p))
        return {p: self.original.get(p) for p in changed if self.chance.random() < 0.7}

    def delete(self):
        return {self.path: None} if self.path.count("/") and len(self.files) > 2 else None

    def move(self):
        """A file, with or without the imports that name it."""
        stem, suffix = posixpath.splitext(self.path)
        if suffix == ".toml":
            return None
        new = self.chance.choice([f"{stem}_moved", f"{stem}/__init__", f"moved/{stem}"]) + suffix
        name = posixpath.basename(stem)
        users = self.files.items() if "_moved" in new and self.chance.random() < 0.5 else ()
        changed = {p: t.replace(f".{name} import", f".{name}_moved import") for p, t in users}
        return changed | {self.path: None, new: self.text}

    def lines_of(self):
        at = self.chance.choice((0, self.row - 1, self.row))
        return self._with_lines(at, at, self.chance.choice(([""], ["# moved é"], ["", "# noqa"])))

    def statement(self):
        """One is removed, repeated, moved, respelled or given a neighbour."""
        one = self._near(ast.stmt)
        first, indent = _first_line(one), " " * one.col_offset
        own = self.lines[first : one.end_lineno]
        inner = [f"    {line}" for line in own]
        choices = [
            [],
            [f"{indent}pass"],
            own * 2,
            [f"{indent}added = 1", *own],
            [f"{indent}@transaction.atomic", *own],
            [*own[:-1], f"{own[-1]}  # remark"],
            [own[0], "# inside", *own[1:]],
            [line.replace('"', "'").replace(", ", ",") for line in own],
            [f"{indent}if added:", *inner],
            [f"{indent}for added in range(99):", *inner],
        ]
        return self._with_lines(first, one.end_lineno, self.chance.choice(choices))

    def swap(self):
        found = [(m, old) for old in SWAPS for m in re.finditer(old, self.text, re.MULTILINE)]
        offset = sum(len(line) + 1 for line in self.lines[: self.row - 1])
        found.sort(key=lambda one: abs(one[0].start() - offset))
        if not found:
            return None
        match, old = self.chance.choice(found[: self.chance.choice((4, 40))])
        new = match.expand(self.chance.choice(SWAPS[old]))
        return {self.path: self.text[: match.start()] + new + self.text[match.end() :]}

    def rename(self):
        """In one place, in the file or in all files; to a new name or to one that is in use."""
        nodes = [self._near((*DEFINITIONS, ast.Name, ast.Attribute, ast.alias)) for _ in "ab"]
        if None in nodes:
            return None
        old, other = (vars(n).get("name") or vars(n).get("attr") or n.id for n in nodes)
        new, pattern = self.chance.choice((f"{old}_2", other)), rf"\b{re.escape(old)}\b"
        paths, count = self.chance.choice([([self.path], 1), ([self.path], 0), (self.files, 0)])
        return {path: re.sub(pattern, new, self.files[path], count=count) for path in paths}

    def _somewhere(self, code):
        """At the end of some Python file, or in a new one."""
        new = posixpath.join(posixpath.dirname(self.path), f"new_{self.chance.randrange(3)}.py")
        other = self.chance.choice([path for path in sorted(self.files) if path.endswith(".py")])
        path = self.chance.choice((new, other, self.path))
        head = "" if path == self.path else f"from {self.module} import {code[0]}\n"
        return {path: f"{self.files.get(path, '')}\n{head}{code[1]}\n"}

    def _definition(self):
        """One near the row, with the one at the top level that holds it."""
        one = self._near(DEFINITIONS)
        tops = (top for top in self.tree.body if one in ast.walk(top))
        return (one, next(tops)) if one and self.tree.body else (None, None)

    def caller(self):
        one, top = self._definition()
        if not isinstance(top, DEFINITIONS):
            return None
        call = f"{top.name}(row)" if one is top else f"row.{one.name}()"
        rows = f"{top.name}.objects.all()" if isinstance(top, ast.ClassDef) else "rows"
        body = self.chance.choice(
            [
                f"return [{call} for row in {rows}]",
                f"row = {top.name}()\n    return {call}",
                f"return {one.name}, '{one.name}'",
                f"{rows}.delete()",
                f"{top.name}.objects.create()",
            ]
        )
        return self._somewhere((top.name, f"def added(request, rows):\n    {body}"))

    def subclass(self):
        one, top = self._definition()
        if not isinstance(top, ast.ClassDef):
            return None
        body = self.chance.choice((f"def {one.name}(self):\n        return 1", "pass"))
        return self._somewhere((top.name, f"class Added({top.name}):\n    {body}"))

    def member(self):
        one = self._near(ast.ClassDef)
        if one is None:
            return None
        indent, code = " " * (one.col_offset + 4), self.chance.choice(MEMBERS)
        # A name that some code already asks of something.
        used = re.findall(r"\.([a-z]\w+)", "".join(self.files.values()))
        if used and self.chance.random() < 0.6:
            code = self.chance.choice(NAMED_MEMBERS).format(self.chance.choice(used))
        at = self.chance.choice((_first_line(one.body[0]), one.end_lineno))
        return self._with_lines(at, at, [indent + line for line in code.split("\n")])

    def top_level(self):
        """A module gains a name, which may hide another, or a definition moves in it."""
        used, (_, top) = self._near(ast.Name), self._definition()
        name = self.chance.choice(("added", "len", used.id if used else "Count"))
        other = self.chance.choice(sorted(self.files)).removesuffix(".py").replace("/", ".")
        if top and self.chance.random() < 0.2:
            first, end = _first_line(top), top.end_lineno
            return self._with_lines(
                first, len(self.lines), self.lines[end:] + self.lines[first:end]
            )
        code = [
            f"import json as {name}",
            f"{name} = 5",
            f"def {name}(*args):\n    return 1",
            f"class {name}:\n    pass",
            f"from {other} import {self.chance.choice((name, '*'))}",
            f"import {self.chance.choice(('sqlalchemy', 'rest_framework', 'flask', 'celery'))}",
            "from django.db.models import Count, F",
        ]
        at = self.chance.choice((_first_line(self.tree.body[0]), len(self.lines)))
        return self._with_lines(at, at, [self.chance.choice(code)])

    def template(self):
        line = self.lines[self.row - 1] if self.row <= len(self.lines) else ""
        other = self.chance.choice([p for p in sorted(self.files) if not p.endswith(".py")])
        choices = [
            [],
            [line, line],
            [f"  {line}"],
            [line.replace("count", "all")],
            [f'{{% include "{other.rpartition("templates/")[2]}" %}}', line],
            ["{% for added in rows %}", line, "{% endfor %}"],
        ]
        return self._with_lines(self.row - 1, self.row, self.chance.choice(choices))

    def django_settings(self):
        paths = [path for path in sorted(self.files) if "settings" in path and ".py" in path]
        path = self.chance.choice(paths or ["settings.py"])
        return {path: f"{self.files.get(path, '')}\n{self.chance.choice(SETTINGS)}\n"}

    def project_settings(self):
        if "pyproject.toml" not in self.files:
            return None
        names = re.findall(r"(?m)^class (\w+)\(.*(?:Model|Base)", "\n".join(self.files.values()))
        model = self.chance.choice(names or ["Missing"])
        choices = [f"bounded = ['{model}']", f"growing = ['{model}']", "dialect = 'mysql'"]
        choices += ["ignore = ['PGL2']", f"exclude = ['{self.path}']", "extend-select = ['PGL109']"]
        return {"pyproject.toml": f"[tool.pagelint]\n{self.chance.choice(choices)}\n"}


def _first_line(statement):
    return min(n.lineno for n in (statement, *getattr(statement, "decorator_list", ()))) - 1


def _parsed(text):
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None
