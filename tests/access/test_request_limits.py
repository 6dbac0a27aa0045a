"""Limits on a request's size and rate, on a real web server."""

import socket

import httpx
import pytest
from django.conf import settings
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import records
from tests.support.api import Api
from tests.support.processes import serving
from webapp.admission.rates import Rates
from webapp.admission.sizes import UPLOAD_PAGES
from webapp.models import Role, Upload
from webapp.urls import urlpatterns

pytestmark = pytest.mark.django_db(transaction=True)

MB = 2**20


def browser_of(user, client, site):
    client.logout()
    client.force_login(user)
    csrf = "a" * 32
    cookies = {settings.SESSION_COOKIE_NAME: client.session.session_key, settings.CSRF_COOKIE_NAME: csrf}
    client.cookies.clear()
    headers = {"X-CSRFToken": csrf, "Accept": "text/html"}
    return httpx.Client(base_url=site, cookies=cookies, headers=headers, trust_env=False, timeout=60)


def rows(size):
    return {"file": ("rows.jsonl", b'{"prompt": "Hi"}\n' * (size // 17))}


def test_a_body_is_refused_past_the_limit_of_its_sender_and_its_page(start, client):
    _, site = serving(start, GRADELOOP_MAX_UPLOAD_MB="4")
    researcher = browser_of(records.make_user("rae", Role.RESEARCHER), client, site)
    expert = browser_of(records.make_user("ada", Role.EXPERT), client, site)

    def refusal(response):
        assert response.status_code == 413
        return response.text

    assert researcher.post("/datasets/new/", files=rows(4 * MB - 100)).status_code == 302
    assert "limit of 4 MB for a file" in refusal(researcher.post("/datasets/new/", files=rows(11 * MB)))
    assert "limit of 2.5 MB" in refusal(researcher.post("/rewards/new/", files=rows(3 * MB)))
    assert "20,000 fields" in refusal(researcher.post("/rewards/new/", data={"a": ["1"] * 20_001}))
    assert "may not upload" in refusal(expert.post("/datasets/new/", files=rows(3 * MB)))
    with_no_length = httpx.post(f"{site}/sign-in/", content=iter([bytes(40_000)] * 2), trust_env=False)
    assert "64 kB at most" in refusal(with_no_length)
    assert Upload.objects.count() == 1

    with socket.create_connection(("127.0.0.1", httpx.URL(site).port), timeout=60) as sender:
        sender.sendall(b"POST /api/v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert sender.recv(12) == b"HTTP/1.1 413"  # Before any of it is sent.


def test_each_account_token_and_stranger_has_a_rate_of_their_own(start, client):
    _, site = serving(start, GRADELOOP_REQUESTS_PER_MINUTE="2", GRADELOOP_ANONYMOUS_REQUESTS_PER_MINUTE="1")
    script = Api.of()
    owner, stranger = browser_of(script.user, client, site), httpx.Client(base_url=site, trust_env=False)
    bearer = {"Authorization": f"Bearer {script.token}"}

    answers = [stranger.get("/api/v1/me", headers=bearer) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert "limit of 2 requests a minute" in answers[-1].json()["message"]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 30
    assert [owner.get("/account/").status_code for _ in range(3)] == [200, 200, 429]
    assert "<h1>Too many requests</h1>" in owner.get("/account/").text
    assert [stranger.get("/sign-in/").status_code for _ in range(2)] == [200, 429]
    assert {stranger.get(path).status_code for path in ("/healthz", "/static/gradeloop.css")} == {200}
    with pytest.raises(InvalidStatus, match="429"):
        connect(f"ws{site.removeprefix('http')}/ws/runs/1/", origin=site, proxy=None)


def test_an_allowance_can_be_spent_at_once_and_returns_evenly():
    now = 0
    rates = Rates(lambda: now)
    for _ in range(6):
        assert rates.wait_for("ada", 6) == 0
        rates.count("ada", 6)
    assert (rates.wait_for("ada", 6), rates.wait_for("bo", 6), rates.wait_for("ada", 0)) == (10, 0, 0)
    now = 10
    assert rates.wait_for("ada", 6) == 0
    rates.count("ada", 6)
    assert rates.wait_for("ada", 6) == 10


def test_every_page_with_a_file_field_may_be_sent_files(researcher):
    plain = [route for route in urlpatterns if "<" not in str(route.pattern)]
    with_files = {route.name for route in plain if b'type="file"' in researcher.get(f"/{route.pattern}").content}
    assert with_files - {"import_reward"} == set(UPLOAD_PAGES) - {"upload_dataset_version"}
