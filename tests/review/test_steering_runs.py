"""Switches, pauses and forks through the real supervisor, with the real engine in a thread of this process."""

import json

import pytest
import torch

from tests.support import folders
from tests.support.processes import GRADELOOP, gradeloop, on_test_database, refreshed, wait_for
from tests.support.records import ROWS, make_reward, make_run
from tests.support.run_files import write_run_file
from tests.support.steering import ALWAYS, supervised
from webapp.actions.runs import resume_run, stop_run
from webapp.actions.steering import fork_run, pause_for_experts, switch_reward
from webapp.models import DeviceLease, Outcome, RunState

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_run_is_switched_paused_and_resumed(tiny_model):
    run = make_run(tiny_model, steps=5, eval_every=2, hidden_reference="answer", hidden_check="contains")
    first, second = run.reward_version, make_reward(ALWAYS, name="Always")

    supervised(run, {2: lambda: switch_reward(run, second, None), 4: lambda: pause_for_experts(run, "They parted.")})
    assert (run.state, run.step, run.reason) == (RunState.WAITING, 4, "They parted.")
    assert list(run.checkpoints.values_list("step", "best")) == [(2, True), (4, False)]  # 4 is yet to be scored.
    assert not DeviceLease.objects.exists()

    resume_run(run)
    supervised(run)
    assert [attempt.outcome for attempt in run.attempts.all()] == [Outcome.PAUSED, Outcome.SUCCEEDED]
    assert run.switches.get().from_step == 3
    assert {(group.step, group.scored_by) for group in run.groups.filter(split="train")} == {
        *((step, first) for step in (1, 2)),
        *((step, second) for step in (3, 4, 5)),
    }
    assert [row.values["reward"] for row in run.metrics.filter(step__gte=3)] == [1, 1, 1]
    assert [(score.step, score.scored_by) for score in run.held_out_scores.all()] == [
        (0, first),
        (2, first),
        (4, second),
        (5, second),
    ]
    assert not run.held_out_scores.filter(hidden_accuracy=None).exists()
    assert not run.groups.filter(rollouts__hidden_score=None).exists()
    assert not run.groups.exclude(reference=None).exists()
    assert run.groups.first().example().value("answer") is None


def test_a_stop_that_races_a_pause_wins(tiny_model):
    run = make_run(tiny_model)
    supervised(run, {1: lambda: pause_for_experts(run, "They parted.")}, before_ending=lambda: stop_run(run))
    assert (run.state, run.step, run.reason, run.pausing_for) == (RunState.STOPPED, 1, "", "")


def test_a_fork_with_the_same_reward_ends_with_its_parents_weights_and_one_with_another_does_not(tiny_model):
    run = make_run(tiny_model, steps=4, checkpoint_every=2, learning_rate=1e-3)
    second = make_reward({"kind": "regex", "pattern": "[n-z]"}, name="Late letters")
    supervised(run, {1: lambda: switch_reward(run, second, None)})
    same = fork_run(run, 2, second, None, wake=False)
    other = fork_run(run, 2, run.reward_version, None, steps=5, wake=False)
    ending = {name: tensor.clone() for name, tensor in folders.weights(run.folder, 4).items()}
    run.folder.path.rename(run.folder.path.with_suffix(".gone"))

    supervised(same)
    torch.testing.assert_close(folders.weights(same.folder, 4), ending, atol=0, rtol=0)
    assert [row.values["reward"] for row in same.metrics.all()] == [row.values["reward"] for row in run.metrics.all()]
    assert [score.step for score in same.held_out_scores.all()] == [0, 4]

    supervised(other)
    assert (other.state, other.step, other.parent, other.forked_at_step) == (RunState.SUCCEEDED, 5, run, 2)
    assert [other.reward_version_at(step) for step in (1, 2, 3)] == [run.reward_version, second, run.reward_version]
    assert "term:length" in other.metrics.get(step=3).values
    assert any(not tensor.equal(ending[name]) for name, tensor in folders.weights(other.folder, 4).items())


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"tuning": "full", "kl_weight": 0.1}, {"updates_per_step": 2}], ids=str)
def test_a_shorter_fork_ends_where_its_parent_was(tiny_model, settings):
    run = make_run(tiny_model, steps=3, checkpoint_every=1, learning_rate=1e-3, **settings)
    supervised(run)
    fork = fork_run(run, 1, run.reward_version, None, steps=2, wake=False)
    supervised(fork)
    assert (fork.state, fork.step) == (RunState.SUCCEEDED, 2)
    torch.testing.assert_close(folders.weights(fork.folder, 2), folders.weights(run.folder, 2), atol=0, rtol=0)


@pytest.mark.slow
def test_a_switch_outlasts_a_killed_engine_and_a_pause_outlasts_its_worker(start, tiny_model):
    run = make_run(tiny_model, steps=100_000, checkpoint_every=100_000, eval_every=0)
    second = make_reward(ALWAYS, name="Always")
    worker = start([GRADELOOP, "worker"], on_test_database())
    wait_for(lambda: refreshed(run).step > 2)
    switch = switch_reward(run, second, None)
    first_step = wait_for(lambda: refreshed(switch).from_step)
    worker.find("workers.engine").kill()
    wait_for(lambda: run.attempts.filter(number=2).exclude(setup=[]).exists() and refreshed(run).step > first_step)

    pause_for_experts(run, "They parted.")
    wait_for(lambda: refreshed(run).state == RunState.WAITING)
    assert not worker.find("workers.engine")
    assert run.checkpoints.get().step == run.step
    assert refreshed(switch).from_step == first_step
    for group in run.groups.filter(split="train"):
        assert group.scored_by == (second if group.step >= first_step else run.reward_version)
    assert run.groups.filter(superseded=True).exists()

    worker.close()
    start([GRADELOOP, "worker"], on_test_database())
    other = make_run(tiny_model, steps=1)
    wait_for(lambda: refreshed(other).state == RunState.SUCCEEDED)
    assert refreshed(run).state == RunState.WAITING


@pytest.mark.slow
def test_the_command_line_tells_of_an_alert_and_ends_when_the_run_pauses(tiny_model, tmp_path):
    settings = {"steps": 5000, "samples_per_prompt": 8, "hidden_reference": "answer", "pause_on_alert": True}
    path = write_run_file(tmp_path, tiny_model, terms=[ALWAYS], **settings)
    (tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    (tmp_path / "test.csv").write_text("prompt,answer\nWhat is 20 + 1?,21\n")
    finished = gradeloop("train", path, env=on_test_database())

    assert finished.returncode == 0, finished.stderr
    result = json.loads(finished.stdout)
    assert (result["state"], result["eval_after"]) == ("waiting", None)
    assert result["eval_before"] == {"reward": 1, "terms": {"always": 1}, "hidden_accuracy": 0}
    assert result["checkpoint"].endswith(f"step-{result['steps']}")
    assert finished.stderr.count("\nAlert: ") == 1
    assert "To go on, start `gradeloop up`" in finished.stderr
