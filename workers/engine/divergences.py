"""How far a student is from its teacher at each of N prefixes, over V tokens. `Distillation` has the formulas."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from workers.methods.objectives.distillation import Distillation

# The loss makes several float32 copies of the logits, so it takes no more than this many at once.
_LOGITS_AT_ONCE = 2**25


@dataclass(frozen=True)
class Divergence:
    loss_N: Tensor
    # These are exact whichever estimator the loss uses, and carry no gradient.
    kl_N: Tensor
    entropy_N: Tensor


def divergence(
    objective: Distillation,
    student_logits_NV: Tensor,
    teacher_logits_NV: Tensor,
    own_tokens_N: Tensor | None,
    generator: torch.Generator | Tensor,
) -> Divergence:
    """`own_tokens_N` are the rollouts' next tokens, where those are draws from this very student.

    In place of a generator, a tensor gives each prefix its two uniform numbers.
    """
    count, vocabulary = student_logits_NV.shape
    uniforms_N2 = generator if isinstance(generator, Tensor) else torch.rand(count, 2, generator=generator)
    uniforms_N2 = uniforms_N2.to(student_logits_NV.device)
    if own_tokens_N is None:
        own_tokens_N = torch.full((count,), vocabulary, device=student_logits_NV.device)
    size = max(_LOGITS_AT_ONCE // vocabulary, 1)
    chunks = (whole.split(size) for whole in (student_logits_NV, teacher_logits_NV, own_tokens_N, uniforms_N2))
    parts = [checkpoint(_of_chunk, objective, *chunk, use_reentrant=False) for chunk in zip(*chunks, strict=True)]
    return Divergence(*map(torch.cat, zip(*parts, strict=True)))


def _of_chunk(
    objective: Distillation, student_logits_NV: Tensor, teacher_logits_NV: Tensor, own_N: Tensor, uniforms_N2: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    student_NV = student_logits_NV.float().log_softmax(-1)
    teacher_NV = (teacher_logits_NV.float() / objective.teacher_temperature).log_softmax(-1)
    probabilities_NV = student_NV.exp()
    kl_N = (probabilities_NV * (student_NV - teacher_NV)).sum(-1)
    if objective.estimator == "exact":
        forward_N, reverse_N = -(teacher_NV.exp() * student_NV).sum(-1), kl_N
    else:
        forward_N = -_at(student_NV, _draw(teacher_NV.exp(), uniforms_N2[:, 0]))
        # A token past the vocabulary's end is none, or is padding that the teacher may lack.
        tokens_N = own_N.where(own_N < student_NV.shape[1], _draw(probabilities_NV.detach(), uniforms_N2[:, 1]))
        logprobs_N = _at(student_NV, tokens_N)
        advantages_N = _at(teacher_NV, tokens_N) - logprobs_N.detach()
        # The ratio is 1, so this is an estimate of the KL that has the policy gradient as its gradient.
        reverse_N = -advantages_N * (logprobs_N - logprobs_N.detach()).exp()
    loss_N = (1 - objective.reverse_share) * forward_N + objective.reverse_share * reverse_N
    return loss_N, kl_N.detach(), -(probabilities_NV.detach() * student_NV.detach()).sum(-1)


def _draw(probabilities_NV: Tensor, uniforms_N: Tensor) -> Tensor:
    cumulative_NV = probabilities_NV.cumsum(-1)
    tokens_N1 = torch.searchsorted(cumulative_NV, (1 - uniforms_N[:, None]) * cumulative_NV[:, -1:])
    return tokens_N1[:, 0].clamp(max=probabilities_NV.shape[1] - 1)


def _at(logprobs_NV: Tensor, tokens_N: Tensor) -> Tensor:
    return logprobs_NV.gather(1, tokens_N[:, None])[:, 0]
