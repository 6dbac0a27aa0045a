"""Faults on a run that a web server and two workers look after, while labels come in and a dashboard is open.

Starting an engine is what takes time, so each test puts several faults on one run, and checks the promises at the end.
"""

import random
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.faults import mishaps, promises
from benchmarks.faults.installation import PATIENCE_SECONDS
from benchmarks.faults.live_run import LiveRun

pytestmark = pytest.mark.slow


@pytest.fixture
def run(installation):
    installation.serve()
    with LiveRun.launch(installation) as launched:
        mishaps.deliver_tasks_twice(launched, random.Random(0))  # While it is still to be claimed, or starting.
        launched.goes_on()
        yield launched


@contextmanager
def same_engine_throughout(run):
    attempt = run.now.attempt
    yield
    assert run.now.attempt == attempt, run.column("reason", "attempt")


def survives(run, fault):
    """It goes on by itself. Returns why the attempt that the fault struck has ended, if it has."""
    attempt = run.now.attempt
    fault(run, random.Random(0))
    run.goes_on()
    return run.column("reason", "attempt")[attempt - 1]


def keeps_every_promise(run):
    run.stop()
    promises.check_run(run)
    promises.no_process_is_left(run.installation)


def test_a_run_goes_on_by_itself_whatever_dies(run, page):
    installation = run.installation
    cookies = installation.seeded["researcher"].items()
    page.context.add_cookies([{"name": name, "value": value, "url": installation.site} for name, value in cookies])
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    page.goto(f"{installation.site}/runs/{run.id}/")
    page.evaluate("window.neverReloaded = true")

    with same_engine_throughout(run):
        survives(run, mishaps.kill_the_web_server)
        assert run.page.connections > 1
        survives(run, mishaps.take_the_judge_down)
        if installation.redis:
            survives(run, mishaps.restart_redis)
        survives(run, mishaps.deliver_tasks_twice)
    if installation.postgres:
        survives(run, mishaps.restart_postgres)

    scratch = run.folder.scratch_path(run.now.attempt)
    assert "SIGKILL" in survives(run, mishaps.kill_during_a_checkpoint_write)
    assert not scratch.exists()
    assert "SIGKILL" in survives(run, mishaps.damage_the_last_checkpoint)
    expect(page.get_by_text("is damaged")).to_be_visible()
    assert survives(run, mishaps.kill_the_worker) == "Its worker stopped responding."
    assert survives(run, mishaps.freeze_the_worker) == "Its worker stopped responding."

    run.stop()
    expect(page.locator("#run-state")).to_have_text("Stopped")
    expect(page.locator("#run-step")).to_have_text(f"Step {run.now.step} of 3,000")
    expect(page.locator("#disconnected")).to_be_hidden()
    assert page.evaluate("window.neverReloaded")
    keeps_every_promise(run)


def test_a_full_disk_is_told_plainly_and_loses_nothing(run):
    if not run.installation.disk:
        pytest.skip(run.installation.why_no_disk)
    mishaps.fill_the_disk(run, random.Random(0))
    run.goes_on(resuming=True)

    refusals = {status for labeller in run.labellers for status, _ in labeller.refusals}
    if run.installation.postgres:  # It is on another disk, so the failure is recorded and labelling goes on.
        assert (run.resumed_after, refusals) == (["The disk is full."], set())
    else:  # Where SQLite had no room to record a failure, the run has gone on by itself.
        assert (set(run.resumed_after) <= {"The disk is full."}, refusals) == (True, {507})
    keeps_every_promise(run)
