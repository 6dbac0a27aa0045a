"""Judges begin on rollouts as they end, and nothing else about a step changes. The policy is scripted."""

import threading
import time
from collections import Counter
from typing import Literal

import pytest

from rewards.component import Component
from rewards.components.rubric import RubricScore
from rewards.context import StepContext
from rewards.judges.ledger import Ledger
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Message, Score
from tests.support.examples import example, reward
from tests.support.judge_server import error, judge_server, sensible
from workers.methods.environments.slot import Environment, Observation
from workers.methods.rollouts.independent import Independent
from workers.pipeline import Pipeline
from workers.spec import RunSpec
from workers.types import Turn

EXAMPLES = [example("Name a fruit", "pear", task="fruit"), example("Name a city", "Rome", task="city")]
REPLIES = ["a pear", "a ripe red apple", "a pear", "Rome", "not Paris", "pear or apple"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADELOOP_HOME", str(tmp_path / "home"))


class OldPolicy:
    def encode_prompt(self, messages):
        return [1]

    def observe(self, messages):
        return Turn([8], messages[0].content, by_policy=False, sampler_logprobs=[0.0])

    def generate(self, requests, temperature, seed):
        return [Turn([5, 5], text, True, [-0.5, -0.5]) for text in REPLIES[: len(requests)]]


class TellingPolicy(OldPolicy):
    """Its turns end last first, and it leaves the first untold. It does `then` before it returns."""

    def __init__(self, then=lambda: None):
        self._then = then

    def generate(self, requests, temperature, seed, finishing=None):
        turns = super().generate(requests, temperature, seed)
        for place in reversed(range(1, len(turns))) if finishing else ():
            finishing(place, turns[place])
        self._then()
        return turns


def collect(terms, policy=None, ledger=None, slots=None, **settings):
    spec = RunSpec.model_validate({"model": "m", "prompts_per_step": 2, "samples_per_prompt": 3, **settings})
    made = RewardSpec.model_construct(
        terms=tuple(term if isinstance(term, Component) else reward(term).terms[0] for term in terms)
    )
    pipeline = Pipeline(spec.model_copy(update=slots), made)
    return pipeline.collect(EXAMPLES, policy or TellingPolicy(), StepContext(1, ledger=ledger))


def rubric(server, **judge):
    return {"kind": "rubric", "criteria": ["Says pear"], "judge": server.settings(**judge)}


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def results(batch):
    return [(rollout.result, rollout.advantage) for group in batch.groups for rollout in group.rollouts]


CRITICAL = ["Says apple", {"text": "Says pear", "critical": True}]
TERMS = {
    "rubric": {"kind": "rubric", "criteria": ["Says pear", "Says apple"]},
    "several a call": {"kind": "rubric", "criteria": ["Says pear", "Says apple"], "criteria_per_call": 2},
    "one rating": {"kind": "rubric", "criteria": ["Says pear"], "aggregation": "rar_implicit"},
    "critical, then a rating": {"kind": "rubric", "criteria": CRITICAL, "aggregation": "rar_implicit"},
    "some rows": {"kind": "judge_score", "instructions": "Rate it.", "only_column": "task", "only_values": ["city"]},
    "pairwise": {"kind": "pairwise_judge"},
}


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("name", TERMS)
def test_judging_begins_during_sampling_with_the_same_results_and_the_same_calls(name, cache):
    def two_steps(overlap):
        ledger = Ledger()
        with judge_server() as server:
            terms = [TERMS[name] | {"judge": server.settings(cache=cache, concurrency=2)}, {"kind": "exact_match"}]
            policy = TellingPolicy(lambda: until(lambda: overlap == "none" or server.requests))
            found = [results(collect(terms, policy, ledger, overlap=overlap)) for _ in range(2)]
        assert server.most_at_once <= 2
        return found, Counter(request.text for request in server.requests), ledger.total()

    assert two_steps("scoring") == two_steps("none")


def test_with_no_overlap_no_call_is_made_during_sampling():
    with judge_server() as server:
        threads = []
        collect([rubric(server)], TellingPolicy(lambda: threads.extend(threading.enumerate())), overlap="none")
    assert not [thread for thread in threads if thread.name.startswith("judge")]
    assert len(server.requests) == 5


def test_a_failed_early_call_is_not_made_again():
    with judge_server(error(403, "Not this one.")) as server:
        batch = collect([rubric(server)], ledger=(ledger := Ledger()))
    assert all("Not this one." in result.error for result, _ in results(batch))
    assert (len(server.requests), ledger.total().failures) == (5, 6)


def test_a_budget_stops_early_calls():
    with judge_server() as server:
        collect([rubric(server, concurrency=1, input_price=10_000, budget=3)], ledger=(ledger := Ledger()))
    assert len(server.requests) == 3
    assert "has spent 3, and its budget is 3" in ledger.spent_budget


def test_a_stop_during_sampling_drops_queued_calls_and_keeps_those_that_were_paid_for():
    class Stop(Exception):
        pass

    def slowly(request):
        time.sleep(2)  # Longer than a pause for garbage collection, so that the stop comes first.
        return sensible(request)

    saved = []
    ledger = Ledger(save=lambda: saved.append(ledger.total().input_tokens))
    with judge_server(slowly, slowly, sensible) as server:

        def stop():
            until(lambda: len(server.requests) >= 2)
            raise Stop

        with pytest.raises(Stop):
            collect([rubric(server, concurrency=2)], TellingPolicy(stop), ledger)
        until(lambda: not any(thread.name.startswith("judge") for thread in threading.enumerate()))
        assert (len(server.requests), saved) == (2, [200])
        collect([rubric(server)])
    assert len(server.requests) == 5


class Lottery(Component):
    """Its scores depend on the order of the whole batch."""

    kind: Literal["lottery"] = "lottery"

    def score_groups(self, groups, context):
        assert threading.current_thread() is threading.main_thread()
        return [[Score(len(groups) + context.random.random()) for _ in group.completions] for group in groups]


class Shouting(RubricScore):
    def score_groups(self, groups, context):
        loud = [CompletionGroup(one.example, [Completion(c.text.upper()) for c in one.completions]) for one in groups]
        return super().score_groups(loud, context)


class FirstTwo(Independent):
    def collect(self, prompts, policy, environment, sampling, context):
        groups = super().collect(prompts, policy, environment, sampling, context)
        for group in groups:
            del group.rollouts[2:]
        return groups


class TakesTurns(Environment):
    """Every other episode, in the order that they are stepped, gets a second turn."""

    kind: Literal["takes_turns"] = "takes_turns"
    stepped: list[str] = []

    def start(self, example):
        return self

    def step(self, reply):
        self.stepped.append(reply)
        return Observation([Message(role="user", content="Again.")] if len(self.stepped) in (1, 3, 5) else [])


@pytest.mark.parametrize("case", ["batch term", "subclassed term", "subclassed strategy", "policy", "environment"])
def test_what_was_written_with_no_thought_of_overlap_works_as_before(case):
    def step(overlap):
        with judge_server() as server:
            term = rubric(server, cache=False)
            terms = {"batch term": [term, Lottery()], "subclassed term": [Shouting(**term)]}.get(case, [term])
            slots = {"subclassed strategy": {"rollouts": FirstTwo()}, "environment": {"environment": TakesTurns()}}
            batch = collect(terms, OldPolicy() if case == "policy" else None, slots=slots.get(case), overlap=overlap)
        assert all(result.value is not None for result, _ in results(batch))
        return results(batch), Counter(request.text for request in server.requests)

    assert step("scoring") == step("none")
