"""Being here, this file also puts the shared test helpers on the import path."""

import pytest

from pagelint.source.limits import own_process

own_process()


@pytest.fixture(autouse=True)
def _mute(request, monkeypatch):
    """With --mute no rule reports anything, so a test that passes shows nothing about the rules."""
    if request.config.getoption("--mute"):
        monkeypatch.setattr("pagelint.run.pipeline._checked", lambda *_: ())


def pytest_addoption(parser):
    parser.addoption("--mute", action="store_true", help="run with rules that report nothing")
    parser.addoption(
        "--programs",
        type=int,
        default=200,
        help="how many composed programs the oracle runs for each of Django and SQLAlchemy",
    )
