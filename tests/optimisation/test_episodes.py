"""Playing episodes, and giving their turns credit."""

import threading
from dataclasses import replace
from typing import Any, Literal

import numpy
import pytest

from rewards.policy import Interruption
from tests.support.scripted import EXACT, RETURN, Steps, advantages_of, rollouts_of, trained_text
from workers.methods.advantages.replay_check import replayed_credit
from workers.methods.environments.attribution import Move, attribute
from workers.methods.environments.slot import MultiTurn, Observation, Outcome
from workers.metrics import rollout_metrics
from workers.records import group_record


class Game(MultiTurn):
    """Each episode is what `make` returns."""

    title = "Game"

    kind: Literal["game"] = "game"
    make: Any = None

    def begin(self, example, chance, context):
        return self.make(chance)


class Paying:
    """A reply is its own reward, and one that ends in a full stop is the last."""

    def __init__(self, chance=None):
        self.chance = chance

    def step(self, reply):
        reward = float(reply.rstrip("."))
        return Observation(reward=reward) if reply.endswith(".") else Observation.saying("Go on", reward=reward)


def steps_in(make=Paying, *terms, limits=None, **settings):
    steps = Steps(*terms or [RETURN], **{"environment": {"kind": "nim"}} | settings)
    spec = steps.pipeline.spec.model_copy(update={"environment": Game(make=make, **limits or {})})
    steps.pipeline = replace(steps.pipeline, spec=spec)
    return steps


def by_turn(batch, place):
    return [one.replies[place].advantage for one in rollouts_of(batch) if one.replies[place:]]


def test_each_round_is_one_batch_that_goes_on_from_its_own_tokens_and_only_those_are_trained():
    steps = steps_in(samples_per_prompt=3)
    batch = steps.take(["1", "2.", "3", "4.", "5."])
    assert steps.policy.batches == [["Q|"] * 3, ["Q|1|Go on|", "Q|3|Go on|"]]
    assert list(map(trained_text, rollouts_of(batch))) == ["1$4.$", "2.$", "3$5.$"]
    assert [one.reward for one in rollouts_of(batch)] == [5, 2, 8]


def test_an_episode_is_cut_off_at_its_limit_of_turns():
    (rollout, _) = rollouts_of(steps_in(samples_per_prompt=2, limits={"max_turns": 2}).take(lambda _: "1"))
    assert (len(rollout.replies), rollout.truncated, rollout.reward) == (2, True, 2)


def test_a_long_turn_is_cut_closed_and_answered():
    (rollout, _) = rollouts_of(
        steps_in(samples_per_prompt=2, limits={"turn_tokens": 2}).take(["1234"] * 2 + ["5."] * 2)
    )
    assert rollout.token_ids[:4] == [ord("1"), ord("2"), 0, ord("|")]
    assert (trained_text(rollout), rollout.reward) == ("125.", 17)


def test_an_environment_that_hangs_costs_only_its_own_episode():
    released = threading.Event()

    class Hanging(Paying):
        def step(self, reply):
            return released.wait() and Observation() if reply == "hang" else super().step(reply)

    try:
        hung, fine = rollouts_of(steps_in(Hanging, samples_per_prompt=2, limits={"seconds": 3}).take(["hang", "1."]))
    finally:
        released.set()
    assert (hung.truncated, hung.reward, hung.turns[0].note) == (True, 0, "The episode ran out of time.")
    assert (fine.truncated, fine.reward) == (False, 1)


@pytest.mark.parametrize(("reply", "cause"), [("word", "ValueError"), ("nan.", "not finite")])
def test_an_environments_own_failure_is_unscored_and_never_0(reply, cause):
    batch = steps_in(samples_per_prompt=3).take([reply, "1.", "3."])
    failed = rollouts_of(batch)[0]
    assert (failed.reward, cause in failed.result.error) == (None, True)
    assert advantages_of(batch) == pytest.approx([0, -0.707, 0.707], abs=1e-3)


EPISODES = ["1", "0", "0", "0.", "10.", "0."]


@pytest.mark.parametrize(
    ("weighting", "first"), [("static", [0.583124, 0.565803, -1.148927]), ("dynamic", [-0.483174, 1.149831, -0.666657])]
)
def test_dc_grpos_published_example(weighting, first):
    batch = steps_in(samples_per_prompt=3, advantage={"kind": "turn_credit", "weighting": weighting}).take(EPISODES)
    assert by_turn(batch, 0) == pytest.approx(first, abs=1e-5)
    assert by_turn(batch, 1) == pytest.approx([-0.577350, 1.154701, -0.577350], abs=1e-5)


def test_credit_for_one_turn_is_grpo_and_a_turn_that_only_one_reached_has_none():
    single = Steps(samples_per_prompt=4, advantage={"kind": "turn_credit"}).take(["yes", "no", "no", "no"])
    assert advantages_of(single) == pytest.approx([1.5, -0.5, -0.5, -0.5])
    assert by_turn(steps_in(samples_per_prompt=2, advantage={"kind": "turn_credit"}).take(["1", "0.", "9."]), 1) == [0]


