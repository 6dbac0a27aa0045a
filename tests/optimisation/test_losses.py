"""The published examples of each loss and credit method."""

import math
from dataclasses import replace

import pytest
import torch

from rewards.context import StepContext
from tests.support.scripted import Steps
from workers.methods.credit.tail_aware import TailAware
from workers.methods.losses.outcomes import Outcomes
from workers.methods.losses.slot import LOSSES
from workers.types import Tokens, TopTokens


def tokens(policy, sampler=None, advantage=1.0, entropy=0.0, old=None):
    now = torch.tensor([policy], dtype=torch.float64).log().requires_grad_()
    before = now.detach() if sampler is None else now.new_tensor([sampler]).log()
    ones = torch.ones_like(now)
    return Tokens(
        now,
        before if old is None else now.new_tensor([old]).log(),
        before,
        None,
        entropy * ones,
        advantage * ones,
        ones,
    )


def loss(kind, given, **settings):
    return LOSSES.classes[kind](**settings).token_loss(given, StepContext())


def with_top(advantage=1.0):
    """μ = (0.2, 0.3, tail 0.5) and π = (0.25, 0.7, tail 0.05), of which the first was sampled."""
    sampler, policy = (torch.tensor([[part]], dtype=torch.float64).log() for part in ([0.2, 0.3], [0.25, 0.7]))
    top = TopTokens(torch.tensor([[[True, False]]]), sampler, policy, vocabulary=12)
    return replace(tokens([0.25], [0.2], advantage), top=top)


def test_dppo_keeps_a_rare_token_whose_ratio_is_large():
    assert loss("divergence_masked", tokens([0.01], [0.001])).loss_BT.item() == pytest.approx(46.051702)


@pytest.mark.parametrize(("advantage", "masked"), [(1, True), (-1, False)])
def test_dppo_masks_a_large_move_only_if_it_would_go_further(advantage, masked):
    result = loss("divergence_masked", tokens([0.9], [0.7], advantage))
    assert result.metrics["divergence"].item() == pytest.approx(0.2)
    assert (result.held_back_BT.item(), result.loss_BT.item() == 0) == (masked, masked)


def test_the_other_divergences():
    binary = loss("divergence_masked", tokens([0.9], [0.7]), divergence="binary_kl")
    assert binary.metrics["divergence"].item() == pytest.approx(0.7 * math.log(7 / 9) + 0.3 * math.log(3))
    assert loss("divergence_masked", with_top(), divergence="top_k_tv").metrics["divergence"].item() == pytest.approx(
        0.45
    )


def test_the_predictive_mask_keeps_a_token_that_top_k_dppo_masks():
    outcomes = Outcomes.of(with_top(), with_top=True)
    assert outcomes.kl().item() == pytest.approx(0.852474, abs=1e-6)
    assert [outcomes.kl_slope(spread_tail=spread).item() for spread in (False, True)] == pytest.approx(
        [-0.22, -0.24025]
    )
    assert not loss("predictive_mask", with_top()).held_back_BT.item()
    assert loss("predictive_mask", with_top(advantage=-1)).held_back_BT.item()
    assert loss("divergence_masked", with_top(), divergence="top_k_kl").held_back_BT.item()


def test_a_sampled_token_outside_the_likeliest_joins_them():
    given = with_top()
    top = TopTokens(
        given.top.is_sampled_BTK[..., 1:], given.top.sampler_logprobs_BTK[..., 1:], given.top.logprobs_BTK[..., 1:], 12
    )
    assert Outcomes.of(replace(given, top=top), with_top=True).kl_slope(spread_tail=True).item() == pytest.approx(
        -0.24025
    )


@pytest.mark.parametrize(("policy", "sampler", "expected"), [(0.6, 0.1, 2.554128), (0.1, 0.2, 1.151293)])
def test_ring_zero_caps_the_ratio_to_the_sampler_and_is_not_corrected_twice(policy, sampler, expected):
    pipeline = Steps(recipe="ring-zero", kl_weight=0).pipeline
    result = pipeline.token_loss(tokens([policy], [sampler], old=[0.4]), StepContext(), separate_sampler=True)
    assert result.loss_BT.item() == pytest.approx(expected)


def test_gft_weighs_an_improbable_token_by_its_probability():
    given = tokens([0.5, 0.05])
    result = loss("rectified", given).loss_BT
    assert result.mean().item() == pytest.approx(0.4215, abs=5e-5)
    assert torch.autograd.grad(result.sum(), given.logprobs_BT)[0][0].tolist() == pytest.approx([-1, -0.05])


@pytest.mark.parametrize(("advantage", "entropy", "expected"), [(2, 0.5, 0.496770), (-2, 0.5, -2), (2, 3, 2)])
def test_taco_takes_only_positive_credit_from_a_risky_token(advantage, entropy, expected):
    given = tokens([0.001], advantage=advantage, entropy=entropy)
    assert advantage * TailAware().weigh(given, StepContext()).item() == pytest.approx(expected, abs=1e-6)
    result = Steps(recipe="taco").pipeline.token_loss(given, StepContext(), separate_sampler=False)
    assert (-result.loss_BT.item(), result.credit_BT.item()) == pytest.approx((expected, expected), abs=1e-6)
    assert result.metrics["risky_share"].item() == (entropy == 0.5)


def test_gspo_gives_each_token_its_own_advantage_under_the_replys_ratio():
    given = replace(tokens([0.4, 0.9], [0.1, 0.9]), advantages_BT=torch.tensor([[-1.0, -3.0]]))
    result = loss("sequence_clipped", given).loss_BT
    assert result[0].tolist() == pytest.approx([2, 6])  # The ratios 4 and 1 have a geometric mean of 2.
    assert torch.autograd.grad(result.sum(), given.logprobs_BT)[0][0].tolist() == pytest.approx([2, 6])


def test_rloo_leaves_each_rollout_out_of_its_own_baseline():
    batch = Steps(recipe="rloo", samples_per_prompt=4).take(["yes", "no", "no", "no"])
    assert [one.advantage for one in batch.groups[0].rollouts] == pytest.approx([1, -1 / 3, -1 / 3, -1 / 3])
