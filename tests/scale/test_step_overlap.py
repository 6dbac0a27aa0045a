"""One-step-off-policy training, weight versions and a step's times, with the real engine."""

import math
import shutil
import threading
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest
import torch

from tests.support import folders
from tests.support.examples import example, reward
from tests.support.judge_server import error, judge_server, sensible
from workers import timing
from workers.commands import Stop, SwitchReward
from workers.engine.attempt import Attempt
from workers.engine.policy import ModelPolicy, Sample
from workers.engine.trainer import PipelineTrainer
from workers.events import StepDone, Switched
from workers.pipeline import Pipeline
from workers.spec import RunSpec
from workers.types import Request, Tokens

HELD_OUT = [example("Held out", "a")]
LETTERS = {"kind": "regex", "pattern": "[a-m]"}
STEP = {"overlap": "step", "steps": 4, "prompts_per_step": 2, "samples_per_prompt": 3, "learning_rate": 0.01}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADELOOP_HOME", str(tmp_path / "home"))


def rubric(server, **judge):
    return {"kind": "rubric", "criteria": ["Has an a"], "judge": server.settings(**judge)}


def before_call(monkeypatch, owner, name, number, act):
    original, calls = getattr(owner, name), count(1)

    def interposed(*arguments):
        if next(calls) == number:
            act()
        return original(*arguments)

    monkeypatch.setattr(owner, name, interposed)


def versions(folder, step, held_out=False):
    return {one["weight_version"] for group in folders.trace(folder, step, held_out) for one in group["rollouts"]}


def texts(folder, step):
    return [[one["text"] for one in group["rollouts"]] for group in folders.trace(folder, step)]


def distinct_replies(folder, step):
    return sum(len(set(group)) for group in texts(folder, step))


def assert_same_ending(one, other, step=4):
    torch.testing.assert_close(folders.weights(one, step), folders.weights(other, step), atol=0, rtol=0)
    assert folders.trace(one, step) == folders.trace(other, step)


@pytest.mark.parametrize(("sampler", "importance"), [(0.5, 1), (0.25, 2), (1.0, 0.5), (0.01, 3)])
def test_the_loss_and_the_kl_penalty_are_weighted_by_the_capped_ratio(sampler, importance):
    now, then, reference = (torch.tensor([[value]]).log() for value in (0.5, sampler, 0.25))
    tokens = Tokens(now, now, then, reference, torch.zeros(1, 1), torch.ones(1, 1), torch.ones(1, 1))
    spec = RunSpec.model_validate({"model": "m", "overlap": "step", "kl_weight": 0.1})
    result = Pipeline(spec, reward()).token_loss(tokens, None, separate_sampler=False)
    assert result.loss_BT.item() == pytest.approx(importance * (-1 + 0.1 * (0.5 - math.log(0.5) - 1)))
    assert result.metrics["sampler_gap"].item() == pytest.approx(abs(math.log(0.5 / sampler)))


def test_a_sampler_that_cannot_tell_of_finished_samples_still_samples():
    class Chat:
        stop_ids, decode = frozenset([2]), str

    class OldSampler:
        def sample(self, requests, temperature, seed):
            return [Sample([7, 2], [-1.0, -1.0])]

    (turn,) = ModelPolicy(Chat, OldSampler(), None).generate([Request([1], 2)], 1.0, 0, finishing=print)
    assert (turn.text, turn.ended) == ("[7, 2]", True)


def test_each_step_trains_on_what_the_weights_before_the_last_update_wrote(tiny_model, tmp_path):
    settings = STEP | {"held_out": HELD_OUT, "eval_every": 2, "kl_every": 1}
    ahead = folders.train(tmp_path / "ahead", tiny_model, **settings)
    plain = folders.train(tmp_path / "plain", tiny_model, **settings | {"overlap": "scoring"})
    untrained = folders.train(tmp_path / "still", tiny_model, **settings | {"overlap": "none", "learning_rate": 1e-12})

    assert [versions(ahead, step) for step in range(1, 5)] == [{0}, {0}, {1}, {2}]
    assert [versions(plain, step) for step in range(1, 5)] == [{0}, {1}, {2}, {3}]
    assert [versions(ahead, step, held_out=True) for step in (0, 2, 4)] == [{0}, {2}, {4}]
    assert texts(ahead, 2) == texts(untrained, 2) != texts(plain, 2)
    first, second = (step.metrics for step in folders.events(ahead, StepDone)[:2])
    assert first["sampler_gap"] < 1e-4 < 1e-3 < second["sampler_gap"]
    assert first["kl"] < 1e-6 < 1e-4 < second["kl"]
    assert "sampler_gap" not in folders.events(plain, StepDone)[1].metrics


