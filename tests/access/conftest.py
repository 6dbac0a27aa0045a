import pytest

from tests.support import records
from webapp.models import Role


@pytest.fixture
def admin(db, client):
    client.force_login(records.make_user("boss", Role.ADMIN))
    return client
