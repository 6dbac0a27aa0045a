"""Numbers that methods and pages take from a micro-batch, a list for each rollout."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.engine.forward import model_inputs
from workers.engine.layer_stack import layer_stack
from workers.engine.packing import MicroBatch
from workers.engine.predicting import predicting_logits
from workers.types import Reading, TokenLoss, Tokens, Update

_TOKENS_AT_ONCE = 256


def rows_of(values_BT: Tensor, micro_batch: MicroBatch) -> list[list[Any]]:
    lengths = micro_batch.present_BT.sum(1).tolist()
    return [row[:length] for row, length in zip(values_BT.detach().tolist(), lengths, strict=True)]


def updates_of(micro_batch: MicroBatch, tokens: Tokens, result: TokenLoss) -> list[Update]:
    credit_BT = tokens.advantages_BT if result.credit_BT is None else result.credit_BT
    held_back_BT = torch.zeros_like(micro_batch.present_BT) if result.held_back_BT is None else result.held_back_BT
    parts = (rows_of(part_BT, micro_batch) for part_BT in (credit_BT, tokens.entropy_BT, held_back_BT))
    return [Update(*own) for own in zip(*parts, strict=True)]


def take_reading(model: PreTrainedModel, micro_batch: MicroBatch, reading: Reading) -> list[list[float]]:
    if reading.kind == "entropy":
        chunks = predicting_logits(model, micro_batch).split(_TOKENS_AT_ONCE)
        entropy_N = torch.cat([torch.special.entr(chunk.float().softmax(-1)).sum(-1) for chunk in chunks])
        return rows_of(micro_batch.by_rollout(entropy_N), micro_batch)
    last_B = micro_batch.present_BT.sum(1).cumsum(0) - 1
    if reading.kind == "state":
        return _outputs([model.base_model], model, micro_batch, last_B)[:, 0].float().tolist()
    states_BLH = _outputs(list(layer_stack(model)[1])[-reading.layers :], model, micro_batch, last_B)
    rows_BH = model.get_output_embeddings().weight[micro_batch.targets_N[last_B]]
    return (_final_norm(model)(states_BLH).float() * rows_BH[:, None].float()).sum(-1).tolist()


def _outputs(parts: list[Any], model: PreTrainedModel, micro_batch: MicroBatch, tokens_B: Tensor) -> Tensor:
    """What each part gives at the places that predict these tokens."""
    outputs, places_B = [], micro_batch.predictors_N[tokens_B]

    def keep(_module: Any, _inputs: Any, output: Any) -> None:
        outputs.append((output if isinstance(output, Tensor) else output[0]).flatten(0, 1)[places_B])

    with ExitStack() as hooks:
        for part in parts:
            hooks.enter_context(part.register_forward_hook(keep))
        model(**model_inputs(model, micro_batch), use_cache=False, logits_to_keep=1)
    return torch.stack(outputs, 1)


def _final_norm(model: PreTrainedModel) -> torch.nn.Module:
    """It stands beside the list of layers, under a name that differs between families."""
    holder = model.get_submodule(layer_stack(model)[0].rpartition(".")[0])
    norms = [(name, part) for name, part in holder.named_children() if "Norm" in type(part).__name__]
    return next((part for name, part in reversed(norms) if "embed" not in name), torch.nn.Identity())
