"""A worker with nothing new to do asks little of the database, and still notices what it should."""

import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.audits import check_audits_until
from jobs.devices import Device
from jobs.dispatch import next_work
from jobs.duty import Duty
from jobs.reconciler import reconcile_until
from jobs.summaries import store_summaries_until
from tests.support import records
from tests.support.evaluations import questions
from tests.support.fleet import start_next, worker
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.runs import stop_run
from webapp.candidates import candidate_for_page
from webapp.models import Attempt, Audit, Errand, ErrandState, Evaluation, Follower, JudgeEndpoint

pytestmark = pytest.mark.django_db

PAST = timezone.now() - timedelta(minutes=1)


class Turns(threading.Event):
    """Lets a loop go round at once. Something happens in its first pause, and it ends at its third."""

    def __init__(self, happening=lambda: None):
        super().__init__()
        self._happening = happening
        self.queries = []

    def wait(self, timeout=None):
        if not self.queries:
            self._happening()
        self.queries.append(len(connection.queries))
        if len(self.queries) == 3:
            self.set()
        return self.is_set()


@pytest.fixture
def duty():
    duty = Duty(threading.Event())
    duty.devices = {name: Device(name, None) for name in "ab"}
    duty.report()
    return duty


def served_evaluation():
    JudgeEndpoint.objects.create(name="Served", url="http://127.0.0.1:9/v1", model="served")
    reward = records.make_reward({"kind": "exact_match"}, name="exact")
    return launch_evaluation(candidate_for_page("endpoint:served"), questions(3), reward, wake=False, split="train")


@pytest.mark.parametrize("loop", [reconcile_until, check_audits_until, store_summaries_until])
def test_an_idle_turn_is_one_query(loop, monkeypatch):
    monkeypatch.setattr("jobs.pacing.Pace.is_due", True)
    records.claimed(records.make_run())
    with CaptureQueriesContext(connection):
        loop(turns := Turns())
    assert turns.queries[2] - turns.queries[1] == 1


def test_a_full_worker_does_not_go_down_the_queue_but_for_an_evaluation(duty, django_assert_num_queries):
    for _ in range(5):
        records.make_run()
    assert [bool(next_work(duty)) for _ in range(3)] == [True, True, False]
    with django_assert_num_queries(2):
        next_work(duty)
        duty.report()
    evaluation = served_evaluation()
    assert next_work(duty)
    assert evaluation.run.attempts.exists()


@pytest.mark.parametrize(
    ("model", "change"), [(Attempt, {"outcome": "interrupted"}), (Follower, {"ended": True})], ids=["leader", "node"]
)
def test_the_reconciler_notices_a_lease_that_lapses(model, change):
    worker("leader", "a")
    worker("follower", "b")
    records.make_run(devices=2)
    start_next("leader")
    reconcile_until(Turns(lambda: model.objects.update(lease_expires_at=PAST)))
    assert model.objects.filter(**change).exists()


def test_the_reconciler_notices_an_abandoned_errand():
    reconcile_until(Turns(lambda: Errand.objects.create(request={}, state=ErrandState.RUNNING, lease_expires_at=PAST)))
    assert Errand.objects.get().state == ErrandState.QUEUED


def test_an_audit_that_falls_due_is_checked():
    check_audits_until(Turns(lambda: Audit.objects.create(run=records.make_run(), requested=1)))
    assert Audit.objects.get().checked


def test_an_evaluation_that_is_stopped_in_the_queue_is_summarised():
    store_summaries_until(Turns(lambda: stop_run(served_evaluation().run)))
    assert Evaluation.objects.get().summarised_attempt == 0
