"""Shapers and filters that remember, or look into the model."""

import math

import numpy
import pytest
import torch

from rewards import local_models
from rewards.context import StepContext
from tests.optimisation.test_losses import tokens
from tests.support.examples import example
from tests.support.scripted import Steps, advantages_of, rollouts_of, trained_text
from workers import reward_geometry
from workers.methods.advantages.novelty_bonus import NoveltyBonus
from workers.methods.advantages.progressive_gain import gain_of
from workers.methods.filters.geometric_outliers import sibling_chances
from workers.types import Tokens


def test_meds_published_example_comes_from_its_memory():
    kinds = {"1": [1, 0, 0], "2": [0, 1, 0]}

    def feature(answer, _):
        return kinds[answer[-1]]

    examples = [example("Q", "yes")]
    steps = Steps(recipe="meds", samples_per_prompt=23, examples=examples)
    first = steps.take(["1"] * 3 + ["2"] * 20, reading=feature)
    assert (advantages_of(first), first.lessons) == ([0] * 23, [])

    steps.pipeline = Steps(recipe="meds", samples_per_prompt=3).pipeline
    batch = steps.take(["yes", r"So \boxed{1} of 7", "It is 2"], reading=feature)
    assert [one.bonus for one in rollouts_of(batch)] == pytest.approx([0, -0.1386, -0.2], abs=5e-5)
    assert [one.reward for one in rollouts_of(batch)] == [1, 0, 0]

    fourth = Steps(samples_per_prompt=4).take(["yes", "no", "no", "no"])
    for rollout, repeats in zip(rollouts_of(fourth)[1:], (3, 20, 0), strict=True):
        rollout.bonus = -steps.pipeline.spec.shapers[0].penalty(repeats)
    Steps().pipeline._assign_advantages(fourth.groups, fourth.context)
    assert advantages_of(fourth) == pytest.approx([1.4833, -0.5402, -0.6493, -0.2938], abs=4e-4)


def test_extras_published_example():
    batch = Steps(samples_per_prompt=4).take(["yes", "yes", "no", "no"])
    NoveltyBonus(weight=0.1).reward_novelty(batch.groups[0], [0.4, 0.1, 0.9, 0.9], batch.context)
    # Our ε is 1e-4, where the example's is 1e-6.
    assert advantages_of(batch) == pytest.approx([0.906024, 0.876024, -0.866024, -0.866024], abs=2e-4)


def test_novelty_gives_an_all_correct_group_something_to_learn_once_enough_is_remembered(monkeypatch):
    vectors = {"yes": [1, 0], "Yes": [0.6, 0.8]}
    monkeypatch.setattr(local_models, "embed", lambda _, texts: [vectors[text] for text in texts])
    steps = Steps(samples_per_prompt=2, shapers=[{"kind": "novelty_bonus", "weight": 1, "least": 2}])
    assert steps.take(["yes", "yes"]).lessons == []
    batch = steps.take(["yes", "Yes"])
    assert advantages_of(batch) == pytest.approx([0, 0.4], abs=1e-3)
    assert len(batch.lessons[0].shares) == 1


def test_hytunings_published_example():
    gain = gain_of([math.log(each) for each in (0.1, 0.2, 0.15, 0.6)])
    assert gain == pytest.approx(0.8785, abs=5e-5)
    assert gain_of([-1, -1]) == 0

    examples = [example("Q", "yes", completion="Worked.")]
    steps = Steps(recipe="hytuning", samples_per_prompt=2, examples=examples, advantage={"scale": False})
    chances = {"Q|": 0.1, "Q|A.": 0.2, "Q|A. B.": 0.15, "Q|A. B. C.": 0.6}
    replies = ["A. B. C. yes"] * 2
    batch = steps.take(replies, logprob=lambda prompt, answer: math.log(chances[prompt]) / (len(answer) + 1))
    assert batch.context.recorded["progressive_gain"] == pytest.approx([gain])
    (worked,) = batch.lessons[-1].shares
    assert (trained_text(worked.rollout), worked.weight) == ("Worked.$", pytest.approx((1 - gain) / 8))

    # A token whose own loss is 0.8 once it is weighed, beside a worked token whose cross-entropy is 2.
    own, imitated = tokens([0.5], advantage=-0.8 * gain), vars(tokens([math.exp(-2)], advantage=0))
    imitated = Tokens(**imitated | {"imitated_B1": torch.tensor([[True]])})
    losses = [
        steps.pipeline.token_loss(each, StepContext(), separate_sampler=False).loss_BT.item()
        for each in (own, imitated)
    ]
    assert losses[0] + 8 * worked.weight * losses[1] == pytest.approx(0.9458, abs=5e-5)


def test_hytuning_only_imitates_where_no_confidence_builds():
    steps = Steps(recipe="hytuning", samples_per_prompt=2, examples=[example("Q", "yes", completion="Worked.")])
    batch = steps.take(["yes", "no"])
    assert advantages_of(batch) == [0, 0]
    assert [(share.rollout.imitated, share.weight) for lesson in batch.lessons for share in lesson.shares] == [
        (True, 1 / 8)
    ]


def test_geoaligns_published_example():
    assert reward_geometry.disagreements(numpy.array([[1, 0]] * 3 + [[-1, 0]])).tolist() == pytest.approx([0, 0, 0, 2])
    assert sibling_chances([1, 0, 0]) == pytest.approx([0.714286, 0.142857, 0.142857], abs=1e-6)


def test_geoalign_swaps_an_outlier_for_a_sibling_in_the_baseline_and_the_loss():
    noise = numpy.random.default_rng(0)

    def state(text, _):
        return (numpy.full(32, {"g": 1.0, "b": -1.0, "w": -3.0}[text[0]]) + noise.normal(0, 0.1, 32)).tolist()

    replies = ["good!", "good!", "bad", "bad"] * 25 + ["worst!", "bad", "bad", "good!"]
    steps = Steps({"kind": "regex", "pattern": "!"}, recipe="geoalign", prompts_per_step=26, samples_per_prompt=4)
    batch = steps.take(replies, reading=state)
    last = batch.groups[-1]
    assert "worst!" in [one.completion.text for one in last.rollouts if one.withdrawn]
    assert not any(one.withdrawn for group in batch.groups[:-1] for one in group.rollouts)
    assert len(last.rewards) == 4
    assert "worst!" not in [share.rollout.completion.text for lesson in batch.lessons for share in lesson.shares]


def test_outliers_are_the_thin_tail_up_to_a_share_and_none_where_all_agree():
    scores = [0.1 + at / 1000 for at in range(90)] + [5 + at / 100 for at in range(10)]
    assert reward_geometry.outliers(scores, 0.05, 0.2) == list(range(99, 89, -1))
    assert reward_geometry.outliers(scores, 0.05, 0.05) == list(range(99, 94, -1))
    assert reward_geometry.outliers([0.5] * 100, 0.05, 0.2) == []
