"""How a language model itself represents a text."""

from collections.abc import Sequence

import torch

from workers.engine.loading import autocast, context_length
from workers.engine.preparation import Loaded
from workers.spec import RunSpec


@torch.no_grad()
def pooled_states(loaded: Loaded, spec: RunSpec, layer: str, texts: Sequence[str]) -> list[list[float]]:
    """The mean over each text's tokens, as a unit vector. A text is cut to the model's context."""
    limit, device = context_length(loaded.model), loaded.model.device
    rows = [loaded.tokenizer.encode(text, verbose=False)[:limit] or [loaded.tokenizer.eos_token_id] for text in texts]
    longest_first = sorted(range(len(rows)), key=lambda at: -len(rows[at]))
    vectors: dict[int, list[float]] = {}
    while longest_first:
        width = len(rows[longest_first[0]])
        count = max(spec.micro_batch_tokens // width, 1)
        batch, longest_first = longest_first[:count], longest_first[count:]
        token_ids_BT = torch.tensor([rows[at] + [0] * (width - len(rows[at])) for at in batch], device=device)
        mask_BT = torch.arange(width, device=device) < torch.tensor([[len(rows[at])] for at in batch], device=device)
        with autocast(spec):
            output = loaded.model.base_model(
                input_ids=token_ids_BT, attention_mask=mask_BT.long(), output_hidden_states=True, use_cache=False
            )
        states_BTH = output.hidden_states[-1 if layer == "final" else -2].float()
        pooled_BH = torch.nn.functional.normalize((states_BTH * mask_BT[..., None]).sum(1), dim=1)
        vectors.update(zip(batch, pooled_BH.tolist(), strict=True))
    return [vectors[at] for at in range(len(rows))]
