"""Natural language inference: whether a claim follows from a text."""

import math
from collections.abc import Iterator, Sequence

from rewards.judges.spec import ENTAILMENT_MODEL
from rewards.local_models.loading import Loaded, using
from rewards.local_models.types import Output
from rewards.refusals import Refusal

# These models were trained on a sentence or a short paragraph, and lose one statement in a longer text.
_TEXT_TOKENS = 200


def entail(name: str, pairs: Sequence[tuple[str, str]]) -> list[Output]:
    """A long text is read in overlapping passages, and a claim follows from it if it follows from any of them."""
    with using(name, "classification") as loaded:
        label = _entailment_label(loaded)
        passages = [_passages(loaded, text, claim) for text, claim in pairs]
        found = _probabilities(loaded, [row for each in passages for row in each or ()])
    return [_output(name, each, [next(found)[label] for _ in each or ()]) for each in passages]


def relate(name: str, pairs: Sequence[tuple[str, str]]) -> list[Output]:
    """A long claim is read in parts. The text must support them all, but need contradict only one."""
    with using(name, "classification") as loaded:
        support = _entailment_label(loaded)
        labels = loaded.model.config.id2label.items()
        denials = [int(index) for index, label in labels if label.casefold().startswith("contradict")]
        room = min(loaded.window // 2, _TEXT_TOKENS)
        claims = [
            [_passages(loaded, text, part) or [] for part in _split(loaded, loaded.plain(claim), room)]
            for text, claim in pairs
        ]
        found = _probabilities(loaded, [row for parts in claims for rows in parts for row in rows])
    outputs = []
    for parts in claims:
        read = [[next(found) for _ in rows] for rows in parts]
        if any(math.isnan(each[support]) for part in read for each in part):
            outputs.append(Output(failure=f"“{name}” gave a value that is not a number."))
            continue
        values = [min(max((each[support] for each in part), default=0.0) for part in read)]
        values += [max((each[denial] for part in read for each in part), default=0.0) for denial in denials[:1]]
        tokens = sum(len(row["input_ids"]) for rows in parts for row in rows)
        outputs.append(Output((*values, max(0.0, 1 - sum(values))), input_tokens=tokens))
    return outputs


def _probabilities(loaded: Loaded, rows: Sequence[dict[str, list[int]]]) -> Iterator[list[float]]:
    """Of each label, for each row in order."""
    found: dict[int, list[float]] = {}
    for positions, batch in loaded.batches(rows):
        found |= dict(zip(positions, loaded.model(**batch).logits.float().softmax(-1).tolist(), strict=True))
    return (found[position] for position in range(len(rows)))


def _output(name: str, passages: list[dict[str, list[int]]] | None, probabilities: list[float]) -> Output:
    if passages is None:
        return Output(failure=f"This criterion is too long for “{name}”. Shorten it, or choose a chat model.")
    if any(map(math.isnan, probabilities)):
        return Output(failure=f"“{name}” gave a value that is not a number.")
    best = max(probabilities, default=0.0)
    return Output((best, 1 - best), input_tokens=sum(len(row["input_ids"]) for row in passages))


def _entailment_label(loaded: Loaded) -> int:
    labels = loaded.model.config.id2label
    for index, label in labels.items():
        if label.casefold().startswith("entail"):
            return int(index)
    raise Refusal(
        f"“{loaded.name}” is not an entailment model: its labels are {', '.join(list(labels.values())[:5])}. "
        f'Try {ENTAILMENT_MODEL}, or, for a chat model, kind = "chat".'
    )


def _passages(loaded: Loaded, text: str, claim: str) -> list[dict[str, list[int]]] | None:
    """None if the claim leaves no room for the text. Nothing follows from an empty text, so it has no passages."""
    tokenizer, text, claim = loaded.tokenizer, loaded.plain(text.strip()), loaded.plain(claim)
    taken = len(tokenizer.encode(claim, add_special_tokens=False)) + tokenizer.num_special_tokens_to_add(pair=True)
    if taken > loaded.window * 3 // 4:
        return None
    room = min(loaded.window - taken, _TEXT_TOKENS)
    return [dict(tokenizer(passage, claim)) for passage in _split(loaded, text, room)] if text else []


def _split(loaded: Loaded, text: str, room: int) -> list[str]:
    encoded = loaded.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    offsets = encoded["offset_mapping"]
    if len(offsets) <= room:
        return [text]
    # A passage that begins within a word or a character can take a few more tokens by itself.
    size = max(room - 8, 1)
    overlap = size // 4
    starts = range(0, len(offsets) - overlap, size - overlap)
    return [text[offsets[start][0] : offsets[min(start + size, len(offsets)) - 1][1]] for start in starts]
