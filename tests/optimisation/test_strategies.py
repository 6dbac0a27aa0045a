"""Rollout strategies and curricula, through the pipeline with a scripted policy."""

import numpy
import pytest

from rewards import local_models
from tests.support.examples import example
from tests.support.scripted import Steps, advantages_of, rollouts_of, trained_text
from workers.methods.rollouts.from_prefixes import smoothed
from workers.methods.rollouts.replaying import expected_ties
from workers.methods.rollouts.two_modes import TwoModes
from workers.metrics import rollout_metrics
from workers.types import Rollout, Turn

ENDS_WELL = {"kind": "regex", "pattern": "!$"}


def eqlen(replies, samples):
    return Steps(ENDS_WELL, recipe="eqlen", samples_per_prompt=samples).take(replies)


def test_eqlens_published_example():
    # With its stop token, track 1 has 120 tokens. Track 2's children have 60 more.
    batch = eqlen(["a" * 119, "b" * 300, "c" * 58 + "!", "d" * 59], samples=3)
    first, good, bad = rollouts_of(batch)
    assert [one.completion.text for one in (good, bad)] == ["b" * 120 + "c" * 58 + "!", "b" * 120 + "d" * 59]
    assert first.token_advantages == [-0.5] * 120
    assert good.token_advantages == [0.5] * 180
    assert bad.token_advantages[120:] == [-0.5] * 60
    assert trained_text(bad) == "d" * 59 + "$"
    assert [share.weight for share in batch.lessons[0].shares] == [1 / 360] * 3


def test_eqlen_masks_a_tied_pair_and_what_the_last_track_wrote_after_its_cut():
    batch = eqlen(["a!", "bbbbbb", "c", "ddd!"], samples=3)
    assert [one.completion.text for one in rollouts_of(batch)] == ["a!", "bbbc", "bbbddd!"]
    assert list(map(trained_text, rollouts_of(batch))) == ["", "c$", "dd"]
    assert sorted(batch.context.recorded["tied_pair_share"]) == [False, True]


def test_eqlen_starts_another_chain_when_both_tracks_end_together():
    assert [one.completion.text for one in rollouts_of(eqlen(["a", "!", "b", "!"], samples=5))] == ["a", "!", "b", "!"]


@pytest.mark.parametrize("cell", [["yes", "Yes."], '["yes", "Yes."]', "['yes', 'Yes.']"])
def test_gft_scores_stored_replies_beside_the_models_own_but_charts_only_those(cell):
    steps = Steps(recipe="gft", samples_per_prompt=4, examples=[example("Q", "yes", completion=cell)])
    batch = steps.take(["no", "no"])
    assert advantages_of(batch) == pytest.approx([-0.865875, -0.865875, 0.865875, 0.865875], abs=1e-6)
    assert [one.origin for one in rollouts_of(batch)] == ["", "", "stored", "stored"]
    metrics = rollout_metrics(batch.groups)
    assert (metrics["reward"], metrics["tied_share"], batch.context.recorded["stored_reward"]) == (0, 0, [1])


@pytest.mark.parametrize(
    ("cell", "stored"),
    [(None, []), (" ", []), ("[1, 2]", ["[1, 2]"]), ([{"role": "assistant", "content": "Hi"}], ["Hi"])],
)
def test_the_model_fills_a_group_that_has_too_few_stored_replies(cell, stored):
    batch = Steps(recipe="gft", samples_per_prompt=4, examples=[example("Q", "yes", completion=cell)]).take(
        lambda _: "no"
    )
    assert [one.completion.text for one in rollouts_of(batch)] == ["no"] * (4 - len(stored)) + stored


def test_policy_splits_published_example():
    rollout = Rollout([Turn([1, 2, 3], "", True, [0.0] * 3)], advantage=0.4)
    TwoModes(strength=0.3).reward_surprise([rollout], [1, 2, 3])
    assert rollout.token_advantages == pytest.approx([0.2, 0.4, 0.6])


def test_policy_split_trains_each_reply_under_both_prompts_with_a_bonus_under_one():
    steps = Steps(recipe="policy-split", samples_per_prompt=2, rollouts={"system": "Roam"}, advantage={"scale": False})
    batch = steps.take(lambda text: "nay" if "Roam" in text else "yes", logprob=lambda _, reply: -1 - (reply == "nay"))
    assert steps.policy.batches == [["Q|", "Roam|Q|"]]
    normal, exploring = batch.lessons
    assert [steps.policy.decode(lesson.prompt_ids) for lesson in batch.lessons] == ["Q|", "Roam|Q|"]
    assert [share.rollout.token_advantages[0] for share in normal.shares] == [0.5, -0.5]
    bonus = 0.1 * (7 / 8) ** 0.5  # Four tokens at each of two values.
    assert [share.rollout.token_advantages[0] for share in exploring.shares] == pytest.approx(
        [0.5 - bonus, bonus - 0.5]
    )
    assert [one.sampler_unknown for one in rollouts_of(batch)] == [False, True, True, False]
    assert (rollout_metrics(batch.groups)["reward"], batch.context.recorded["exploring_reward"]) == (1, [0])


