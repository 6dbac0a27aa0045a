from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from jobs.ingest import ingest_leftovers
from rewards.refusals import Refusal
from tests.support.processes import refreshed
from tests.support.records import claimed, evaluated, make_run, report, step_done
from webapp.actions.attempts import LeaseLost, claim_run, end_attempt, expire_leases, renew_lease
from webapp.actions.run_events import record_event
from webapp.actions.runs import resume_run, stop_run
from webapp.models import Attempt, DeviceLease, Outcome, Run, RunState
from workers.events import CheckpointSaved, Started

pytestmark = pytest.mark.django_db


def lapse():
    Attempt.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=5))
    return expire_leases()


def at_once(calls):
    barrier = Barrier(len(calls))

    def call(function):
        barrier.wait()
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(call, calls))


def test_the_models_match_their_migrations(capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes detected" in capsys.readouterr().out


def test_runs_are_claimed_in_order_one_to_a_device():
    first, second = make_run(), make_run()
    attempt = claim_run("worker", "gpu-0")
    assert attempt.run == first
    assert claim_run("worker", "gpu-0") is None
    end_attempt(attempt, Outcome.SUCCEEDED)
    assert claim_run("worker", "gpu-0").run == second


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("runs", "devices"), [(1, 6), (6, 1), (3, 3)])
def test_racing_workers_share_neither_a_run_nor_a_device(runs, devices):
    for _ in range(runs):
        make_run()
    claims = at_once([lambda number=number: claim_run("worker", f"gpu-{number % devices}") for number in range(6)])
    won = [attempt.run_id for attempt in claims if attempt]
    assert len(won) == len(set(won)) == min(runs, devices)
    assert Run.objects.filter(state=RunState.RUNNING).count() == DeviceLease.objects.count() == len(won)


@pytest.mark.django_db(transaction=True)
def test_racing_reconcilers_take_a_run_back_once():
    run = make_run()
    claimed(run)
    Attempt.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=5))
    assert sum(at_once([expire_leases] * 4)) == 1
    assert (refreshed(run).state, run.interruptions) == (RunState.QUEUED, 1)


def test_a_renewed_lease_does_not_expire():
    attempt = claimed(make_run())
    assert expire_leases() == 0
    Attempt.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=5))
    renew_lease(attempt)
    assert expire_leases() == 0


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_worker_that_lost_its_lease_can_write_nothing(taken_over):
    run = make_run()
    stale = claimed(run)
    lapse()
    if taken_over:
        claimed(run)
    for write in (
        renew_lease,
        lambda held: report(held, step_done(1)),
        lambda held: end_attempt(held, Outcome.SUCCEEDED),
    ):
        with pytest.raises(LeaseLost):
            write(stale)
    assert refreshed(run).state == (RunState.RUNNING if taken_over else RunState.QUEUED)
    assert not run.metrics.exists()


def test_interruptions_fail_a_run_only_when_it_makes_no_progress():
    run, states = make_run(), []
    for number in range(5):
        attempt = claimed(run)
        if number >= 2:  # Each attempt reports the checkpoint that it goes on from.
            report(attempt, CheckpointSaved(step=1, size_bytes=1, kept_steps=[1]))
        lapse()
        states.append(refreshed(run).state)
    assert states == [RunState.QUEUED] * 4 + [RunState.FAILED]
    assert "interrupted 3 times" in run.reason


def test_a_queued_run_stops_at_once_and_resumes():
    run = make_run()
    stop_run(run)
    stop_run(run)
    assert refreshed(run).state == RunState.STOPPED
    assert claimed(run) is None
    resume_run(run)
    resume_run(run)
    assert refreshed(run).state == RunState.QUEUED


@pytest.mark.parametrize(
    ("asked_to_stop", "outcome", "state"),
    [
        (True, Outcome.STOPPED, RunState.STOPPED),
        (True, Outcome.INTERRUPTED, RunState.STOPPED),
        (True, Outcome.SUCCEEDED, RunState.SUCCEEDED),
        (False, Outcome.STOPPED, RunState.QUEUED),
        (False, Outcome.FAILED, RunState.FAILED),
    ],
)
def test_how_an_attempt_ends_decides_the_runs_state(asked_to_stop, outcome, state):
    run = make_run()
    attempt = claimed(run)
    if asked_to_stop:
        stop_run(run)
    assert renew_lease(attempt) == (RunState.STOPPING if asked_to_stop else RunState.RUNNING)
    end_attempt(attempt, outcome)
    assert refreshed(run).state == state
    assert not DeviceLease.objects.exists()


def test_a_finished_run_cannot_be_resumed():
    run = make_run()
    end_attempt(claimed(run), Outcome.SUCCEEDED)
    with pytest.raises(Refusal, match="Clone it"):
        resume_run(run)


def test_an_event_that_is_read_twice_is_stored_once():
    attempt = claimed(make_run())
    for _ in range(2):
        record_event(attempt, attempt, 1, step_done(1))
    assert (attempt.run.metrics.count(), attempt.run.groups.count()) == (1, 1)


def test_a_redone_step_counts_once():
    run = make_run()
    report(claimed(run), step_done(1), step_done(2, seconds=9), evaluated(2), step_done(3))
    lapse()
    report(claimed(run), Started(from_step=1, setup={}), step_done(2, seconds=4))
    assert list(run.metrics.values_list("step", "seconds")) == [(1, 2), (2, 4)]
    assert list(run.groups.filter(superseded=False).values_list("step", flat=True)) == [1, 2]
    assert not run.held_out_scores.exists()


def test_steps_that_a_dead_worker_never_read_are_recorded_by_the_next(monkeypatch):
    monkeypatch.setattr("jobs.ingest._SECONDS_A_PART", 0)
    run = make_run()
    first = claimed(run)
    run.folder.attempt_path(1).mkdir(parents=True)
    for step in (1, 2, 3):
        run.folder.events(1).append(step_done(step))
    report(first, step_done(1))
    lapse()
    second = claimed(run)
    Attempt.objects.update(lease_expires_at=timezone.now())  # As if reading them took a whole lease.
    ingest_leftovers(second)
    assert list(run.metrics.values_list("step", flat=True)) == [1, 2, 3]
    assert expire_leases() == 0


def test_a_late_event_from_a_replaced_attempt_is_never_recorded():
    run = make_run()
    claimed(run)
    lapse()
    report(claimed(run), Started(from_step=0, setup={"Device": "CPU"}), step_done(1, seconds=4))
    run.folder.attempt_path(1).mkdir(parents=True)
    run.folder.events(1).append(step_done(1, seconds=9))
    lapse()
    ingest_leftovers(claimed(run))
    assert list(run.metrics.values_list("seconds", flat=True)) == [4]
