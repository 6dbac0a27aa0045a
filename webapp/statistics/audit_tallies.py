"""What the audit keeps of each step: the judge's scores, and the labels that were drawn from them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pydantic import BaseModel

from webapp.statistics.audit_alert import Observation

_GROUPS_FOR_A_MEAN = 8


class Verdicts(NamedTuple):
    criterion: str
    tags: tuple[str, ...]
    points: float
    judge: float
    expert: float


class Checked(NamedTuple):
    """One rollout with both scores."""

    rollout: int
    judge: float
    expert: float


class Draw(NamedTuple):
    """A labelled rollout, or the mean of a group that has a hidden reference."""

    group: int
    judge: float
    expert: float
    weight: float
    rollouts: int
    examples: tuple[Checked, ...]
    verdicts: tuple[Verdicts, ...] = ()


class Tally(BaseModel):
    """One step that has a scored rollout."""

    step: int
    version: int  # The id of the reward's.
    groups: int
    rollouts: float  # How many the stored ones stand for.
    judge: float
    lowest: float
    highest: float
    variance: float = 0.0  # Of `judge`, where only some of the step's groups are stored.
    clipped: float = 0.0  # The share whose score was above 1.
    draws: list[Draw] = []
    # Items that were drawn and give no score.
    waiting: int = 0
    declined: int = 0
    not_blind: int = 0


def stretches(tallies: Sequence[Tally]) -> list[list[Tally]]:
    """The steps between one switch of reward and the next."""
    return [list(stretch) for _, stretch in groupby(tallies, key=lambda tally: tally.version)]


def observations(tallies: Sequence[Tally]) -> list[Observation]:
    """One for each group, as its rollouts tend to fool a judge together."""
    found = []
    for at, tally in enumerate(tallies):
        if not tally.draws:
            continue
        # A few groups may score high by chance, so the steps just before must bear their mean out.
        recent = tallies[max(at + 1 - math.ceil(_GROUPS_FOR_A_MEAN / tally.groups), 0) : at + 1]
        mean = min(tally.judge, sum(each.judge for each in recent) / len(recent))
        groups = defaultdict(list)
        for draw in tally.draws:
            groups[draw.group].append(draw)
        for draws in groups.values():
            judge, expert = sum(draw.judge for draw in draws), sum(draw.expert for draw in draws)
            found.append(Observation(tally.step, judge / len(draws), expert / len(draws), mean))
    return found
