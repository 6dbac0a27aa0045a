"""The loss of each token, put together from a run's methods."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rewards.context import StepContext
from workers.spec import RunSpec
from workers.types import TokenLoss, Tokens

if TYPE_CHECKING:
    from torch import Tensor

# The cap on a token's importance weight, where the sampler is not the trainer's own model as it stands.
_SAMPLER_RATIO_CAP = 3.0


def loss_of(spec: RunSpec, tokens: Tokens, context: StepContext, *, separate_sampler: bool) -> TokenLoss:
    """Credit, then the loss, then the correction for the sampler, then the penalties."""
    weights_BT = spec.credit.weigh(tokens, context).detach()
    credit_BT = tokens.advantages_BT * weights_BT
    result = spec.loss.token_loss(replace(tokens, advantages_BT=credit_BT), context)
    loss_BT, metrics = result.loss_BT, spec.credit.measure(tokens, weights_BT) | result.metrics

    may_be_old = spec.used("overlap") == "step" or spec.rollouts.replays
    if separate_sampler or may_be_old:
        gap_BT = tokens.old_logprobs_BT - tokens.sampler_logprobs_BT
        metrics["sampler_gap"] = gap_BT.abs()
        importance_BT = gap_BT.exp().clamp(max=_SAMPLER_RATIO_CAP)
        if not spec.loss.corrects_for_sampler:
            loss_BT = loss_BT * importance_BT

    if spec.kl_weight and tokens.reference_logprobs_BT is not None:
        kl_BT = kl_estimate(tokens.logprobs_BT, tokens.reference_logprobs_BT)
        # The estimate holds for the present weights' own tokens.
        metrics["kl"] = kl_BT = kl_BT * importance_BT if may_be_old else kl_BT
        # The ratio makes the penalty's gradient that of the KL itself, not only of this estimate of it.
        loss_BT = loss_BT + spec.kl_weight * kl_BT * (tokens.logprobs_BT - tokens.old_logprobs_BT).exp()
    for penalty in spec.penalties:
        added = penalty.token_loss(tokens, context)
        loss_BT, metrics = loss_BT + added.loss_BT, metrics | added.metrics
    if tokens.imitated_B1 is not None:
        loss_BT = (-tokens.logprobs_BT).where(tokens.imitated_B1, loss_BT)
    return TokenLoss(loss_BT * tokens.mask_BT, metrics, result.held_back_BT, credit_BT)


def kl_estimate(logprobs_BT: Tensor, reference_logprobs_BT: Tensor) -> Tensor:
    """Schulman's k3 estimate of KL(policy ‖ reference) from sampled tokens, which is never negative."""
    log_ratio_BT = reference_logprobs_BT - logprobs_BT
    return log_ratio_BT.exp() - log_ratio_BT - 1
