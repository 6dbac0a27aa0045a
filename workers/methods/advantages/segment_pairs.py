from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from rewards.context import StepContext
from workers.methods.advantages.novelty_bonus import NoveltyBonus
from workers.methods.advantages.slot import AdvantageEstimator
from workers.methods.base import CreditCard
from workers.types import TIE_TOLERANCE, Group, Rollout

if TYPE_CHECKING:
    from workers.spec import RunSpec


class SegmentPairs(AdvantageEstimator):
    """Compares only stretches of equal length, so that no reply gains or loses by its length alone.

    A segment's value is the best reward among the replies that contain it, and its advantage that value less its
    pair's mean. A pair that ties, or has a side with no score, is masked, so no KL or other penalty reaches it either.
    """

    title = "Within equal-length pairs"
    paper = "EqLen, arXiv:2604.17328"
    card = CreditCard(
        "Which of two stretches, from one beginning, leads to the better reply.",
        "Replies that branch from that very beginning. The best of several favours the side with more of them.",
        "Many more continuations of each side reverse the order.",
    )
    charts = {"tied_pair_share": "Pairs that were masked."}

    kind: Literal["segment_pairs"] = "segment_pairs"

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        if not spec.rollouts.makes_segments:
            yield "advantage", f"“{self.title}” needs the pairs that the rollout strategy “Equal-length pairs” makes."
        for shaper in spec.shapers:
            if isinstance(shaper, NoveltyBonus):
                yield "shapers", f"“{shaper.title}” is for replies that tie, and “{self.title}” masks those."

    def assign(self, groups: Sequence[Group], context: StepContext) -> None:
        for group in groups:
            values: dict[tuple[int, int], float] = {}
            for rollout in group.rollouts:
                for segment in rollout.segments if rollout.reward is not None else ():
                    side = segment.pair, segment.side
                    values[side] = max(rollout.reward or 0, values.get(side, float("-inf")))
            for rollout in group.rollouts:
                _credit(rollout, values)
            for pair in {segment.pair for rollout in group.rollouts for segment in rollout.segments}:
                context.record("tied_pair_share", not _advantage(values, pair, 0))


def _advantage(values: dict[tuple[int, int], float], pair: int, side: int) -> float:
    own, other = values.get((pair, side)), values.get((pair, 1 - side))
    return 0.0 if own is None or other is None or abs(own - other) <= TIE_TOLERANCE else (own - other) / 2


def _credit(rollout: Rollout, values: dict[tuple[int, int], float]) -> None:
    (turn,) = rollout.turns
    advantages = [0.0] * len(turn.token_ids)
    for segment in rollout.segments:
        own = _advantage(values, segment.pair, segment.side)
        advantages[segment.start : segment.end] = [own] * (segment.end - segment.start)
    turn.trained = [trained and bool(advantage) for trained, advantage in zip(turn.mask, advantages, strict=True)]
    turn.token_advantages = advantages
    rollout.advantage = fmean(list(compress(advantages, turn.trained)) or [0])
