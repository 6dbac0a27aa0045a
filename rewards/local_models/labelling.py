"""A text classifier's probabilities."""

from collections.abc import Sequence

from rewards.local_models.embedding import parts_of
from rewards.local_models.loading import using
from rewards.refusals import Refusal


def probabilities(name: str, texts: Sequence[str], label: str) -> list[list[float]]:
    with using(name, "classification") as loaded:
        config = loaded.model.config
        labels = {text.casefold(): int(index) for index, text in config.id2label.items()}
        if (index := labels.get(label.strip().casefold())) is None:
            raise Refusal(f"“{name}” has no label “{label}”. It has {', '.join(list(config.id2label.values())[:20])}.")
        independent = len(labels) == 1 or config.problem_type == "multi_label_classification"
        parts = [(text, row) for text in dict.fromkeys(texts) for row in parts_of(loaded, text)]
        found: dict[str, list[float]] = {text: [] for text in texts}
        for positions, batch in loaded.batches([row for _, row in parts]):
            logits_BL = loaded.model(**batch).logits.float()
            if logits_BL.isnan().any():
                raise Refusal(f"“{name}” gave a value that is not a number.")
            chances_B = (logits_BL.sigmoid() if independent else logits_BL.softmax(-1))[:, index]
            for position, chance in zip(positions, chances_B.tolist(), strict=True):
                found[parts[position][0]].append(chance)
    return [found[text] for text in texts]
