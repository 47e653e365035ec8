import pytest
from cli_support import MODELS, Project


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TERM", "GITHUB_WORKSPACE", "CI_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    # Set when the tests run inside a git hook.
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def bare(tmp_path):
    return Project(tmp_path.resolve())


@pytest.fixture
def shop(bare):
    bare.write("pyproject.toml", "")
    bare.write("shop/__init__.py", "")
    bare.write("shop/models.py", MODELS)
    return bare
