"""The update's forward pass where a method needs whole distributions. One set of logits serves all their uses."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from workers.engine.packing import MicroBatch
from workers.engine.predicting import predicting_logits
from workers.types import TopTokens

# A chunk makes several float32 copies of its logits, and makes them again in the backward pass.
_LOGITS_AT_ONCE = 2**25


@dataclass(frozen=True)
class TaughtScores:
    log_probs: Tensor
    entropy: Tensor
    kls_N: dict[str, Tensor]  # KL(student ‖ teacher) over the whole vocabulary, at temperature 1.
    top: TopTokens | None = None


def score_with_teachers(
    student: PreTrainedModel,
    teachers: Mapping[str, PreTrainedModel],
    micro_batch: MicroBatch,
    temperature: float,
    vocabulary: int,
) -> TaughtScores:
    with torch.no_grad():
        # Each model may pad its output layer past the tokenizer's last token.
        taught = [predicting_logits(teacher, micro_batch)[:, :vocabulary] for teacher in teachers.values()]
    student_NV = predicting_logits(student, micro_batch)
    size = max(_LOGITS_AT_ONCE // student_NV.shape[1], 1)
    chunks = zip(*(whole.split(size) for whole in (student_NV, micro_batch.targets_N, *taught)), strict=True)
    parts = [checkpoint(_of_chunk, temperature, *chunk, use_reentrant=False) for chunk in chunks]
    logprobs_N, entropy_N, *kls = map(torch.cat, zip(*parts, strict=True))
    top = _top_tokens(student_NV.detach(), micro_batch, temperature, size)
    return TaughtScores(logprobs_N, entropy_N, dict(zip(teachers, kls, strict=True)), top)


def _top_tokens(student_NV: Tensor, micro_batch: MicroBatch, temperature: float, size: int) -> TopTokens | None:
    ids_NK, sampler_NK = micro_batch.top_ids_NK, micro_batch.top_logprobs_NK
    if ids_NK is None or sampler_NK is None:
        return None
    totals_N = torch.cat([(chunk.float() / temperature).logsumexp(-1) for chunk in student_NV.split(size)])
    ours_NK = student_NV.gather(1, ids_NK).float() / temperature - totals_N[:, None]
    parts = (ids_NK == micro_batch.targets_N[:, None], sampler_NK, ours_NK)
    is_sampled_BTK, sampler_BTK, ours_BTK = map(micro_batch.by_rollout_and_rank, parts)
    return TopTokens(is_sampled_BTK, sampler_BTK, ours_BTK, vocabulary=student_NV.shape[1])


def _of_chunk(temperature: float, student_NV: Tensor, targets_N: Tensor, *teachers_NV: Tensor) -> tuple[Tensor, ...]:
    tempered_NV = (student_NV.float() / temperature).log_softmax(-1)
    entropy_N = -(tempered_NV.exp() * tempered_NV).sum(-1)
    kls = (_reverse_kl(student_NV, teacher_NV) for teacher_NV in teachers_NV)
    return tempered_NV.gather(1, targets_N[:, None])[:, 0], entropy_N, *kls


def _reverse_kl(student_NV: Tensor, teacher_NV: Tensor) -> Tensor:
    size = min(student_NV.shape[1], teacher_NV.shape[1])
    ours_NV, theirs_NV = (logits_NV[:, :size].float().log_softmax(-1) for logits_NV in (student_NV, teacher_NV))
    return (ours_NV.exp() * (ours_NV - theirs_NV)).sum(-1)
