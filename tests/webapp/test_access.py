import re
import uuid

import pytest
from django.test import Client

from tests.support import records
from webapp.models import Role
from webapp.urls import urlpatterns

pytestmark = pytest.mark.django_db

OPEN = ("healthz", "sign-in/", "sign-out/", "join/")
SCHEMA = "api/v1/openapi.json"  # The rest of the API has a walk of its own, in tests/shipping/test_api_access.py.
EXPECTED = {
    "anonymous": lambda route: route.startswith(OPEN),
    Role.EXPERT: lambda route: route == "" or route.startswith((*OPEN, "account/", "review/")),
    Role.RESEARCHER: lambda route: not route.startswith(("people/", "judges/", "integrations/")),
    Role.ADMIN: lambda route: True,
}
SAMPLES = {"int": "999999", "slug": "x", "uuid": str(uuid.uuid4())}


@pytest.mark.parametrize("role", EXPECTED)
@pytest.mark.parametrize("method", ["get", "post"])
def test_every_route_admits_only_its_roles(client, role, method):
    user = None if role == "anonymous" else records.make_user("someone", role)
    for route in (str(pattern.pattern) for pattern in urlpatterns):
        if user:
            client.force_login(user)
        response = getattr(client, method)("/" + re.sub(r"<(\w+):\w+>", lambda found: SAMPLES[found[1]], route))
        turned_away = response.status_code in (401, 403) or response.get("Location", "").startswith("/sign-in/?next=")
        assert turned_away != (method == "get" if route == SCHEMA else EXPECTED[role](route)), route


def test_a_form_from_another_site_is_refused():
    client = Client(enforce_csrf_checks=True)
    client.force_login(records.make_user("someone", Role.ADMIN))
    run = records.make_run()
    assert client.post(f"/runs/{run.pk}/stop/").status_code == 403


def test_a_fragment_request_after_signing_out_goes_to_the_sign_in_page(client):
    assert client.get("/runs/", headers={"HX-Request": "true"})["HX-Redirect"] == "/sign-in/"


def test_health_needs_no_account(client):
    assert client.get("/healthz").json() == {"status": "ok"}
