"""Being here, this file also puts the shared test helpers on the import path."""


def pytest_addoption(parser):
    parser.addoption(
        "--programs",
        type=int,
        default=200,
        help="how many composed programs the oracle runs for each of Django and SQLAlchemy",
    )
