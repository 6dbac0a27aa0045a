"""Sentence embeddings by mean pooling."""

from collections.abc import Sequence

import torch

from rewards.local_models.loading import Loaded, using


def vectors(name: str, texts: Sequence[str]) -> list[list[float]]:
    """A text that is too long for the model is read in parts, and the mean is over the tokens of them all."""
    with using(name, "embedding") as loaded:
        encoder = loaded.model.get_encoder() if loaded.model.config.is_encoder_decoder else loaded.model
        parts = [(text, row) for text in dict.fromkeys(texts) for row in parts_of(loaded, text)]
        sums: dict[str, torch.Tensor] = {}
        for positions, batch in loaded.batches([row for _, row in parts]):
            states_BTH = encoder(**batch).last_hidden_state.float()
            for position, sum_H in zip(
                positions, (states_BTH * batch["attention_mask"][..., None]).sum(1), strict=True
            ):
                text = parts[position][0]
                sums[text] = sums.get(text, 0) + sum_H
    return [torch.nn.functional.normalize(sums[text], dim=0).tolist() for text in texts]


def parts_of(loaded: Loaded, text: str) -> list[dict[str, list[int]]]:
    tokenizer = loaded.tokenizer
    encoded = tokenizer(loaded.plain(text) or " ", return_special_tokens_mask=True, verbose=False)
    tokens, added = encoded["input_ids"], encoded["special_tokens_mask"]
    if len(tokens) <= loaded.window:
        return [{"input_ids": tokens}]
    # Each part gets the marks that the tokenizer puts around a whole text.
    start, end = added.index(0), len(added) - added[::-1].index(0)
    size = loaded.window - (len(tokens) - (end - start))
    return [
        {"input_ids": tokens[:start] + tokens[first : min(first + size, end)] + tokens[end:]}
        for first in range(start, end, size)
    ]
