"""The real engine, with a judge that is away for some of its calls."""

import itertools

import pytest

from tests.support import folders
from tests.support.examples import example
from tests.support.judge_server import error, judge_server, sensible
from workers.commands import Stop
from workers.events import Activity, Evaluated, StepDone

SETTINGS = {"steps": 3, "held_out": [example("One"), example("Two")]}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("rewards.judges.traffic.FIRST_BACK_OFF_SECONDS", 0.001)
    monkeypatch.setattr("workers.engine.judge_outages._FIRST_WAIT_SECONDS", 0.01)


def away(*calls):
    numbers = itertools.count()
    return lambda request: error(503, "Loading") if any(map(next(numbers).__eq__, calls)) else sensible(request)


def prepare(path, model, server, **settings):
    judge = server.settings(cache=False, concurrency=1, max_attempts=2)
    terms = [{"kind": "rubric", "criteria": ["Has an a"], "judge": judge}, {"kind": "regex", "pattern": "[a-m]"}]
    return folders.prepare(path, model, terms=terms, **SETTINGS | settings)


def results(folder):
    weights = (folder.checkpoint_path(3) / "adapter_model.safetensors").read_bytes()
    return weights, folders.events(folder, Evaluated)[-1].reward


def uninterrupted(path, model, **settings):
    with judge_server() as server:
        folder = prepare(path / "whole", model, server, **settings)
        assert folders.attempt(folder).outcome == "succeeded"
    return results(folder), len(server.requests)


def waits(folder):
    return [event for event in folders.events(folder, Activity) if event.text.startswith("Waiting for a judge")]


@pytest.mark.parametrize("overlap", ["scoring", "step"])
def test_a_run_waits_and_ends_as_if_the_judge_had_never_been_away(tiny_model, tmp_path, overlap):
    expected, _ = uninterrupted(tmp_path, tiny_model, overlap=overlap, eval_every=1)
    with judge_server(away(*range(9, 13), *range(25, 29), *range(41, 45))) as server:
        folder = prepare(tmp_path, tiny_model, server, overlap=overlap, eval_every=1)
        assert folders.attempt(folder).outcome == "succeeded"
    assert results(folder) == expected
    assert [step.metrics["unscored_share"] for step in folders.events(folder, StepDone)] == [0, 0, 0]
    assert [scores.unscored for scores in folders.events(folder, Evaluated)] == [0, 0, 0, 0]
    assert "answered 503: Loading" in waits(folder)[0].text


def test_one_that_stays_away_fails_the_run_at_a_checkpoint_and_no_step_is_lost(tiny_model, tmp_path, monkeypatch):
    expected, calls = uninterrupted(tmp_path, tiny_model)
    monkeypatch.setattr("workers.engine.judge_outages.PATIENCE_SECONDS", 0)
    with judge_server(away(*range(calls - 2, 1000))) as server:  # From the last evaluation on.
        folder = prepare(tmp_path, tiny_model, server)
        assert "answered 503: Loading. It was down for" in folders.attempt(folder).reason
        assert (folder.checkpoint_steps(), len(folders.events(folder, Evaluated))) == ([3], 1)
        server.script = [sensible]
        assert folders.attempt(folder).outcome == "succeeded"
    assert results(folder) == expected


def test_a_run_that_is_waiting_can_be_stopped(tiny_model, tmp_path):
    def away_after_a_step(request):
        if waits(folder):
            folder.commands().append(Stop(attempt=1))
        return error(503) if folders.events(folder, StepDone) else sensible(request)

    with judge_server(away_after_a_step) as server:
        folder = prepare(tmp_path, tiny_model, server)
        assert (folders.attempt(folder).outcome, folder.checkpoint_steps()) == ("stopped", [1])


def test_a_judge_that_has_never_answered_is_not_waited_for(tiny_model, tmp_path):
    with judge_server(error(503)) as server:
        folder = prepare(tmp_path, tiny_model, server)
        assert "could not score 6 of the 6" in folders.attempt(folder).reason
    assert not waits(folder)