@pytest.mark.parametrize(("overlap", "expected"), [("scoring", [110, 111, 1111, 111]), ("step", [120, 111, 1111, 101])])
def test_steps_account_for_all_the_time_but_that_of_evaluations(tiny_model, tmp_path, monkeypatch, overlap, expected):
    now = [0.0]  # Time passes only where this test says so.
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def takes(seconds, owner, name):
        original = getattr(owner, name)

        def slowly(*arguments, **keywords):
            now[0] += seconds
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, slowly)

    takes(1, Attempt, "_report_step")
    takes(10, Pipeline, "draw")
    takes(100, PipelineTrainer, "_get_grad_norm")
    takes(1000, Attempt, "_write_checkpoint")
    takes(10_000, Pipeline, "answer")
    settings = STEP | {"overlap": overlap, "held_out": HELD_OUT, "eval_every": 2, "checkpoint_every": 2}
    steps = folders.events(folders.train(tmp_path, tiny_model, **settings), StepDone)

    assert [step.seconds for step in steps] == expected
    assert [step.metrics[timing.RECORDING] for step in steps] == [0, 1, 1, 1]
    assert [step.metrics[timing.UPDATING] for step in steps] == [100] * 4
    assert [step.metrics[timing.SAMPLING] > 0 for step in steps] == [True, True, True, overlap != "step"]
    assert all(step.metrics[timing.SCORING] > 0 for step in steps)


@pytest.mark.slow
def test_the_judge_is_full_during_updates_and_each_step_counts_its_own_calls(tiny_model, tmp_path, monkeypatch):
    first_step_scored, full = threading.Event(), threading.Barrier(3)
    held = []

    def holds_the_second_step(request):
        # The first step has six replies. The next two calls are not answered until its update is over.
        if 6 <= server.requests.index(request) < 8:
            held.append(first_step_scored.is_set())
            full.wait(20)
        return sensible(request)

    before_call(monkeypatch, Attempt, "end_step", 1, lambda: (full.wait(20), first_step_scored.set()))
    with judge_server(holds_the_second_step) as server:
        terms = [rubric(server, concurrency=2, cache=False), LETTERS]
        folder = folders.train(tmp_path, tiny_model, terms=terms, **STEP)
    assert (distinct_replies(folder, 1), held, server.most_at_once) == (6, [False, False], 2)
    calls = [step.metrics["judge_calls"] for step in folders.events(folder, StepDone)]
    assert calls == [distinct_replies(folder, step) for step in range(1, 5)]
    assert len(server.requests) == sum(calls)  # So nothing was sampled for a fifth step.


@pytest.mark.slow
@pytest.mark.parametrize(("owner", "moment"), [(Attempt, "end_step"), (Pipeline, "draw")])
def test_a_stopped_run_resumes_to_the_same_weights_and_pays_for_nothing_twice(
    tiny_model, tmp_path, monkeypatch, owner, moment
):
    settings = STEP | {"filters": [{"kind": "drop_tied"}], "max_new_tokens": 2, "max_refills": 1, "steps": 6}
    with judge_server() as server:
        whole = folders.train(tmp_path / "whole", tiny_model, terms=[rubric(server), LETTERS], **settings)
    asked = Counter(request.text for request in server.requests)
    assert max(asked.values()) == 1
    assert any(len(versions(whole, step)) == 2 for step in range(2, 7))  # A refill has the newer weights.

    with judge_server() as server:
        folder = folders.prepare(tmp_path / "split", tiny_model, terms=[rubric(server), LETTERS], **settings)
        before_call(monkeypatch, owner, moment, 5, lambda: folder.commands().append(Stop(attempt=1)))
        assert folders.attempt(folder).outcome == "stopped"
        assert folder.checkpoint_steps()
        for thread in threading.enumerate():
            if thread.name.startswith("judge"):
                thread.join(1)
                assert not thread.is_alive()
        assert folders.attempt(folder).outcome == "succeeded"
    assert_same_ending(folder, whole, 6)
    assert Counter(request.text for request in server.requests) == asked
    assert folders.events(folder, StepDone)[-1].metrics["judge_input_tokens"] == 100 * asked.total()


