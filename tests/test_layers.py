"""Each room of the package imports only the rooms that it is allowed to know."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pagelint

PACKAGE = Path(pagelint.__file__).parent
ORDER = [
    *("source", "findings", "project", "syntax", "flow", "orms", "libraries", "judge", "fixes"),
    *("rules", "run", "report", "api", "flake8_plugin", "server", "cli", "__main__", "__init__"),
]


def imports(file):
    """The dotted names below `pagelint` that a file imports, in functions too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, file
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.partition(".")[2] for name in names if name.startswith("pagelint."))


def files(room):
    return [PACKAGE / f"{room}.py"] if not (PACKAGE / room).is_dir() else room_files(room)


def room_files(room):
    return sorted((PACKAGE / room).rglob("*.py"))


ROOMS = sorted(path.stem for path in PACKAGE.iterdir() if path.stem != "__pycache__")


@pytest.mark.parametrize("room", [room for room in ROOMS if room != "py"])
def test_no_room_imports_a_later_one(room):
    later = set(ORDER[ORDER.index(room) + 1 :])
    backwards = [
        (file.name, name)
        for file in files(room)
        for name in imports(file)
        if name.split(".")[0] in later
    ]
    assert backwards == []


def text_uses(file):
    """The signs that a file reads or matches source text."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in ("re", "fnmatch"))
        elif isinstance(node, ast.ImportFrom) and node.module in ("re", "fnmatch"):
            yield node.module
        elif isinstance(node, ast.Attribute) and ast.unparse(node).endswith(
            ("index.sources", "evidence.text")
        ):
            yield ast.unparse(node)
    yield from (name for name in imports(file) if name.startswith(("syntax.", "source.facts")))


@pytest.mark.parametrize("room", ["judge", "rules"])
def test_judgements_and_rules_read_no_source_text(room):
    assert [(file.name, use) for file in files(room) for use in text_uses(file)] == []


def test_reading_source_text_is_noticed():
    assert {"re", "evidence.text"} <= {use for file in files("fixes") for use in text_uses(file)}


def test_flow_and_its_adapters_load_no_later_room():
    code = """
import sys
import pagelint.flow.roots
from pagelint.libraries import all_frameworks
from pagelint.orms import all_orms
all_orms(), all_frameworks()
print(*{name.split(".")[1] for name in sys.modules if name.startswith("pagelint.")})
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"orms", "libraries"} <= set(loaded) <= set(ORDER[: ORDER.index("judge")])
