"""Wires as the pipeline form offers them: what can feed each, and what feeds it when it is left alone."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django import forms

from workers.methods.stages.slot import START, Product
from workers.staging.spec import PipelineSpec
from workers.staging.wiring import LATEST, offers, sources

if TYPE_CHECKING:
    from webapp.forms.pipeline_inputs import InputForm
    from webapp.forms.stages import StageForm

WIRES: tuple[Product, ...] = ("data", "model", "reward", "labels")
TOKEN = "@"  # No name begins with it.

_GIVEN = {"data": "the pipeline's dataset", "model": "the starting model", "reward": "the pipeline's reward"}
_MADE = {"data": "data", "model": "a model", "reward": "a reward", "labels": "labels"}


def new_key() -> str:
    return f"s{secrets.token_hex(4)}"


def token_for(key: str) -> str:
    """What a wire holds to point at a card or an input."""
    return f"{TOKEN}{key}"


class _Selects(forms.Widget):
    """Data can come from several places, each with a list of its own."""

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> list[str]:
        chosen = (data[each] for each in data if each == name or each.startswith(f"{name}-"))
        return list(dict.fromkeys(filter(None, chosen)))


class WireField(forms.Field):
    widget = _Selects


@dataclass(frozen=True)
class Wire:
    field: forms.BoundField
    is_read: bool
    automatic: str
    choices: dict[str, str]
    chosen: list[str]  # One for each list that is shown. An empty one is the default, or room for more data.


def draw_wires(cards: Sequence[StageForm], inputs: Sequence[InputForm], *, repeats: bool) -> None:
    """Gives each card its wires, and its line on what it reads and makes."""
    sketch = PipelineSpec.model_construct(model="", stages=tuple(card.sketch for card in cards))
    names = {each.token: each.called for each in inputs} | {card.token: card.called for card in cards}

    def called(source: str, product: Product) -> str:
        if source == START:
            return _GIVEN.get(product, "no stage above")
        if source == LATEST:
            return "the latest model"
        return names.get(source, "something that was removed" if source.startswith(TOKEN) else source)

    for position, card in enumerate(cards):
        reads = card.sketch.reads
        unwired = card.sketch.model_copy(update=dict.fromkeys(card.wired, ""))
        by_default = sketch.model_copy(update={"stages": (*sketch.stages[:position], unwired)})
        card.wires = []
        for product in card.wired:
            feeders = [at for at in range(len(cards)) if offers(cards[at].sketch, product)]
            usable = [START] if product in _GIVEN else []
            usable += [each.token for each in inputs if each.product == product]
            usable += [cards[at].token for at in feeders if at < position]
            choices = {source: called(source, product) for source in usable}
            if product == "data" and repeats:
                choices |= {cards[at].token: f"{cards[at].called}, a round ago" for at in feeders if at >= position}
            chosen = list(card[product].value() or ())
            choices |= {source: called(source, product) for source in chosen if source not in choices}
            if not chosen or (product == "data" and len(chosen) < len(choices)):
                chosen.append("")
            automatic = called(sources(by_default, position, product)[0], product)
            card.wires.append(Wire(card[product], product in reads, automatic, choices, chosen))
        read = [
            " + ".join(called(source, product) for source in sources(sketch, position, product)) for product in reads
        ]
        made = _MADE[card.sketch.makes]
        card.flow = f"Reads {', '.join(read)} · makes {made}" if read else f"Makes {made}"