@pytest.mark.slow
def test_a_fork_goes_on_as_its_parent_did_and_can_outlast_it(tiny_model, tmp_path):
    parent = folders.train(tmp_path / "parent", tiny_model, checkpoint_every=2, **STEP)
    fork = folders.prepare(tmp_path / "fork", tiny_model, **STEP)
    fork.adopt_checkpoint(parent, 2)
    assert folders.attempt(fork).outcome == "succeeded"
    assert_same_ending(fork, parent)

    longer = folders.prepare(tmp_path / "longer", tiny_model, **STEP | {"steps": 6})
    longer.adopt_checkpoint(parent, 4)
    assert folders.attempt(longer).outcome == "succeeded"
    assert [versions(longer, step) for step in (5, 6)] == [{4}, {4}]


def send(folder, switch, *terms):
    folder.write_reward(switch, reward(*terms))
    folder.commands().append(SwitchReward(switch=switch))


@pytest.mark.slow
def test_a_switch_scores_the_batch_in_flight_and_holds_when_steps_are_done_again(tiny_model, tmp_path, monkeypatch):
    with judge_server() as server:
        settings = STEP | {"checkpoint_every": 1, "checkpoints_kept": 4}
        folder = folders.prepare(tmp_path / "run", tiny_model, terms=[rubric(server), LETTERS], **settings)
        recalibrated = rubric(server) | {"name": "new", "calibration": [{"slope": 1.0, "shift": -1.0}]}
        before_call(monkeypatch, Attempt, "end_step", 2, lambda: send(folder, 7, recalibrated))
        assert folders.attempt(folder).outcome == "succeeded"
        assert [step.switch for step in folders.events(folder, StepDone)] == [None, None, 7, 7]
        assert set(folders.trace(folder, 3)[0]["rollouts"][0]["terms"]) == {"new"}

        first_time = type(folder)(shutil.copytree(folder.path, tmp_path / "copy"))
        for step in (2, 3, 4):
            shutil.rmtree(folder.checkpoint_path(step))
        assert folders.attempt(folder).outcome == "succeeded"
    assert [step.switch for step in folders.events(folder, StepDone)] == [None, 7, 7]
    assert_same_ending(folder, first_time)
    assert max(Counter(request.text for request in server.requests).values()) == 1


@pytest.mark.slow
def test_a_switch_that_is_turned_down_leaves_no_mark(tiny_model, tmp_path, monkeypatch):
    plain = folders.train(tmp_path / "plain", tiny_model, **STEP)
    folder = folders.prepare(tmp_path / "switched", tiny_model, **STEP)
    with judge_server(error(404, "No such model.")) as server:
        before_call(monkeypatch, Attempt, "end_step", 1, lambda: send(folder, 1, rubric(server)))
        assert folders.attempt(folder).outcome == "succeeded"
    assert "could score no rollout of step 2" in folders.events(folder, Switched)[0].refusal
    assert_same_ending(folder, plain)


@pytest.mark.slow
def test_a_budget_that_runs_out_in_the_next_step_does_not_spoil_this_one(tiny_model, tmp_path):
    with judge_server() as server:

        def terms(budget):
            return [rubric(server, input_price=10_000, concurrency=1, cache=False, budget=budget), LETTERS]

        folder = folders.prepare(tmp_path / "split", tiny_model, terms=terms(14), **STEP)
        assert "has spent 14, and its budget is 14" in folders.attempt(folder).reason
        assert (folder.checkpoint_steps(), len(server.requests)) == ([2], 14)
        folder.prepare(folder.job().model_copy(update={"reward": reward(*terms(99))}), folder.path / "source", None)
        assert folders.attempt(folder).outcome == "succeeded"
        assert_same_ending(folder, folders.train(tmp_path / "whole", tiny_model, terms=terms(99), **STEP))


@pytest.mark.slow
def test_distillation_records_weight_versions_and_times(tiny_model, tmp_path):
    objective = {"kind": "distillation", "teacher": str(tiny_model)}
    folder = folders.train(tmp_path, tiny_model, objective=objective, held_out=HELD_OUT, **STEP | {"steps": 2})
    assert [versions(folder, 1), versions(folder, 2), versions(folder, 2, held_out=True)] == [{0}, {1}, {2}]
    assert folders.events(folder, StepDone)[1].metrics.keys() >= timing.PARTS.keys()
