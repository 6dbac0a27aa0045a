import json
import logging
import re
from pathlib import Path

import httpx
import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import RequestFactory
from django.urls import resolve
from prometheus_client.parser import text_string_to_metric_families

from tests.support import records
from tests.support.processes import GRADELOOP, free_port, on_test_database, refreshed, wait_for, wait_until_healthy
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import Role, RunState
from webapp.monitoring.logs import HarmlessPaths, JsonLines, PlainLines

pytestmark = pytest.mark.django_db(transaction=True)

TOKEN = "metrics-1234"


def scrape(client):
    return list(
        text_string_to_metric_families(client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text)
    )


def test_readiness_names_what_is_wrong_and_nothing_more(client, configure, tmp_path):
    assert client.get("/readyz").json()["status"] == "ok"
    configure(broker_url=f"redis://:a-password@127.0.0.1:{free_port()}/0", home=tmp_path / "unmounted")
    recorder = MigrationRecorder(connection)
    recorder.record_applied("webapp", "9999_later")
    try:
        answer = client.get("/readyz")
    finally:
        recorder.record_unapplied("webapp", "9999_later")
    checks = {"database": "ok", "migrations": "from a later version", "broker": "not answering", "home": "not writable"}
    assert (answer.status_code, answer.json()) == (503, {"status": "not ready", "checks": checks})


def test_metrics_need_their_own_token(researcher, configure):
    assert researcher.get("/metrics").status_code == 404
    configure(metrics_token=TOKEN)
    assert researcher.get("/metrics").status_code == 401
    assert researcher.get("/metrics", headers={"Authorization": "Bearer métrics"}).status_code == 401


def test_metrics_count_runs_and_requests_by_route(researcher, configure):
    configure(metrics_token=TOKEN)

    def value(name, **labels):
        samples = (sample for family in scrape(researcher) for sample in family.samples)
        return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))

    runs = [records.make_run() for _ in range(3)]
    records.claimed(runs[0])
    pages = {"route": "run", "method": "GET", "status": "200"}
    before = value("gradeloop_http_requests_total", **pages)
    for run in runs:
        researcher.get(f"/runs/{run.pk}/")
    assert value("gradeloop_http_requests_total", **pages) == before + 3
    assert [value("gradeloop_runs", state=state) for state in ("queued", "running", "failed")] == [2, 1, 0]


def test_the_manual_names_every_metric(client, configure):
    configure(metrics_token=TOKEN)
    named = set(re.findall(r"`(gradeloop_\w+)", (Path(__file__).parents[2] / "docs/monitoring.md").read_text()))
    ours = {family.name for family in scrape(client) if re.fullmatch(r"gradeloop_\w+(?<!_created)", family.name)}
    assert ours == {name.removesuffix("_total") for name in named}


@pytest.mark.parametrize("formatter", [PlainLines, JsonLines])
def test_a_failure_is_logged_with_no_link_or_key(formatter, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-12345678")
    request = RequestFactory().get("/reset/the-token/")
    request.resolver_match = resolve(request.path)
    error = ValueError("Bad key sk-12345678")
    record = logging.LogRecord("django", logging.ERROR, "", 0, "Failed: %s", (request.path,), (ValueError, error, None))
    record.request = request
    HarmlessPaths().filter(record)
    line = formatter().format(record)
    assert "Failed: /reset/<slug:token>/" in line
    assert "Bad key [secret]" in line
    assert "the-token" not in line


@pytest.mark.slow
def test_in_the_json_format_every_line_of_every_process_is_json(start, tiny_model):
    port, run = free_port(), records.make_run(tiny_model, steps=1)
    up = start([GRADELOOP, "up", "--port", str(port)], on_test_database(GRADELOOP_LOG_FORMAT="json"))
    site = f"http://127.0.0.1:{port}"
    wait_until_healthy(site)
    token = issue_sign_in_link(records.make_user("rae", Role.RESEARCHER))
    with httpx.Client(base_url=site, trust_env=False) as browser:
        browser.get(f"/sign-in/{token}/")
        request_id = browser.get(f"/runs/{run.pk}/").headers["X-Request-ID"]
    wait_for(lambda: refreshed(run).state == RunState.SUCCEEDED and "The attempt ended." in up.output)
    assert up.press_ctrl_c() == 0

    lines = list(map(json.loads, up.output.splitlines()))
    (page,) = (line for line in lines if line.get("request_id") == request_id)
    assert (page["route"], page["status"], page["run"]) == ("/runs/<int:pk>/", 200, run.pk)
    (ended,) = (line for line in lines if line["message"] == "The attempt ended.")
    assert (ended["run"], ended["attempt"], ended["outcome"]) == (run.pk, 1, "succeeded")
    assert re.findall(r"/sign-in/[\w-]+/", up.output) == []
