"""In a sweep over `layers`, the share of the all-layers gain that each choice of layers recovers."""

from collections.abc import Sequence

from webapp.queries.sweeps import GAIN, Combination
from webapp.sweeping.settings import value_of
from workers.layers import ALL, contribution


def layer_contributions(found: Sequence[Combination]) -> dict[Combination, float | None]:
    """Each is set against the combination that differs only in training all layers. None is undefined.

    Those are left out where either has no held-out gain yet.
    """
    gains = {one: gain.mean for one in found if (gain := one.finals[GAIN])}
    full = {_other_values(one): gain for one, gain in gains.items() if _trains_all(one)}
    return {
        one: contribution(gain, full[_other_values(one)]) for one, gain in gains.items() if _other_values(one) in full
    }


def shows_contributions(found: Sequence[Combination]) -> bool:
    return len({_trains_all(one) for one in found}) == 2


def _trains_all(one: Combination) -> bool:
    return ("layers", ALL) in one.values


def _other_values(one: Combination) -> tuple[object, ...]:
    """As the runs have them, since two models' folders may be shown by one name."""
    return tuple(value_of(one.runs[0].definition, name) for name, _ in one.values if name != "layers")
