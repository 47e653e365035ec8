"""`pagelint server`, through a real client."""

import ast
import asyncio
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
import pytest_asyncio
from cli_support import MODELS, ORDERED, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW, Project
from lsprotocol import types
from marks import read_project
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, client_capabilities

pytestmark = pytest.mark.asyncio

CASES = Path(__file__).parents[2] / "test_fixtures" / "cases"
SEVERITIES = {"error": 1, "warning": 2, "advice": 4}
RUN_ONCE = "shop/migrations/0002_report.py"
PAGED = """\
from django.http import JsonResponse

from shop.models import Book


def books(request):
    start = int(request.GET["start"])
    page = Book.objects.order_by("pk")[start:][:20]
    return JsonResponse({"ids": [book.pk for book in page], "total": Book.objects.count()})
"""


class Editor:
    """Holds the buffers, and applies edits to them as an editor would."""

    def __init__(self, client, root):
        self.client, self.root, self.texts, self.version = client, root, {}, 0

    def uri(self, path):
        return (self.root / path).as_uri()

    def name(self, path):
        return types.TextDocumentIdentifier(self.uri(path))

    def open(self, path, text=None):
        self.texts[path] = (self.root / path).read_bytes().decode() if text is None else text
        item = types.TextDocumentItem(self.uri(path), "python", self.version, self.texts[path])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, path, text):
        self.texts[path], self.version = text, self.version + 1
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.uri(path)),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def close(self, path):
        del self.texts[path]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.name(path)))

    def changed_on_disk(self, path):
        event = types.FileEvent(self.uri(path), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    async def hover(self, path, line=0, character=0):
        params = types.HoverParams(self.name(path), types.Position(line, character))
        answer = await asyncio.wait_for(self.client.text_document_hover_async(params), 120)
        return answer and answer.contents.value

    async def diagnostics(self):
        await self.hover("none.py")  # it is answered once the diagnostics are up to date
        return {
            Path(to_fs_path(uri)).relative_to(self.root).as_posix(): list(found)
            for uri, found in self.client.diagnostics.items()
            if found
        }

    async def found(self):
        found = await self.diagnostics()
        return sorted(f"{p}:{d.range.start.line + 1} {d.code}" for p in found for d in found[p])

    async def actions(self, path, row, only=None):
        line = types.Range(types.Position(row - 1, 0), types.Position(row - 1, 999))
        params = types.CodeActionParams(self.name(path), line, types.CodeActionContext([], only))
        return await self.client.text_document_code_action_async(params) or []

    async def apply(self, path, row, words, only=None):
        [action] = [one for one in await self.actions(path, row, only) if words in one.title]
        for change in action.edit.document_changes:
            file = Path(to_fs_path(getattr(change, "text_document", change).uri))
            name = file.relative_to(self.root).as_posix()
            if isinstance(change, types.CreateFile):
                file.touch()
            elif name in self.texts:
                self.type(name, edited(self.texts[name], change.edits))
            else:
                file.write_bytes(edited(file.read_bytes().decode(), change.edits).encode())
                self.changed_on_disk(name)
        return action


def edited(text, edits):
    units = [line.encode("utf-16-le") for line in re.findall(r".*\n|.+", text)]

    def offset(at):
        return sum(map(len, units[: at.line])) + 2 * at.character

    data = b"".join(units)
    for edit in reversed(edits):
        new = edit.new_text.encode("utf-16-le")
        data = data[: offset(edit.range.start)] + new + data[offset(edit.range.end) :]
    return data.decode("utf-16-le")


@pytest_asyncio.fixture
async def editor(shop):
    client = await ClientServerConfig([sys.executable, "-m", "pagelint", "server"]).start()
    client.registered = []
    client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda p: client.registered.append(p))
    folders = [types.WorkspaceFolder(shop.root.as_uri(), "shop")]
    capabilities = client_capabilities("visual-studio-code")
    await client.initialize_session(types.InitializeParams(capabilities, workspace_folders=folders))
    yield Editor(client, shop.root)
    await client.shutdown_session()
    await client.stop()
    assert client._server.returncode == 0


async def test_diagnostics_follow_the_buffer(editor, shop):
    shop.write("a.py", "")
    editor.open("a.py", PER_ROW.replace("print(", "print('\U0001f600\f', "))
    [one] = (await editor.diagnostics())["a.py"]
    assert str(one.range) == "5:21-5:41"  # the emoji is two units
    assert (one.code, one.source) == ("PGL101", "pagelint")
    assert one.message.endswith("(per-row-count)")
    assert [place.location.range.start.line for place in one.related_information] == [4]
    editor.type("a.py", ORDERED)
    assert await editor.found() == ["a.py:5 PGL111"]
    editor.close("a.py")
    assert await editor.found() == []
    [reports] = editor.client.progress_reports.values()
    assert (reports[0].kind, reports[-1].kind) == ("begin", "end")