def test_the_rest_of_the_reward_goes_to_the_last_turn_and_the_return_is_not_counted_twice():
    steps = steps_in(
        Paying, RETURN, {"kind": "regex", "pattern": "^00"}, samples_per_prompt=2, advantage={"kind": "step_baseline"}
    )
    batch = steps.take(["3", "0", "0.", "00."])  # The second's format is worth a half.
    assert by_turn(batch, 0) + by_turn(batch, 1) == pytest.approx([3 - 0.875, -0.875, -0.875, 0.5 - 0.875])


def test_delayed_attributions_published_example():
    moves = [
        Move("us", "a"),
        Move("us", "b", awaits=frozenset({"vote"})),
        Move("us", "c", legal=False),
        Move("us", "d", awaits=frozenset({"reply"})),
    ]
    rewards = attribute(moves, {"vote"}, {"us": 1.0})
    assert rewards == [1, 1, -1, None]

    class Attributing(Paying):
        def settle(self):
            return Outcome(1, rewards)

    batch = steps_in(Attributing, samples_per_prompt=2, advantage={"kind": "step_baseline"}).take(
        ["1", "1", "2", "2", "3", "3", "4.", "4."]
    )
    rollout = rollouts_of(batch)[0]
    assert [turn.reward - turn.advantage for turn in rollout.replies[:3]] == pytest.approx([1 / 3] * 3)
    assert trained_text(rollout) == "1$2$3$"
    assert batch.lessons[0].shares[0].weight == 1 / 12


def test_restored_state_credits_published_example():
    assert replayed_credit([1, 1, 1, 0], [0, 1, 0, 0]) == 0.5
    assert replayed_credit([None], [1]) is None


def checked(make, script, **settings):
    check = {"kind": "replay_check", "turns": 9, "replays": 2} | settings
    steps = steps_in(make, samples_per_prompt=2, advantage={"kind": "turn_credit"}, shapers=[check])
    script, fresh = iter(script), lambda text: "0." if "Go on" in text else "0"
    return steps, steps.take(lambda text: next(script, None) or fresh(text))


def test_replays_from_the_state_before_a_turn_measure_its_own_credit():
    # Fresh replies earn nothing, so a turn's true credit is its own reward.
    steps, batch = checked(Paying, ["2", "1", "-1.", "5."], train_on_it=True)
    assert by_turn(batch, 0) + by_turn(batch, 1) == [2, 1, -1, 5]
    assert "Q|2|Go on|" in steps.policy.batches[2]
    assert rollouts_of(batch)[1].replies[1].note == "Replayed 2 times each way, its credit is +5.00."
    # The last turns were credited rightly, and of the first ones only the first episode's.
    assert sorted(batch.context.recorded["credit_agreement"]) == [False, True, True, True]
    assert batch.context.recorded["turns"] == [2, 2]


def test_a_state_that_cannot_be_restored_is_passed_over():
    made = iter(range(1000))

    class Forgetful(Paying):
        def step(self, reply):
            answer = super().step(reply)
            return Observation.saying(f"Go on {next(made)}") if answer.messages else answer

    _, batch = checked(Forgetful, ["2", "1", "1.", "5."])
    assert sorted(batch.context.recorded["restore_failures"]) == [False, False, True, True]


def test_other_terms_read_the_last_turn():
    class Once(Paying):
        def step(self, reply):
            return Observation.saying("Sure?") if reply == "no" else Observation()

    batch = steps_in(Once, EXACT, samples_per_prompt=2).take(["no", "maybe", "yes"])
    assert [one.reward for one in rollouts_of(batch)] == [1, 0]


def test_a_return_that_no_turn_was_given_still_reaches_credit_by_turn():
    class Silent(Paying):
        def step(self, reply):
            self.value = float(reply)
            return Observation()

        def settle(self):
            return Outcome(self.value)

    batch = steps_in(Silent, samples_per_prompt=2, advantage={"kind": "step_baseline"}).take(["1", "3"])
    assert advantages_of(batch) == [-1, 1]


def test_an_episode_that_failed_has_no_return_to_chart():
    batch = steps_in(samples_per_prompt=2).take(["7", "1.", "word"])
    assert rollout_metrics(batch.groups)["term:episode_return"] == 1


def test_a_stop_that_comes_during_a_step_ends_the_run_and_is_no_timeout():
    class Stopped(Paying):
        def step(self, reply):
            raise Interruption

    with pytest.raises(Interruption):
        steps_in(Stopped, samples_per_prompt=2).take(["1", "2"])


def test_numpys_rewards_can_be_stored():
    class Numeric(Paying):
        def step(self, reply):
            return Observation(reward=numpy.float32(reply))

    (group,) = steps_in(Numeric, samples_per_prompt=2).take(["0.5", "1"]).groups
    assert group_record(group).model_dump(mode="json")["rollouts"][0]["turns"][0]["reward"] == 0.5
