from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from operator import mul
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, Needs
from workers.methods.advantages.slot import AdvantageShaper
from workers.methods.base import needs_one_turn
from workers.reply_steps import Break, cuts_in
from workers.rig import rig_of
from workers.rows import COMPLETION, text_in
from workers.types import Continuation, Group, OpenPolicy, Rollout

if TYPE_CHECKING:
    from workers.spec import RunSpec

_ROWS_TRIED = 2000


class ProgressiveGain(AdvantageShaper):
    """Mixes learning from the reward with imitating a few worked replies, by how steadily confidence builds.

    A reply's last step is its answer. With d the change in that answer's log-probability from each earlier step, its
    gain is Σ max(d, 0) / Σ |d|, or 0 if nothing moves. With w the mean gain of the step's rollouts, advantages are
    multiplied by w, and 1 − w times the cross-entropy of some worked replies is added to the loss.
    """

    title = "Mix with worked replies"
    paper = "HyTuning, arXiv:2604.08454"
    charts = {
        "progressive_gain": "The reward's share of the loss.",
        "worked_replies": "Those that the step found to imitate.",
    }

    kind: Literal["progressive_gain"] = "progressive_gain"
    column: str = Field(COMPLETION, title="Worked replies' column", description="A few rows will do.", min_length=1)
    replies: int = Field(2, title="Worked replies a step", description="Drawn at random.", ge=1, le=4096)
    steps_at: Break = Field("sentences", title="A step ends at")
    most_steps: int = Field(
        8, title="Most steps measured", description="Each costs a pass.", ge=1, le=256, json_schema_extra=ADVANCED
    )

    def needs(self) -> Needs:
        return Needs(policy=True, in_some_rows=(self.column,))

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        return needs_one_turn(self, "shapers", spec)

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        policy = rig_of(context).policy
        ladders = [self._ladder(group, one, policy) for group in groups for one in group.rollouts if one.trainable]
        logprobs = iter(policy.logprobs([rung for ladder in ladders for rung in ladder]) if any(ladders) else ())
        gains = [gain_of([math.fsum(next(logprobs)) for _ in ladder]) for ladder in ladders]
        self.mix(groups, fmean(gains or [0]), context)

    def mix(self, groups: Sequence[Group], gain: float, context: StepContext) -> None:
        rig = rig_of(context)
        context.record("progressive_gain", gain)
        for rollout in (rollout for group in groups for rollout in group.rollouts):
            rollout.change_advantages(partial(mul, gain))
        places = context.random.sample(range(len(rig.examples)), min(len(rig.examples), _ROWS_TRIED))
        rows = ((row, text_in(row, self.column) or "") for row in map(rig.examples.__getitem__, places))
        worked = list(islice((each for each in rows if each[1].strip()), self.replies))
        context.record("worked_replies", len(worked))
        for row, text in worked if gain < 1 else ():
            rig.imitate(row, text, 1 - gain)

    def _ladder(self, group: Group, rollout: Rollout, policy: OpenPolicy) -> list[Continuation]:
        """The answer after none of the steps, and after more and more of them."""
        (turn,) = rollout.turns
        if not (cuts := cuts_in(turn, policy, self.steps_at)):
            return []
        measured = cuts[:: -math.ceil(len(cuts) / self.most_steps)][::-1]
        return [(group.prompt_ids + turn.token_ids[:cut], turn.token_ids[cuts[-1] :]) for cut in (0, *measured)]


def gain_of(logprobs: Sequence[float]) -> float:
    changes = [after - before for before, after in pairwise(logprobs)]
    moved = sum(map(abs, changes))
    return sum(max(change, 0) for change in changes) / moved if moved else 0.0
