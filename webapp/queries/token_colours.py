"""A group's tokens, coloured by what training made of them. The numbers are read from the step's trace."""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from webapp import artefacts
from webapp.models import Group, Split
from webapp.text import storable
from workers.records import HELD_BACK, MASKED, TRAINED, read_trace

_SHADES = 4
_PARTS = {TRAINED: ("up-2", "Trained on"), MASKED: ("masked", "Masked"), HELD_BACK: ("warm-3", "Held back by the loss")}


class Colour(NamedTuple):
    title: str
    help: str


COLOURS = {
    "credit": Colour("Credit", "A token's advantage, times the weight that the credit method gave it."),
    "entropy": Colour(
        "Entropy", "How uncertain the model was at each place, in nats. A rollout that needed no update has none."
    ),
    "surprise": Colour("Surprise", "−ln of the probability with which each token was sampled."),
    "mask": Colour("Mask", "Prompts, hints, inherited prefixes and an environment's words are never trained on."),
}


class Token(NamedTuple):
    text: str  # Empty for a stop token, or for the first bytes of a character.
    tone: str
    reading: str
    is_last: bool


@dataclass(frozen=True)
class Colouring:
    replies: dict[int, list[list[Token]]]  # By rollout, and then for each of the model's turns.
    legend: list[tuple[str, str]]
    help: str


def can_be_coloured(group: Group) -> bool:
    return group.split == Split.TRAIN and group.run.is_steered and not group.superseded


def colouring_of(group: Group, colour: str) -> Colouring | None:
    if not (traced := _traced(group)):
        return None
    numbers = [abs(value) for one in traced for reply in one["tokens"] for value in reply.get(colour) or ()]
    largest = max(numbers, default=0)
    replies = {
        rollout.pk: [
            _tokens(text, reply, colour, largest) for text, reply in zip(_said(one), one["tokens"], strict=True)
        ]
        for rollout, one in zip(group.rollouts.all(), traced, strict=True)
    }
    return Colouring(replies, _legend(colour, largest), COLOURS[colour].help)


def _traced(group: Group) -> list[dict[str, Any]]:
    """A step may have drawn one example twice, so the prompt and the replies must match as well."""
    wanted = group.example_index, group.prompt, [rollout.text for rollout in group.rollouts.all()]
    with suppress(OSError, EOFError, ValueError, zlib.error):
        for traced in read_trace(artefacts.fetch(group.run.folder.trace_path(group.step))):
            rollouts = traced["rollouts"]
            if all("tokens" in one for one in rollouts):
                texts = storable([one["text"] for one in rollouts])
                if (traced["example_index"], storable(traced["prompt"]), texts) == wanted:
                    return list(rollouts)
    return []


def _said(rollout: dict[str, Any]) -> list[str]:
    return [turn["content"] for turn in rollout["turns"] if turn["role"] == "assistant"] or [rollout["text"]]


def _tokens(text: str, reply: dict[str, Any], colour: str, largest: float) -> list[Token]:
    ends: Sequence[int] = reply["ends"]
    values = reply.get(colour) or [None] * len(ends)
    tokens = []
    for place, (start, end, part, value) in enumerate(zip([0, *ends], ends, reply["part"], values, strict=False)):
        if colour == "mask" or (colour == "credit" and part == MASKED):
            tone, reading = _PARTS[part]
        elif value is None:
            tone, reading = "", "Not measured"
        else:
            hue = "warm" if colour != "credit" else "up" if value > 0 else "down"
            tone = f"{hue}-{math.ceil(_SHADES * abs(value) / largest)}" if value else ""
            reading = f"{COLOURS[colour].title} {value:{'+z' if colour == 'credit' else 'z'}.3f}"
        tokens.append(Token(storable(text[start:end]), tone, reading, place == len(ends) - 1))
    return tokens


def _legend(colour: str, largest: float) -> list[tuple[str, str]]:
    if colour == "mask":
        return list(_PARTS.values())
    if not largest:
        return []
    if colour == "credit":
        return [("down-4", f"−{largest:.2f}"), ("", "0"), ("up-4", f"+{largest:.2f}"), _PARTS[MASKED]]
    return [(f"warm-{shade}", f"to {largest * shade / _SHADES:.2f}") for shade in range(1, _SHADES + 1)]