def test_extra_retries_a_failing_prompt_from_its_steadiest_prefix_without_training_on_it(monkeypatch):
    monkeypatch.setattr(local_models, "embed", lambda _, texts: numpy.eye(len(texts), 4).tolist())
    steps = Steps(ENDS_WELL, samples_per_prompt=2, rollouts={"kind": "from_prefixes", "warm_up": 0, "least_tokens": 2})
    entropies = {"ab\ncd\nef\ng": [3, 3, 3, 0, 0, 0, 9, 9, 9, 0, 0], "xy\nz": [5] * 5}
    steps.take(list(entropies), reading=lambda text, _: entropies[text])
    batch = steps.take(["!", "!", "good!", "bad"])
    assert steps.policy.batches[1] == ["Q|ab\ncd\n"] * 2
    retried = batch.groups[1].rollouts
    assert [(one.completion.text, one.reward) for one in retried] == [("ab\ncd\ngood!", 1), ("ab\ncd\nbad", 0)]
    assert list(map(trained_text, retried)) == ["good!$", "bad$"]
    assert len(steps.take(["!", "!"]).groups) == 1


def test_a_retried_group_does_not_stand_in_for_one_that_a_filter_dropped(monkeypatch):
    monkeypatch.setattr(local_models, "embed", lambda _, texts: numpy.eye(len(texts), 4).tolist())
    strategy = {"kind": "from_prefixes", "warm_up": 0, "least_tokens": 2}
    steps = Steps(ENDS_WELL, samples_per_prompt=2, rollouts=strategy, filters=[{"kind": "drop_tied"}], max_refills=1)
    for said in (["ab\ncd\nef\ng", "xy\nz", "!", "no"], ["!", "!", "good!", "bad", "refilled!", "no"]):
        batch = steps.take(said, reading=lambda _, count: [1] * count)
    learned = [[one.origin for one in group.rollouts if one.trainable] for group in batch.groups]
    assert learned == [["continued"] * 2, [""] * 2, []]


def test_a_grown_group_is_ranked_with_its_whole_step():
    ranking = {"kind": "confidence_ranking", "correct": "exact_match"}
    settings = {"recipe": "replay", "rollouts": {"more": 1, "right_from": 0}, "prompts_per_step": 2}
    steps = Steps({"kind": "exact_match", "weight": 0}, ranking, samples_per_prompt=2, **settings)
    said = ["yes, confidence: 90%"] * 2 + ["no, confidence: 20%"] * 3
    # The three lowest of five ranks weigh 1/5, 1/5 + 1/4 and 1/5 + 1/4 + 1/3, and share their mean.
    assert steps.take(said).groups[1].rewards == pytest.approx([-(3 / 5 + 2 / 4 + 1 / 3) / 3] * 3)


def test_a_prefixs_entropy_is_smoothed_over_those_like_it():
    assert smoothed(numpy.array([[1, 0.9]]), [0, 1]).tolist() == pytest.approx([1 / (1 + numpy.e)])


def test_the_expected_share_of_ties():
    assert expected_ties(0.1, 8) == pytest.approx(0.4305, abs=5e-5)


def test_replay_samples_more_and_then_brings_back_a_success():
    steps = Steps(recipe="replay", samples_per_prompt=2, rollouts={"more": 2, "at_once": 1, "most_age": 3})
    assert [one.reward for one in rollouts_of(steps.take(["no", "no", "yes"]))] == [0, 0, 1]
    batch = steps.take(["no"] * 4)
    replayed = rollouts_of(batch)[-1]
    assert (replayed.origin, replayed.reward, replayed.weight_version, replayed.advantage > 0) == (
        "replayed",
        1,
        0,
        True,
    )
    assert rollout_metrics(batch.groups)["reward"] == 0
    assert [len(rollouts_of(steps.take(["no"] * 4))) for _ in range(2)] == [5, 4]


def test_each_tier_has_its_own_prompt_and_length():
    examples = [example("Q", "yes", difficulty=tier) for tier in ("Easy ", "hard", "other")]
    steps = Steps(curriculum={"kind": "tiers"}, examples=examples, prompts_per_step=3, max_new_tokens=32)
    groups = sorted(steps.take(lambda _: "x" * 99).groups, key=lambda group: group.prompt.index)
    assert [group.rollouts[0].policy_token_count for group in groups] == [2, 32, 32]
    assert [group.prompt.example.prompt[0].content[:6] for group in groups] == ["Answer", "Reason", "Q"]
