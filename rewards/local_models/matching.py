"""BERTScore: each token is matched with the most similar token of the other text, by the last layer's vectors."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from rewards.local_models.embedding import parts_of
from rewards.local_models.loading import using


def f1_table(name: str, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]:
    with using(name, "embedding") as loaded:
        encoder = loaded.model.get_encoder() if loaded.model.config.is_encoder_decoder else loaded.model
        marks = set(loaded.tokenizer.all_special_ids) - {loaded.tokenizer.unk_token_id}
        parts = [(text, row) for text in dict.fromkeys((*rows, *columns)) for row in parts_of(loaded, text)]
        found = defaultdict(list)
        for positions, batch in loaded.batches([row for _, row in parts]):
            for position, states_TH in zip(positions, encoder(**batch).last_hidden_state.float(), strict=True):
                text, row = parts[position]
                words = [at for at, token in enumerate(row["input_ids"]) if token not in marks]
                found[text].append(torch.nn.functional.normalize(states_TH[words or [0]], dim=-1))
        vectors = {text: torch.cat(each) for text, each in found.items()}
        return [[_f1(vectors[one] @ vectors[other].T) for other in columns] for one in rows]


def _f1(cosines_TU: torch.Tensor) -> float:
    recall, precision = (max(cosines_TU.amax(side).mean().item(), 1e-9) for side in (1, 0))
    return 2 * precision * recall / (precision + recall)
