"""A micro-batch's forward pass."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.engine import products
from workers.engine.architectures import has_plain_head
from workers.engine.frozen_head import logprobs_and_entropy
from workers.engine.packing import MicroBatch


class TokenScores(NamedTuple):
    log_probs: Tensor
    entropy: Tensor


def model_inputs(model: PreTrainedModel, micro_batch: MicroBatch) -> dict[str, Tensor]:
    inputs = {"input_ids": micro_batch.token_ids_RL}
    if (mask := micro_batch.attention_mask(model.dtype)) is not None:
        inputs |= {"attention_mask": mask, "position_ids": micro_batch.positions_RL}
    return inputs


def score_tokens(model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch, temperature: float) -> Any:
    """Each completion token's `log_probs` and `entropy`. `model` is `inner` in any wrappers, which see the call."""
    weight = inner.get_output_embeddings().weight
    if weight.requires_grad or not (has_plain_head(inner) and products.suits(weight)):
        return fused_output(model, inner, micro_batch)
    hidden = []
    with inner.base_model.register_forward_hook(lambda _module, _inputs, output: hidden.append(output[0])):
        model(**model_inputs(inner, micro_batch), use_cache=False, logits_to_keep=1)
    hidden_NH = hidden[0].flatten(0, 1)[micro_batch.predictors_N]
    logprobs_N, entropy_N = logprobs_and_entropy(hidden_NH, weight, micro_batch.targets_N, temperature)
    return TokenScores(logprobs_N[None], entropy_N[None])


def fused_output(model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch) -> Any:
    """For each completion token, through TRL's chunked output layer, which never holds all the logits."""

    def keep_predictors(_module: Any, _inputs: Any, output: Any) -> None:
        # The output layer then runs only where a token is predicted, and for each completion at a prompt's end.
        output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[micro_batch.predictors_N][None]

    with inner.base_model.register_forward_hook(keep_predictors):
        return model(**model_inputs(inner, micro_batch), shift_labels=micro_batch.targets_N[None], fused_lm_head=True)