async def test_an_edit_updates_a_template_and_a_broken_buffer_changes_nothing(editor, shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    for path in (TEMPLATE_PATH, "shop/views.py", "shop/models.py"):
        editor.open(path)
    assert await editor.found() == [f"{TEMPLATE_PATH}:2 PGL101"]
    editor.type("shop/models.py", f"{MODELS}def (")
    editor.type(TEMPLATE_PATH, f"{{% if %}}{TEMPLATE}")
    assert await editor.found() == [f"{TEMPLATE_PATH}:2 PGL101"]
    assert await editor.actions(TEMPLATE_PATH, 2) == []
    editor.type(TEMPLATE_PATH, TEMPLATE)
    editor.type("shop/views.py", VIEW.replace("all()", "prefetch_related('books')"))
    assert await editor.found() == []
    assert editor.client.messages == []


async def test_buffers_that_are_not_plain_source(editor):
    editor.open("README.md", "{% if")
    editor.open("hex.py", "# coding: hex\n")
    editor.open("large.py", "x = 1\n" * 400_000)
    editor.open("new folder/é #.py", f"# coding: latin-1\r\n{PER_ROW}".replace("print(", "f('é', "))
    item = types.TextDocumentItem("untitled:Untitled-1", "python", 0, PER_ROW)
    editor.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    assert await editor.found() == [
        *("hex.py:1 PGL001", "large.py:1 PGL001", "new folder/é #.py:7 PGL101")
    ]
    assert editor.client.messages == []


async def test_a_file_outside_the_workspace_is_left_alone(editor, tmp_path_factory):
    library = Project(tmp_path_factory.mktemp("library").resolve())
    file = library.write("code.py", MODELS + PER_ROW.partition("\n")[2])
    editor.open(file)
    editor.open("inside.py", file.read_text())
    assert [found.split(":")[0] for found in await editor.found()] == ["inside.py"]
    assert list(library.root.iterdir()) == [file]


async def test_only_the_last_of_many_edits_counts(editor):
    editor.open("new.py", "")
    for blank_lines in range(40):
        editor.type("new.py", "\n" * blank_lines + PER_ROW)
    assert await editor.found() == ["new.py:45 PGL101"]


async def test_settings_the_baseline_and_files_on_disk_are_followed(editor, shop):
    shop.write("a.py", PER_ROW)
    shop.write(RUN_ONCE, PER_ROW)
    editor.open("a.py")
    editor.open(RUN_ONCE)
    assert await editor.found() == ["a.py:6 PGL101", f"{RUN_ONCE}:6 PGL101"]
    [advice] = (await editor.diagnostics())[RUN_ONCE]
    assert advice.severity == types.DiagnosticSeverity.Hint
    [registration] = editor.client.registered[0].registrations
    assert "pagelint-baseline.json" in str(registration.register_options)

    async def after(path):
        editor.changed_on_disk(path)
        return await editor.found()

    shop.settings('level = "warning"')
    assert await after("pyproject.toml") == ["a.py:6 PGL101"]
    shop.write("shop/models.py", MODELS.replace('"books"', '"titles"'))
    assert await after("shop/models.py") == []
    shop.write("shop/models.py", MODELS)
    assert await after("shop/models.py") == ["a.py:6 PGL101"]
    shop.check("--write-baseline")
    assert await after("pagelint-baseline.json") == []
    shop.settings("selcet = []")
    assert await after("pyproject.toml") == await after("a.py") == []
    [message] = editor.client.messages
    assert "did you mean `select`?" in message.message


async def test_each_workspace_folder_is_its_own_project(editor, shop):
    (shop.root / "pyproject.toml").unlink()
    for folder, models in (("one", MODELS), ("two", MODELS.replace('"books"', '"titles"'))):
        shop.write(f"{folder}/shop/models.py", models)
        shop.write(f"{folder}/shop/views.py", VIEW)
        shop.write(f"{folder}/{TEMPLATE_PATH}", TEMPLATE)
        editor.open(f"{folder}/{TEMPLATE_PATH}")
    added = [types.WorkspaceFolder(editor.uri(name), name) for name in ("one", "two")]
    event = types.WorkspaceFoldersChangeEvent(added, [types.WorkspaceFolder(editor.uri(""), "")])
    params = types.DidChangeWorkspaceFoldersParams(event)
    editor.client.workspace_did_change_workspace_folders(params)
    assert await editor.found() == [f"one/{TEMPLATE_PATH}:2 PGL101"]
    shop.write("two/pyproject.toml", "[tool.pagelint]\nlevel = 3\n")
    editor.changed_on_disk("two/pyproject.toml")
    assert await editor.found() == [f"one/{TEMPLATE_PATH}:2 PGL101"]
    assert len(editor.client.messages) == 1


async def test_a_fix_across_files_is_what_the_command_line_makes(editor, shop):
    view = VIEW.replace("\n", "\r\n").rstrip()
    shop.write("shop/views.py", view)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    editor.open(TEMPLATE_PATH)
    action = await editor.apply(TEMPLATE_PATH, 2, "(unsafe)")
    assert not action.is_preferred
    assert await editor.found() == []
    fixed = shop.read("shop/views.py"), editor.texts[TEMPLATE_PATH]
    shop.write("shop/views.py", view)
    shop.check("--fix", "--unsafe-fixes")
    assert fixed == (shop.read("shop/views.py"), shop.read(TEMPLATE_PATH)) != (view, TEMPLATE)


async def test_noqa_bounded_and_hover(editor, shop):
    shop.write("pyproject.toml", "# kept\n[tool.pagelint]\nbounded = 'Author'\n")
    editor.open("shop/views.py", PAGED)
    assert await editor.found() == ["shop/views.py:8 PGL201", "shop/views.py:9 PGL104"]
    text = await editor.hover("shop/views.py", 7, 20)
    assert "**PGL201 offset-pagination**" in text
    assert "```python\n" in text
    assert await editor.hover("shop/views.py", 0, 3) is None
    await editor.apply("shop/views.py", 9, "PGL104: Accept")
    assert await editor.found() == ["shop/views.py:8 PGL201"]
    await editor.apply("shop/views.py", 8, "bounded")
    assert await editor.found() == []
    assert shop.read("pyproject.toml") == (
        '# kept\n[tool.pagelint]\nbounded = ["Author", "shop.Book"]\n'
    )
    (shop.root / "pyproject.toml").unlink()
    editor.changed_on_disk("pyproject.toml")
    await editor.apply("shop/views.py", 8, "bounded")
    assert shop.read("pyproject.toml") == '[tool.pagelint]\nbounded = ["shop.Book"]\n'


async def test_fix_all_applies_the_safe_fixes_only(editor, shop):
    shop.settings('select = ["PGL1"]')
    text = f"{PER_ROW}\n\ndef some():\n    return Author.objects.order_by('name').count() > 0\n"
    text += "\n\ndef total():\n    return Author.objects.order_by('name').count()\n"
    shop.write("a.py", text)
    editor.open("a.py")
    await editor.apply("a.py", 1, "all safe", only=["source.fixAll"])
    shop.check("--fix")
    assert editor.texts["a.py"] == shop.read("a.py") != text
    assert await editor.found() == ["a.py:6 PGL101"]


EDITS = [
    ("\n", "\n\n"),
    (".all()", ".prefetch_related('x')"),
    (".count()", ".exists()"),
    ("related_name=", "verbose_name="),
    ("order_by(", "filter("),
    ("class ", "class X"),
    ("def ", "def x"),
    ("import ", "import x, "),
    ("    return ", "    x = 1\n    return "),
]


async def test_after_any_steps_the_diagnostics_are_those_of_a_cold_check(
    editor, shop, tmp_path_factory
):
    chance = random.Random(3)
    cases = sorted(CASES.iterdir())
    for case in chance.sample(cases, 6):
        for path, text in read_project(case).items():
            shop.write(path, text)
    paths = sorted(read_project(shop.root))
    gone, seen = {}, set()
    for _ in range(30):
        for _ in range(3):
            take_a_step(chance, editor, shop, chance.choice(paths), gone)
        found = await editor.diagnostics()
        shown = [
            (path, d.range.start.line + 1, d.range.start.character + 1, d.code, d.severity, text)
            for path in found
            for d in found[path]
            for text in [d.message.rpartition(" (")[0]]
        ]
        cold = Project(tmp_path_factory.mktemp("cold").resolve())
        skipped = shutil.ignore_patterns(".pagelint_cache")
        shutil.copytree(shop.root, cold.root, ignore=skipped, dirs_exist_ok=True)
        for path, text in editor.texts.items():
            cold.write(path, text)
        rows = cold.json("--level=advice", "--no-cache", *editor.texts) if editor.texts else []
        assert sorted(shown) == sorted(
            (
                Path(row["filename"]).relative_to(cold.root).as_posix(),
                *(row["location"]["row"], row["location"]["column"], row["code"]),
                *(SEVERITIES[row["level"]], row["message"]),
            )
            for row in rows
        )
        seen.add(frozenset(shown))
    assert len(seen) > 8


def take_a_step(chance, editor, shop, path, gone):
    def edit(text):
        for old, new in chance.sample(EDITS, len(EDITS)):
            changed = text.replace(old, new, 1)
            try:
                if old in text and (not path.endswith(".py") or ast.parse(changed)):
                    return changed
            except SyntaxError:
                continue
        return text

    draw = chance.random()
    if path in editor.texts:
        editor.close(path) if draw < 0.2 else editor.type(path, edit(editor.texts[path]))
    elif path in gone:
        shop.write(path, gone.pop(path))
        editor.changed_on_disk(path)
    elif draw < 0.7:
        editor.open(path)
    elif draw < 0.85:
        shop.write(path, edit(shop.read(path)))
        editor.changed_on_disk(path)
    else:
        gone[path] = shop.read(path)
        (shop.root / path).unlink()
        editor.changed_on_disk(path)
