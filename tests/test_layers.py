"""No stage imports a later one."""

import ast
import subprocess
import sys
from pathlib import Path

import pagelint

PACKAGE = Path(pagelint.__file__).parent
# Plain data that every stage may use.
SHARED = {"findings", "job"}
ORDER = [
    *("source", "project", "flow", "orms", "frameworks", "evidence", "per_row"),
    *("paging", "counters", "figures", "indexes", "checklist", "fixes", "rules"),
    *("pipeline", "analysis", "settings", "suppression", "baseline", "plan", "review"),
    *("report", "fixing", "api", "flake8_plugin", "cli", "__main__", "__init__"),
]


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "pagelint":
            for alias in node.names:
                yield f"{node.module}.{alias.name}".split(".")[1]


def test_imports_follow_the_pipeline():
    backwards = []
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if part not in SHARED:
            # The adapters also spell fixes. The next test shows that flow does not load those.
            last = ORDER.index("fixes" if part == "orms" else part)
            others = set(imported_parts(file)) - SHARED - {"__version__"}
            backwards += [(file.name, other) for other in others if ORDER.index(other) > last]
    assert backwards == []


def test_flow_and_its_adapters_load_no_later_stage():
    code = """
import sys
import pagelint.flow.roots
from pagelint.frameworks import all_frameworks
from pagelint.orms import all_orms
all_orms(), all_frameworks()
print(*{name.split(".")[1] for name in sys.modules if name.startswith("pagelint.")})
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - SHARED == {"source", "project", "flow", "orms", "frameworks"}
