"""Two real Celery workers with a CPU device each start the two ranks of one run."""

import pytest
import torch

from tests.support import batch_share, folders
from tests.support.processes import GRADELOOP, gradeloop, on_test_database, refreshed, wait_for
from tests.support.records import make_run
from tests.support.run_files import write_run_file
from webapp.actions.runs import stop_run
from webapp.models import DeviceLease, Outcome, RewardVersion, Run, RunState, Worker
from workers.events import Started, StepDone

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

# Three groups do not divide between two ranks.
SETTINGS = {"prompts_per_step": 3, "evaluate": False, "checkpoint_every": 2, "checkpoints_kept": 10_000}
PATIENCE = 600


def launch(model, **settings):
    run = make_run(model, **SETTINGS, **settings)
    # Written as it would be stored, since only the workers have the term's package.
    terms = [{"kind": "batch_share", "name": "batch_share"}]
    version = RewardVersion.objects.create(
        reward=run.reward_version.reward, number=100 + run.pk, definition={"terms": terms}
    )
    Run.objects.filter(pk=run.pk).update(reward_version=version)
    return run


def until(run, condition):
    wait_for(lambda: condition(refreshed(run)) or run.state == RunState.FAILED, PATIENCE)
    assert run.state != RunState.FAILED, run.reason


def samples(run, step):
    rollouts = [rollout for group in folders.trace(run.folder, step) for rollout in group["rollouts"]]
    return [rollout["token_ids"] for rollout in rollouts], [rollout["reward"] for rollout in rollouts]


def mean_gradient(run, step):
    """Adam's running mean, which is linear in every gradient so far."""
    state = torch.load(run.folder.checkpoint_path(step) / "optimizer.pt")["state"]
    return torch.cat([each["exp_avg"].flatten() for each in state.values()])


def test_two_workers_train_as_one_process_does_and_fail_and_resume_together(start, tiny_model, tmp_path):
    environment = batch_share.installed_in(tmp_path) | {"GRADELOOP_CPU_DEVICES": "2", "GRADELOOP_LEASE_SECONDS": "10"}

    def start_worker(device):
        return start([GRADELOOP, "worker"], on_test_database(**environment, GRADELOOP_VISIBLE_CPU_DEVICES=str(device)))

    def follower_of(attempt):
        name = attempt.followers.get().worker
        return next(device for device, worker in workers.items() if f":{worker.process.pid}-" in name)

    run = launch(tiny_model, devices=2, steps=10_000)
    workers = {device: start_worker(device) for device in (0, 1)}
    until(run, lambda run: run.step > 2)
    assert all(worker.find("workers.engine") for worker in workers.values())

    killed = follower_of(run.attempts.get())
    workers[killed].process.kill()
    wait_for(lambda: not any(worker.find("workers.engine") for worker in workers.values()))
    until(run, lambda run: run.state == RunState.QUEUED)
    assert run.attempts.get().reason.endswith("stopped responding.")
    resumed_from = run.folder.checkpoint_steps()[-1]

    workers[killed] = start_worker(killed)
    until(run, lambda run: run.attempt_number == 2 and run.step > resumed_from + 2)
    leaving = workers[follower_of(run.attempts.last())]
    leaving.process.terminate()
    assert leaving.process.wait(PATIENCE) == 0
    until(run, lambda run: run.state == RunState.QUEUED)
    assert [attempt.outcome for attempt in run.attempts.all()] == [Outcome.INTERRUPTED, Outcome.STOPPED]
    assert (run.checkpoints.last().step, DeviceLease.objects.count()) == (run.step, 0)

    (started,) = folders.events(run.folder, Started, 2)
    assert started.from_step == resumed_from >= 2
    assert [each.step for each in folders.events(run.folder, StepDone, 2)] == [*range(resumed_from + 1, run.step + 1)]
    assert list(run.metrics.values_list("step", flat=True)) == [*range(1, run.step + 1)]

    # The worker that is left takes this, though the larger run is ahead of it.
    last = resumed_from + 2
    alone = launch(tiny_model, steps=last)
    until(alone, lambda run: run.state == RunState.SUCCEEDED)
    stop_run(run)
    for step in range(1, last + 1):
        (tokens, rewards), (expected_tokens, expected_rewards) = samples(run, step), samples(alone, step)
        assert (len(rewards), sum(rewards)) == (9, pytest.approx(1))
        assert (tokens, rewards) == (expected_tokens, expected_rewards)
    for step in (2, last):
        ours, expected = mean_gradient(run, step), mean_gradient(alone, step)
        assert (ours - expected).norm() < 1e-3 * expected.norm()
    weights = folders.weights(run.folder, last)
    for name, expected in folders.weights(alone.folder, last).items():
        assert (weights[name] - expected).abs().mean() < 1e-6, name


def test_the_train_command_does_not_wait_for_ever_for_devices_that_nobody_has(tmp_path):
    path = write_run_file(tmp_path, "some/model", devices=4)
    environment = on_test_database(GRADELOOP_CPU_DEVICES="2", GRADELOOP_LEASE_SECONDS="2")
    ended = gradeloop("train", path, "--priority", "5", env=environment)
    assert ended.returncode == 1
    assert "Waiting 2 s for more workers. Needs 4 devices; the workers have 2." in ended.stderr
    assert "Stopped at step 0. Needs 4 devices; the workers have 2." in ended.stderr
    assert (Run.objects.values_list("state", "priority").get(), Worker.objects.count()) == ((RunState.STOPPED, 5), 0)
