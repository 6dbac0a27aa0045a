"""Which rollouts need a backward pass, and how much each of their tokens weighs in the step's loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from workers.rig import Demonstration
from workers.spec import RunSpec
from workers.types import Group, Rollout


@dataclass(frozen=True)
class Share:
    """A rollout to learn from, and the weight of each of its tokens in the step's loss."""

    rollout: Rollout
    weight: float


@dataclass(frozen=True)
class Lesson:
    """The rollouts of one prompt that need a backward pass."""

    prompt_ids: list[int]
    shares: list[Share]


def lessons_from(spec: RunSpec, groups: Sequence[Group]) -> list[Lesson]:
    """Weigh the trainable rollouts; then leave out those whose gradient is known to be zero."""
    lengths = {id(one): sum(one.mask) for group in groups for one in group.rollouts if one.trainable}
    trainable, token_count = sum(map(bool, lengths.values())), sum(lengths.values())
    skip_idle = spec.loss.vanishes_without_advantage and not (spec.kl_weight or spec.penalties)

    def weight(rollout: Rollout) -> float:
        if spec.averaging == "token":
            return 1 / token_count
        length = lengths[id(rollout)] if spec.averaging == "sequence" else spec.max_new_tokens
        return 1 / (trainable * length)

    lessons = []
    for group in groups:
        shares = [
            Share(rollout, weight(rollout))
            for rollout in group.rollouts
            if lengths.get(id(rollout)) and (not skip_idle or any(compress(rollout.token_advantages, rollout.mask)))
        ]
        if shares:
            lessons.append(Lesson(group.prompt_ids, shares))
    return lessons


def imitation(demonstrations: Sequence[Demonstration]) -> list[Lesson]:
    """Their mean cross-entropy a token, beside the step's own loss."""
    token_count = sum(len(each.rollout.token_ids) for each in demonstrations)
    return [Lesson(each.prompt_ids, [Share(each.rollout, each.weight / token_count)]) for each in demonstrations]
