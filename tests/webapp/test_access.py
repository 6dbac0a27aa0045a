import re
import uuid
from contextlib import suppress

import pytest
from django.test import Client
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import records
from tests.support.processes import serving
from webapp.asgi import sockets
from webapp.models import Chat, Role
from webapp.urls import urlpatterns

pytestmark = pytest.mark.django_db

OPEN = ("healthz", "readyz", "metrics", "sign-in/", "sign-out/", "join/", "reset/", "sign-on/")
SCHEMA = "api/v1/openapi.json"  # The rest of the API has a walk of its own, in tests/shipping/test_api_access.py.
EXPECTED = {
    "anonymous": lambda route: route.startswith(OPEN),
    Role.EXPERT: lambda route: route == "" or route.startswith((*OPEN, "account/", "review/")),
    Role.RESEARCHER: lambda route: not route.startswith(("people/", "judges/", "integrations/", "purges/")),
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


@pytest.mark.django_db(transaction=True)
def test_every_socket_admits_only_its_roles(start):
    _, site = serving(start)
    admitted = set()
    for role in EXPECTED:
        browser, user = Client(), records.make_user(role, Role.ADMIN if role == "anonymous" else role)
        if role != "anonymous":
            browser.force_login(user)
        ids = {"run_id": records.make_run().pk, "chat_id": Chat.objects.create(created_by=user).pk}
        cookie = {"Cookie": browser.cookies.output(attrs=[], header="")}
        for route in sockets.routes:
            path = re.sub(r"<int:(\w+)>", r"{\1}", str(route.pattern)).format(**ids)
            address = f"ws{site.removeprefix('http')}/{path}"
            with suppress(InvalidStatus), connect(address, origin=site, additional_headers=cookie, proxy=None):
                admitted.add((str(route.pattern), role))
    assert admitted == {(str(route.pattern), role) for route in sockets.routes for role in ("admin", "researcher")}


def test_every_route_and_socket_declares_its_rule():
    handlers = [route.callback for route in urlpatterns] + [route.callback.consumer_class for route in sockets.routes]
    assert [handler for handler in handlers if not getattr(handler, "allowed_roles", None)] == []


def test_a_form_from_another_site_is_refused():
    client = Client(enforce_csrf_checks=True)
    client.force_login(records.make_user("someone", Role.ADMIN))
    run = records.make_run()
    assert client.post(f"/runs/{run.pk}/stop/").status_code == 403


def test_a_fragment_request_after_signing_out_goes_to_the_sign_in_page(client):
    assert client.get("/runs/", headers={"HX-Request": "true"})["HX-Redirect"] == "/sign-in/"


def test_health_needs_no_account(client):
    assert client.get("/healthz").json() == {"status": "ok"}
