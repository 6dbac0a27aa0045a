from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED
from workers.methods.filters.drop_tied import DropTied
from workers.methods.filters.slot import Filter
from workers.rig import rig_of
from workers.types import TIE_TOLERANCE, Group, Reading, Rollout

if TYPE_CHECKING:
    from workers.spec import RunSpec


class GeometricOutliers(Filter):
    """Replaces rollouts whose rewards rank them against the grain of the whole step, as a noisy reward's mistakes do.

    Each pair in a group with unequal rewards gives a direction: the better reply's last hidden state less the worse
    one's. A small network learns to tell directions from their opposites, and a rollout's score is the sum, over its
    pairs, of 1 − cosine with their mean projection. Those in the scores' thin upper tail leave the loss and the
    baseline. A copy of a sibling takes each one's place, five times as likely if it has the group's top reward.
    """

    title = "Replace geometric outliers"
    paper = "GeoAlign, arXiv:2606.26917"
    charts = {"replaced_share": "Rollouts that a sibling replaced."}

    kind: Literal["geometric_outliers"] = "geometric_outliers"
    thinness: float = Field(
        0.05, title="The tail begins at", description="This share of the scores' peak density.", gt=0, lt=1
    )
    most_share: float = Field(0.2, title="Most replaced", description="As a share of the rollouts.", gt=0, le=0.5)
    least_rollouts: int = Field(
        100,
        title="Fewest rollouts",
        description="With fewer scored, none is replaced.",
        ge=4,
        json_schema_extra=ADVANCED,
    )
    epochs: int = Field(50, title="Most epochs for the network", ge=1, le=1000, json_schema_extra=ADVANCED)

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        if (count := spec.prompts_per_step * spec.samples_per_prompt) < self.least_rollouts:
            lack = f"“{self.title}” needs {self.least_rollouts:,} rollouts a step to find any, and this has {count:,}."
            yield "prompts_per_step", f"{lack} Use {-(-self.least_rollouts // spec.samples_per_prompt):,} or more."
        for earlier in spec.filters[: spec.filters.index(self)]:
            if isinstance(earlier, DropTied):
                clash = f"After “{earlier.title}”, “{self.title}” would often see too few rollouts to find any."
                yield "filters", f"{clash} Put it first."
        if spec.rollouts.makes_segments:
            clash = f"“{self.title}” swaps whole replies, and those of “{spec.rollouts.title}” share their segments."
            yield "filters", f"{clash} Change one of them."

    def apply(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        from workers import reward_geometry  # scikit-learn is slow to import.

        scored = [(group, one) for group in groups for one in group.rollouts if one.trainable]
        pairs = _ranked_pairs(groups, [one for _, one in scored])
        flagged: list[int] = []
        if pairs and len(scored) >= self.least_rollouts:
            replies = [(group.prompt_ids, one.token_ids) for group, one in scored]
            states = rig_of(context).policy.read(replies, Reading("state"))
            scores = reward_geometry.scores(states, pairs, self.epochs, context.random.getrandbits(32))
            flagged = reward_geometry.outliers(scores, self.thinness, self.most_share)
        suspects = {id(scored[place][1]) for place in flagged}
        context.record(
            "replaced_share", sum(_replace(group, suspects, context) for group in groups) / max(len(scored), 1)
        )
        return list(groups)


def _ranked_pairs(groups: Sequence[Group], scored: Sequence[Rollout]) -> list[tuple[int, int, float]]:
    """The better one's place, the worse one's, and the gap between their rewards."""
    places = {id(rollout): place for place, rollout in enumerate(scored)}
    return [
        (places[id(better)], places[id(worse)], gap)
        for group in groups
        for better, worse in permutations([one for one in group.rollouts if id(one) in places], 2)
        if (gap := (better.reward or 0) - (worse.reward or 0)) > TIE_TOLERANCE
    ]


def sibling_chances(rewards: Sequence[float]) -> list[float]:
    weights = [0.5 if reward >= max(rewards) - TIE_TOLERANCE else 0.1 for reward in rewards]
    return [weight / sum(weights) for weight in weights]


def _replace(group: Group, suspects: set[int], context: StepContext) -> int:
    sound = [one for one in group.rollouts if one.trainable and id(one) not in suspects]
    replaced = [one for one in group.rollouts if id(one) in suspects] if sound else []
    for rollout in replaced:
        (sibling,) = context.random.choices(sound, sibling_chances([one.reward or 0 for one in sound]))
        rollout.withdrawn, rollout.excluded = (
            True,
            "Its reward goes against the step's grain, so a sibling replaced it.",
        )
        group.rollouts.append(replace(sibling, turns=copy.deepcopy(sibling.turns), origin="copy"))
    return len(replaced)
