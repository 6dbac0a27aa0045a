"""A micro-batch's forward pass."""

from typing import Any

import torch
from transformers import PreTrainedModel

from workers.engine.packing import MicroBatch
from workers.spec import RunSpec


def prepare_layers(model: PreTrainedModel, spec: RunSpec) -> None:
    """Called once the trainer has put its adapter in."""


def score_tokens(model: torch.nn.Module, inner: PreTrainedModel, micro_batch: MicroBatch, temperature: float) -> Any:
    """Each completion token's `log_probs` and `entropy`. `model` is `inner` in any wrappers, which see the call."""

    def keep_predictors(_module: Any, _inputs: Any, output: Any) -> None:
        # The output layer then runs only where a token is predicted, and for each completion at a prompt's end.
        output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[micro_batch.predictors_N][None]

    inputs = {"input_ids": micro_batch.token_ids_RL}
    if (mask := micro_batch.attention_mask(inner.dtype)) is not None:
        inputs |= {"attention_mask": mask, "position_ids": micro_batch.positions_RL}
    with inner.base_model.register_forward_hook(keep_predictors):
        return model(**inputs, shift_labels=micro_batch.targets_N[None], fused_lm_head=True)
