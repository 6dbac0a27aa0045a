"""Which of a model's layers the `layers` setting names, and how much of the gain those recover.

From Single-layer RL, arXiv:2607.01232.
"""

import re

from workers.failure import RunFailure

ALL = "all"
_MIDDLE = re.compile(r"middle(?: ?([0-9]{1,6}))?")
_SPAN = re.compile(r"([0-9]{1,6})(?: ?[-–] ?([0-9]{1,6}))?")
_EXAMPLES = "Write “middle”, “middle 5”, or numbers from 0 such as “10, 12-14”. Empty is all."


def tidy_layers(typed: str) -> str:
    """One spelling for each choice, so that runs can be matched. Raises a ValueError for text that names no layers."""
    text = " ".join(typed.lower().split())
    if text in ("", ALL):
        return ""
    if middle := _MIDDLE.fullmatch(text):
        if (count := int(middle[1] or 1)) == 0:
            raise ValueError(f"“{text}” would train nothing. {_EXAMPLES}")
        return "middle" if count == 1 else f"middle {count}"
    return ", ".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in _spans(text))


def chosen_layers(setting: str, count: int) -> list[int]:
    """Of a model with so many, counted from 0. Raises a RunFailure if it lacks any."""
    if not setting:
        return list(range(count))
    has = f"The model has {count:,} layer{'s' * (count != 1)}"
    if middle := _MIDDLE.fullmatch(setting):
        if (wanted := int(middle[1] or 1)) > count:
            raise RunFailure(f"{has}, so it has no {setting}.", f"Set “Layers to train” to “middle {count}” or fewer.")
        first = count // 2 - wanted // 2
        return list(range(first, first + wanted))
    spans = _spans(setting)
    if (highest := spans[-1][-1]) >= count:
        advice = f"Set “Layers to train” to “middle”, or to numbers from 0 to {count - 1}."
        raise RunFailure(f"{has}, counted from 0, so it has no layer {highest}.", advice)
    return [layer for span in spans for layer in span]


def layers_in_words(setting: str, count: int) -> str:
    """Such as “13-17 of 0-29”."""
    return f"{tidy_layers(','.join(map(str, chosen_layers(setting, count))))} of 0-{count - 1}"


def contribution(gain: float, full_gain: float) -> float | None:
    """C(k) = (score_k − score_base) / (score_full − score_base). None where training all layers gains nothing."""
    # Rounded, since gains that cancel over seeds leave a trace in floating point.
    return gain / full_gain if round(full_gain, 9) > 0 else None


def _spans(text: str) -> list[range]:
    """In order, with those that touch joined. A sweep's values are parted by commas, so “+” also lists layers."""
    spans: list[range] = []
    for span in sorted(map(_span, re.split("[,+]", text)), key=lambda span: span.start):
        if spans and span.start <= spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(spans[-1].stop, span.stop))
        else:
            spans.append(span)
    return spans


def _span(part: str) -> range:
    if not (found := _SPAN.fullmatch(part := part.strip())):
        fault = f"“{part}” is not a layer or a range of layers." if part else "A layer is missing from the list."
        raise ValueError(f"{fault} {_EXAMPLES}")
    first, last = int(found[1]), int(found[2] or found[1])
    if first > last:
        raise ValueError(f"“{part}” runs backwards. Write “{last}-{first}”.")
    return range(first, last + 1)
