"""Simulated judges and experts whose truth is known, for the audit's benchmark and tests."""

import contextlib
import csv
import io
import json
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from jobs.cli.main import main
from webapp.statistics.audit import UNIT
from webapp.statistics.audit_alert import partings
from webapp.statistics.audit_rows import Scored, StepAudit, audit_step
from webapp.statistics.audit_tallies import Checked, Draw, Tally, observations

Scores = Callable[[random.Random], tuple[float, float]]  # Draws one rollout's judge and expert scores.
Auditor = Callable[[Sequence[Sequence[Scored]]], list[StepAudit]]


def binary(rate: float, false_pass: float, false_fail: float) -> Scores:
    """`rate` of the rollouts are right. The judge passes `false_pass` of the rest, and fails `false_fail` of those."""

    def scores(chance: random.Random) -> tuple[float, float]:
        right = chance.random() < rate
        return float(right != (chance.random() < (false_fail if right else false_pass))), float(right)

    return scores


def lenient(judge: float, truth: float) -> Scores:
    return binary(truth, (judge - truth) / (1 - truth), 0)


def calibrated(rate: float) -> Scores:
    """The judge gives the probability that the rollout is right."""

    def scores(chance: random.Random) -> tuple[float, float]:
        judge = chance.betavariate(rate, 1 - rate)
        return judge, float(chance.random() < judge)

    return scores


def continuous(rate: float, noise: float, bias: float = 0.0) -> Scores:
    def scores(chance: random.Random) -> tuple[float, float]:
        expert = chance.betavariate(3 * rate, 3 * (1 - rate))
        return min(max(chance.gauss(expert + bias, noise), 0), 1), expert

    return scores


def grouped(scores: Scores, size: int, alike: float, chance: random.Random) -> list[tuple[float, float]]:
    """Each rollout is a copy of the group's typical one with probability `alike`."""
    typical = scores(chance)
    return [typical if alike and chance.random() < alike else scores(chance) for _ in range(size)]


@dataclass(frozen=True)
class World:
    scores: Scores
    labels: int = 40
    rollouts: int = 400
    group_size: int = 1  # Groups are sampled whole.
    alike: float = 0.0
    tilt: float = 1.0  # How many times likelier a rollout that the judge fails is to be sampled.

    def step(self, chance: random.Random) -> tuple[list[Scored], float]:
        """Its rows, and the truth: the mean of the experts' scores if all had been labelled."""
        count, wanted = self.rollouts // self.group_size, self.labels // self.group_size
        groups = [grouped(self.scores, self.group_size, self.alike, chance) for _ in range(count)]
        odds = [self.tilt if group[0][0] < 0.5 else 1 for group in groups]
        total = sum(odds)
        probabilities = [min(wanted * each / total, 1) for each in odds]
        if self.tilt == 1:
            chosen = set(chance.sample(range(count), wanted))
        else:
            chosen = {at for at, probability in enumerate(probabilities) if chance.random() < probability}
        rows = [
            Scored(
                judge,
                expert if at in chosen else None,
                probabilities[at] if self.tilt != 1 else None,
                str(at) if self.group_size > 1 else "",
            )
            for at, group in enumerate(groups)
            for judge, expert in group
        ]
        return rows, fmean(expert for group in groups for _, expert in group)


def by_the_command(steps: Sequence[Sequence[Scored]]) -> list[StepAudit]:
    printed = io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "audit.csv")
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["step", *Scored._fields])
            writer.writerows((step, *row) for step, rows in enumerate(steps) for row in rows)
        with contextlib.redirect_stdout(printed):
            if main(["audit", str(path)]):
                raise RuntimeError("The command refused the simulated file.")
    lines = map(json.loads, printed.getvalue().splitlines())
    return [StepAudit(*(line[name] for name in StepAudit._fields)) for line in lines]


def with_no_file(steps: Sequence[Sequence[Scored]]) -> list[StepAudit]:
    """What the command works out once it has read its file, which takes most of its time."""
    return [audit_step(rows, UNIT) for rows in steps]


def coverage_and_width(world: World, trials: int, seed: int = 0, audit: Auditor = with_no_file) -> tuple[float, float]:
    """Each trial is a step. One that happens to draw no label has no interval, and is left out."""
    chance = random.Random(seed)
    steps, truths = zip(*(world.step(chance) for _ in range(trials)), strict=True)
    known = [
        (found.low, truth, found.high)
        for found, truth in zip(audit(steps), truths, strict=True)
        if found.low is not None and found.high is not None
    ]
    covered = fmean(low - 1e-9 <= truth <= high + 1e-9 for low, truth, high in known)
    return covered, fmean(high - low for low, _, high in known)


def labelled_step(
    step: int, scores: Scores, chance: random.Random, labels: int = 3, alike: float = 0.5, groups: int = 4
) -> Tally:
    """Its groups have eight rollouts each."""
    rollouts = [pair for _ in range(groups) for pair in grouped(scores, 8, alike, chance)]
    count = len(rollouts)
    draws = [
        Draw(groups * step + at // 8, *rollouts[at], count / labels, 1, (Checked(at, *rollouts[at]),))
        for at in chance.sample(range(count), labels)
    ]
    judge = fmean(judge for judge, _ in rollouts)
    return Tally(step=step, version=1, groups=groups, rollouts=count, judge=judge, lowest=0, highest=1, draws=draws)


def alert_step(tallies: list[Tally]) -> int | None:
    """The first step at which a check made after every step would have raised an alert."""
    seen = observations(tallies)
    return next((seen[parting.found].step for parting in partings(seen)), None)


def alerts_in_any_order(tallies: list[Tally], chance: random.Random) -> bool:
    """Labels arrive shuffled, and all that have come are checked again after each."""
    arriving = [(at, draw) for at, tally in enumerate(tallies) for draw in tally.draws]
    chance.shuffle(arriving)
    so_far = [tally.model_copy(update={"draws": []}) for tally in tallies]
    for at, draw in arriving:
        so_far[at].draws.append(draw)
        if alert_step(so_far) is not None:
            return True
    return False


def labels_to_detect(before: Scores, after: Scores, honest_steps: int, chance: random.Random, most: int) -> float:
    """Counted from the step at which gaming starts, at three a step. Infinite if `most` are not enough."""
    steps = range(honest_steps + most // 3)
    found = alert_step([labelled_step(step, before if step < honest_steps else after, chance) for step in steps])
    return float("inf") if found is None else 3 * (found - honest_steps + 1)
