"""A sequence-classification reward model."""

from collections.abc import Sequence

from jinja2 import TemplateError

from rewards.local_models.loading import Loaded, using
from rewards.local_models.types import Conversation, Output
from rewards.refusals import Refusal


def logits(name: str, conversations: Sequence[Conversation], label: str) -> list[Output]:
    """Of a model with several labels, the log-odds of the one that counts."""
    outputs: dict[int, Output] = {}
    rows: dict[int, dict[str, list[int]]] = {}
    with using(name, "classification") as loaded:
        index = _label_index(loaded, label)
        for position, conversation in enumerate(conversations):
            try:
                row = encoded(loaded, conversation)
            except TemplateError as error:
                outputs[position] = Output(failure=f"The chat template of “{name}” refused the messages: {error}")
                continue
            if len(row["input_ids"]) > loaded.limit:
                outputs[position] = loaded.too_long(len(row["input_ids"]))
            else:
                rows[position] = row
        positions = list(rows)
        for places, batch in loaded.batches(list(rows.values())):
            logits_BL = loaded.model(**batch).logits.float()
            others = [other for other in range(logits_BL.shape[1]) if other != index]
            odds_B = logits_BL[:, index] - (logits_BL[:, others].logsumexp(-1) if others else 0)
            outputs |= {positions[place]: Output((odds,)) for place, odds in zip(places, odds_B.tolist(), strict=True)}
    return [outputs[position] for position in range(len(conversations))]


def _label_index(loaded: Loaded, label: str) -> int:
    labels = {text.casefold(): int(index) for index, text in loaded.model.config.id2label.items()}
    if label.casefold() in labels:
        return labels[label.casefold()]
    if not label and (len(labels) == 1 or labels.keys() in ({"label_0", "label_1"}, {"negative", "positive"})):
        return labels.get("positive", len(labels) - 1)
    listed = ", ".join(list(loaded.model.config.id2label.values())[:20])
    raise Refusal(f"Set `label` to the one of “{loaded.name}” that marks a good reply. It has {listed}.")


def encoded(loaded: Loaded, conversation: Conversation) -> dict[str, list[int]]:
    if loaded.tokenizer.chat_template:
        text = loaded.rendered(conversation, to_answer=False)
        return {"input_ids": loaded.tokenizer.encode(text, add_special_tokens=False, verbose=False)}
    *prompt, reply = (loaded.plain(message["content"]) for message in conversation)
    # A tokenizer takes an empty second text for none.
    return dict(loaded.tokenizer("\n\n".join(prompt), reply or " ", verbose=False))
