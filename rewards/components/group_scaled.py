from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.derived import DerivedComponent, Scored
from rewards.registry import TERM
from rewards.types import Score


class GroupScaled(DerivedComponent):
    """Another term's score, stretched so that the group's lowest is 0 and its highest 1. If all are equal, each is 0.5.

    It lets terms on unlike scales count alike. A lone reply, as in the try pane or a held-out example, is always 0.5.
    """

    title = "Scaled within the group"
    compares_completions = True

    kind: Literal["group_scaled"] = "group_scaled"
    term: str = Field(title="Term", description="The name of a term above.", min_length=1, json_schema_extra=TERM)

    def derive(self, batch: Sequence[Scored], context: StepContext) -> list[Score]:
        by_group = defaultdict(list)
        for one in batch:
            by_group[one.group].append(one.values[self.term])
        ranges = {group: (min(values), max(values)) for group, values in by_group.items()}
        return [_scaled(one.values[self.term], *ranges[one.group]) for one in batch]


def _scaled(value: float, lowest: float, highest: float) -> Score:
    if lowest == highest:
        return Score(0.5, f"The whole group has {value:.4g}.")
    return Score((value - lowest) / (highest - lowest), f"{value:.4g}, in a group from {lowest:.4g} to {highest:.4g}.")
