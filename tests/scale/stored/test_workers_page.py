from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support import records
from tests.support.api import Api
from tests.support.fleet import gpu, start_next, worker
from tests.support.processes import refreshed
from webapp.actions.workers import forget_silent_workers
from webapp.models import Follower, Role, Run, Worker
from webapp.preflight import check_launch

pytestmark = pytest.mark.django_db


@pytest.fixture
def runs():
    worker("busy", "a", gpu("b", filled=True), address="10.0.0.1")
    worker("gone", "c")
    Worker.objects.filter(name="gone").update(silent_from=timezone.now() - timedelta(minutes=1))
    made = records.make_run(name="<b>Holder</b>"), records.make_run(name="Large", devices=4), records.make_run()
    start_next("busy")
    return made


def test_the_page_shows_devices_their_holders_and_why_runs_wait(researcher, runs):
    page = researcher.get("/workers/").text
    for shown in (
        *("10.0.0.1", "79.0\xa0GB", "&lt;b&gt;Holder", "Filled by another program", "Silent"),
        *("Needs 4 devices; the workers have 2.", "Needs 1 device; none is free."),
    ):
        assert shown in page


def test_a_long_queue_takes_no_more_queries(researcher, runs, django_assert_max_num_queries):
    for _ in range(10):
        records.make_run()
    with django_assert_max_num_queries(10):
        researcher.get("/workers/")


def test_a_priority_is_changed_on_the_page(researcher, runs):
    _, large, small = runs
    page = researcher.post(f"/runs/{small.pk}/priority/", {"priority": "7"}, follow=True).text
    assert page.index(f"queued-{small.pk}") < page.index(f"queued-{large.pk}")
    for bad in ("101", "soon"):
        page = researcher.post(f"/runs/{small.pk}/priority/", {"priority": bad}, follow=True).text
        assert "Use a whole number from -100 to 100." in page
    assert refreshed(small).priority == 7


def test_a_priority_is_set_at_launch(researcher):
    inputs = {"dataset": records.make_dataset().pk, "reward": records.make_reward().pk}
    researcher.post("/runs/new/", {"model": "some/model", "priority": "-3", **inputs})
    assert Run.objects.get().priority == -3


def test_the_api_lists_workers_and_reorders_the_queue(runs):
    holder, large, small = runs
    client = Api.of(Role.RESEARCHER).client

    def send(method, path, body):
        return getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json")

    def queue():
        return [(each["run_id"], each["fits"]) for each in client.get("/api/v1/workers/queue").json()["items"]]

    busy, gone = client.get("/api/v1/workers").json()["items"]
    assert (busy["state"], busy["address"], gone["state"]) == ("ready", "10.0.0.1", "silent")
    assert [(device["run_id"], device["filled"]) for device in busy["devices"]] == [(holder.pk, False), (None, True)]

    assert send("patch", f"runs/{small.pk}", {"priority": 1}).json()["priority"] == 1
    assert queue() == [(small.pk, True), (large.pk, False)]
    assert send("patch", f"workers/queue/{large.pk}", {"priority": 2}).status_code == 204
    inputs = {"dataset_version_id": small.dataset_version_id, "reward_version_id": small.reward_version_id}
    urgent = send("post", "runs", {**inputs, "settings": {"model": "some/model"}, "priority": 3}).json()
    assert [run_id for run_id, _ in queue()] == [urgent["id"], large.pk, small.pk]
    assert send("patch", f"runs/{small.pk}", {"priority": 500}).json()["field"] == "priority"


def test_the_preflight_warns_of_too_few_devices(runs):
    large = runs[1]

    def finding():
        found = check_launch(large.spec, large.dataset_version, large.reward_version)
        return next((each.level, each.text) for each in found if each.subject == "Devices")

    assert finding() == ("warning", "Needs 4 devices; the workers have 2. It will wait until more workers start.")
    worker("more", "d", "e")
    assert finding()[0] == "good"


def test_the_log_shows_every_node(researcher):
    worker("leader", "a")
    worker("follower", "b")
    run = records.make_run(devices=2)
    start_next("leader")
    log = Follower.objects.get().log_path
    log.parent.mkdir(parents=True)
    log.write_text("said by <node 1>")
    assert "said by &lt;node 1&gt;" in researcher.get(f"/runs/{run.pk}/log/").text
    assert researcher.get(f"/runs/{run.pk}/log/1/1/").status_code == 200
    assert researcher.get(f"/runs/{run.pk}/log/1/2/").status_code == 404


def test_a_silent_worker_is_forgotten_after_an_hour(runs):
    forget_silent_workers()
    assert Worker.objects.count() == 2
    Worker.objects.filter(name="gone").update(silent_from=timezone.now() - timedelta(minutes=61))
    forget_silent_workers()
    assert Worker.objects.get().name == "busy"
