"""How surprising a text is to a causal language model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from torch.nn.functional import cross_entropy

from rewards.local_models.loading import using
from rewards.refusals import Refusal

_TOKENS_A_PART = 512


def mean_surprisals(name: str, texts: Sequence[str]) -> list[float]:
    with using(name, "generation") as loaded:
        tokenizer, size = loaded.tokenizer, min(loaded.window - 1, _TOKENS_A_PART)
        # Something must come before the first token, or it would go unscored.
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if loaded.model.config.is_encoder_decoder or start is None:
            raise Refusal(f"“{name}” is not a causal language model. Try distilbert/distilgpt2.")
        encoded = {
            text: tokenizer.encode(loaded.plain(text), add_special_tokens=False, verbose=False) for text in texts
        }
        parts = [
            (text, [start, *ids[at : at + size]]) for text, ids in encoded.items() for at in range(0, len(ids), size)
        ]
        found: dict[str, list[float]] = defaultdict(list)
        for positions, batch in loaded.batches([{"input_ids": ids} for _, ids in parts]):
            logits_BTV = loaded.model(**batch, use_cache=False).logits
            for position, logits_TV, ids_T in zip(positions, logits_BTV, batch["input_ids"], strict=True):
                text, ids = parts[position]
                predicted_TV = logits_TV[: len(ids) - 1].float()
                found[text] += cross_entropy(predicted_TV, ids_T[1 : len(ids)], reduction="none").tolist()
    if any(math.isnan(value) for values in found.values() for value in values):
        raise Refusal(f"“{name}” gave a value that is not a number.")
    return [fmean(found[text]) if found[text] else math.inf for text in texts]
