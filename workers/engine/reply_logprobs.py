"""What a language model makes of stored replies. They are packed as rollouts are, so a pair shares its prompt."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.engine import forward
from workers.engine.batching import Row
from workers.engine.packing import Limits, MicroBatch, pack
from workers.engine.portion import bare_rollout
from workers.pipeline import Lesson, Share
from workers.spec import RunSpec


def packed(rows: Sequence[Row], model: PreTrainedModel, spec: RunSpec) -> Iterator[tuple[Tensor, MicroBatch]]:
    """Each comes with its replies' places among all those of `rows`, since packing sorts them by length."""
    places = iter(range(sum(len(row.replies) for row in rows)))
    # A share's weight is the one number that packing carries along for each reply.
    lessons = [
        Lesson(list(row.prompt_ids), [Share(bare_rollout(ids), next(places)) for ids in row.replies]) for row in rows
    ]
    for micro_batch in pack(lessons, Limits.of(spec, model), model.device):
        yield micro_batch.weights_B1[:, 0].long(), micro_batch


def fused_output(model: PreTrainedModel, micro_batch: MicroBatch) -> Any:
    """For each reply token, through TRL's chunked output layer, which never holds all the logits."""
    return forward.fused_output(model, model, micro_batch)


def distributions(model: PreTrainedModel, micro_batch: MicroBatch) -> Tensor:
    """Log-probabilities of the whole vocabulary, at each reply token."""

    def keep_predictors(_module: Any, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].flatten(0, 1)[micro_batch.predictors_N][None]

    with model.get_output_embeddings().register_forward_pre_hook(keep_predictors):
        logits_NV: Tensor = model(**forward.model_inputs(model, micro_batch), use_cache=False).logits[0]
    return torch.log_softmax(logits_NV.float(), -1)
