"""A model's logits at each generated token's prefix."""

from typing import Any

from torch import Tensor
from transformers import PreTrainedModel

from workers.engine.forward import model_inputs
from workers.engine.packing import MicroBatch


def predicting_logits(model: PreTrainedModel, micro_batch: MicroBatch) -> Tensor:
    """The model's own forward pass keeps any scaling or capping of logits."""

    def keep_predictors(_module: Any, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].flatten(0, 1)[micro_batch.predictors_N][None]

    # The policy can sample one of its padding tokens, for which another model may have no embedding.
    known_RL = micro_batch.token_ids_RL.clamp(max=len(model.get_input_embeddings().weight) - 1)
    inputs = model_inputs(model, micro_batch) | {"input_ids": known_RL}
    with model.get_output_embeddings().register_forward_pre_hook(keep_predictors):
        return model(**inputs, use_cache=False).logits[0]
