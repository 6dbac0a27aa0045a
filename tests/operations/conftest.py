import os
import uuid
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import connection

from tests.support import records
from tests.support.purging import clear_home
from webapp.models import Role


@pytest.fixture
def installation(transactional_db, tmp_path):
    """Makes the environment of a new, empty installation: on the stack under test, or else the embedded one."""
    databases = []

    def make(name="new home", *, embedded=False):
        env = os.environ | {"GRADELOOP_HOME": str(tmp_path / name), "DATABASE_URL": "", "BROKER_URL": ""}
        if connection.vendor == "postgresql" and not embedded:
            databases.append(f"restored_{uuid.uuid4().hex}")
            connection.cursor().execute(f"CREATE DATABASE {databases[-1]}")
            env["DATABASE_URL"] = urlsplit(settings.ENV.database_url)._replace(path=f"/{databases[-1]}").geturl()
        return env

    yield make
    for name in databases:
        connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def admin(client):
    """In an empty home, so that a search of it finds only what this test left."""
    clear_home()
    if connection.vendor == "sqlite":  # As most builds have it. Debian's overwrites what is deleted.
        connection.cursor().execute("PRAGMA secure_delete=OFF")
    client.force_login(records.make_user("boss", Role.ADMIN))
    return client
