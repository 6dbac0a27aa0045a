import pytest
from django.conf import settings as django_settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.support import records
from tests.support.processes import Started
from webapp.models import Role


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """SQLite is tested as a file, as it is used, so that threads and other processes can share it."""
    database = django_settings.DATABASES["default"]
    if "sqlite" in database["ENGINE"]:
        database.setdefault("TEST", {})["NAME"] = str(django_settings.ENV.home / "test.sqlite3")


@pytest.fixture(scope="session")
def tiny_model():
    """The folder of a tiny, random chat model. It lies under a root that pages may name."""
    from tests.support.tiny_models import save_tiny_model

    return save_tiny_model(django_settings.ENV.folder("models") / "tiny")


@pytest.fixture(scope="session")
def guessing_model():
    from tests.support.guessing import save_guessing_model

    return save_guessing_model(django_settings.ENV.folder("models") / "guesser")


@pytest.fixture(autouse=True)
def _spare_what_is_slow_by_design(request, monkeypatch):
    """Each hash would take a third of a second, and each test client would index all the static files."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(PBKDF2PasswordHasher, "iterations", 1)
        monkeypatch.setattr(django_settings, "SERVESTATIC_AUTOREFRESH", True, raising=False)


@pytest.fixture
def configure(monkeypatch):
    """Changes the operator's settings for one test."""

    def change(**values):
        for name, value in values.items():
            monkeypatch.setattr(django_settings.ENV, name, value)

    return change


@pytest.fixture
def researcher(db, client):
    """A client that is signed in as a researcher."""
    client.force_login(records.make_user("researcher", Role.RESEARCHER))
    return client


@pytest.fixture
def start(tmp_path):
    """Starts commands that are ended, with all their children, when the test is over."""
    started = []

    def start(command, env, **options):
        started.append(Started(command, env, tmp_path / f"output-{len(started)}.log", **options))
        return started[-1]

    yield start
    for command in started:
        command.close()
        print(command.output)
