"""The runs that a sweep comes to, each checked as a launch would check it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rewards.refusals import Refusal
from webapp.candidates import candidate_at
from webapp.models import DatasetVersion, RewardVersion
from webapp.preflight import check_launch
from webapp.sweeping.settings import value_of, varied, written
from workers.spec import RunSpec

MOST_RUNS, MOST_SETTINGS = 64, 3

Axes = Mapping[str, Sequence[Any]]  # Each setting's values.


@dataclass(frozen=True)
class Start:
    """What a sweep's runs have in common, or one of those runs."""

    spec: RunSpec
    dataset: DatasetVersion
    reward: RewardVersion | None


@dataclass(frozen=True)
class Variant:
    """One combination of values. It is run once with each seed."""

    values: dict[str, Any]
    start: Start

    @property
    def label(self) -> str:
        return label_of(self.values)


@dataclass(frozen=True)
class Plan:
    variants: list[Variant]
    seeds: list[int]

    @property
    def run_count(self) -> int:
        return len(self.variants) * len(self.seeds)

    @property
    def step_count(self) -> int:
        return sum(variant.start.spec.steps for variant in self.variants) * len(self.seeds)


def plan_sweep(start: Start, axes: Axes, seeds: Sequence[Any]) -> Plan:
    """Raises a Refusal that names the first variant that could not be launched, and why."""
    if not start.spec.objective.trains:
        raise Refusal(f"{start.spec.objective.title} trains nothing, so there is nothing to sweep.")
    _check_size(axes, seeds)
    variants: list[Variant] = []
    for values in itertools.product(*axes.values()):
        changes = dict(zip(axes, values, strict=True))
        variant = _variant(start, changes)
        if twin := next((other for other in variants if other.start == variant.start), None):
            raise Refusal(f"With {label_of(changes)}, the run is the same as with {twin.label}. Leave one out.")
        if variants and variant.start.spec.objective.makes != variants[0].start.spec.objective.makes:
            pair = f"{variants[0].label} and {variant.label}"
            raise Refusal(f"Of {pair}, only one trains a reward model, so their scores cannot be compared.")
        variants.append(variant)
    return Plan(variants, _checked_seeds(start.spec, seeds))


def _check_size(axes: Axes, seeds: Sequence[Any]) -> None:
    if len(axes) > MOST_SETTINGS:
        raise Refusal(f"A sweep may vary {MOST_SETTINGS} settings, and this has {len(axes)}.")
    if "seed" in axes:
        raise Refusal("Give the seeds in their own list.", "seeds")
    for name, values in axes.items():
        if not values:
            raise Refusal(f"Give some values for {name}.")
    if not seeds:
        raise Refusal("Give at least one seed, such as 0, 1, 2.", "seeds")
    count = math.prod(map(len, axes.values())) * len(seeds)
    if count > MOST_RUNS:
        raise Refusal(f"That is {count:,} runs, and a sweep may have {MOST_RUNS}. Use fewer values or seeds.")
    if count < 2:
        raise Refusal("That is one run. Give a setting more values, or add seeds.")


def _checked_seeds(spec: RunSpec, seeds: Sequence[Any]) -> list[int]:
    checked: list[int] = []
    for seed in seeds:
        try:
            number = varied(spec, {"seed": seed}).seed
        except Refusal as refusal:
            raise Refusal(f"“{seed}” is not a {refusal.message}", "seeds") from None
        if number in checked:
            raise Refusal(f"Seed {number} is there twice, which would make the spread look smaller.", "seeds")
        checked.append(number)
    return checked


def _variant(start: Start, changes: dict[str, Any]) -> Variant:
    try:
        spec = varied(start.spec, changes).sized_for(start.dataset.train_count)
        reward = None if spec.objective.makes == "reward" else start.reward
        check_launch(spec, start.dataset, reward)
    except Refusal as refusal:
        raise Refusal(f"With {label_of(changes)}: {refusal.message}" if changes else refusal.message) from None
    definition = spec.model_dump(mode="json")
    return Variant({name: value_of(definition, name) for name in changes}, Start(spec, start.dataset, reward))


def label_of(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in values.items())


def shown(value: Any) -> str:
    """A model's folder goes by its name."""
    return candidate_at(value).label if isinstance(value, str) and value.startswith("/") else written(value)
