"""A real Celery worker and engine. What becomes of a run when either dies is in tests/faults."""

import resource

import pytest

from tests.support.processes import GRADELOOP, on_test_database, refreshed, wait_for
from tests.support.records import make_run
from webapp.actions.notifications import wake_workers
from webapp.actions.runs import resume_run, stop_run
from webapp.models import DeviceLease, Outcome, RunState

pytestmark = pytest.mark.django_db(transaction=True)

LONG = {"steps": 100_000, "checkpoint_every": 5, "eval_every": 0}


@pytest.fixture
def start_worker(start):
    return lambda **environment: start([GRADELOOP, "worker"], on_test_database(**environment))


def reaches(run, state):
    wait_for(lambda: refreshed(run).state == state or run.state == RunState.FAILED)
    assert run.state == state, run.reason


def passes_step(run, step):
    wait_for(lambda: refreshed(run).step > step or run.has_ended)
    assert run.step > step, run.reason


def outcomes(run):
    return list(run.attempts.values_list("outcome", flat=True))


def stop_with_every_step_once(run):
    stop_run(run)
    reaches(run, RunState.STOPPED)
    assert list(run.metrics.values_list("step", flat=True)) == list(range(1, run.step + 1))
    assert run.groups.filter(superseded=False, split="train").count() == 2 * run.step
    assert run.checkpoints.last().step == run.step
    assert not DeviceLease.objects.exists()


def test_queued_runs_train_once_each_however_often_the_worker_is_woken(start_worker, tiny_model):
    first, second = make_run(tiny_model), make_run(tiny_model)
    for _ in range(5):
        wake_workers()
    worker = start_worker()
    reaches(second, RunState.SUCCEEDED)

    assert outcomes(first) == outcomes(second) == [Outcome.SUCCEEDED]
    assert list(second.held_out_scores.values_list("step", flat=True)) == [0, 4]
    assert not [path for path in (entry.path for entry in worker.find("worker").memory_maps()) if "libtorch" in path]


def test_a_stopped_run_resumes_from_the_step_it_stopped_at(start_worker, tiny_model):
    run = make_run(tiny_model, **LONG | {"checkpoint_every": 100_000})
    worker = start_worker()  # No message was sent: the reconciler finds the run.
    passes_step(run, 2)
    stop_with_every_step_once(run)
    assert not worker.find("workers.engine")

    resume_run(run)
    passes_step(run, run.step)
    stop_with_every_step_once(run)
    assert not run.groups.filter(superseded=True).exists()


@pytest.mark.slow
def test_an_engine_that_does_not_stop_is_killed_after_the_grace(start_worker, tiny_model):
    run, worker = make_run(tiny_model, **LONG), start_worker(GRADELOOP_STOP_GRACE_SECONDS="1")
    passes_step(run, 2)
    worker.find("workers.engine").suspend()
    stop_run(run)
    reaches(run, RunState.STOPPED)
    assert "did not save a checkpoint in time" in run.reason
    assert not worker.find("workers.engine")


@pytest.mark.slow
def test_running_out_of_memory_lowers_the_runs_sizes_and_spares_the_worker(start_worker, tiny_model):
    huge = {"prompts_per_step": 2, "samples_per_prompt": 4096, "micro_batch_tokens": 10**8, "sampling_batch": 4096}
    run, worker = (
        make_run(tiny_model, **huge, steps=1, max_new_tokens=32, share_prompts=False),
        start_worker(MALLOC_TOP_PAD_="0"),
    )
    wait_for(lambda: run.attempts.exclude(setup=[]).exists())
    engine = worker.find("workers.engine")
    engine.rlimit(resource.RLIMIT_AS, (engine.memory_info().vms + 2**29,) * 2)
    wait_for(lambda: any("ran out of memory" in notice for notice in refreshed(run).notices) or run.has_ended)
    assert run.folder.memory_limits(), run.reason
    assert (run.attempt_number, worker.process.poll()) == (1, None)
