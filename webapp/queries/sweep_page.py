"""What a sweep's page shows: progress, a table of combinations, their curves, and what can be concluded."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.urls import reverse

from webapp.models import Run, RunState, Sweep
from webapp.queries.compared_runs import MOST_RUNS
from webapp.queries.layer_contributions import layer_contributions, shows_contributions
from webapp.queries.sweeps import GAIN, HELD_OUT, HELD_OUT_LOSS, LOSS, REWARD, Combination, combinations
from webapp.statistics.learning import Diagnosis
from webapp.statistics.seeds import Spread, are_told_apart
from webapp.templatetags.display import amount, score, signed

MOST_DRAWN = 6  # There are so many colours.


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    curve_title: str
    shown: Callable[[Any], str] = score
    lower_is_better: bool = False

    def cell(self, spread: Spread | None) -> dict[str, Any] | None:
        if spread is None:
            return None
        deviation = None if spread.deviation is None else self.shown(spread.deviation).removeprefix("+")
        figures = {name: self.shown(getattr(spread, name)) for name in ("mean", "low", "high")}
        return figures | {"deviation": deviation, "count": spread.count}


@dataclass(frozen=True)
class Standing:
    measure: Measure
    ranked: dict[Combination, Spread]  # From the best mean to the worst.

    @cached_property
    def marks(self) -> dict[Combination, str]:
        """The best, and those that its lead over could be chance."""
        (leader, best), *others = self.ranked.items()
        if all(spread.mean == best.mean for _, spread in others):
            return {}
        return {leader: "best mean"} | {
            one: "too close to call" for one, its in others if not are_told_apart(best, its)
        }

    def verdict(self, *, is_live: bool) -> Diagnosis | None:
        if len(self.ranked) < 2:
            return None
        title, so_far = self.measure.title.lower(), " so far" * is_live
        if not self.marks:
            return Diagnosis("neutral", f"No combination leads{so_far}: all have the same mean {title}.")
        leader, *rivals = self.marks
        best = self.ranked[leader]
        leads = f"The best mean {title}{so_far} is {self.measure.shown(best.mean)}, with {leader.label}."
        if not rivals:
            return Diagnosis("good", f"{leads} Its lead is more than the spread between seeds would explain.")
        if best.count == 1 or all(self.ranked[rival].count == 1 for rival in rivals):
            return Diagnosis("warning", f"{leads} One finished seed cannot show whether its lead is chance.")
        others = rivals[0].label if len(rivals) == 1 else f"{len(rivals)} other combinations"
        return Diagnosis("warning", f"{leads} The spread between seeds hides any difference from {others}.")


def sweep_page(sweep: Sweep) -> dict[str, Any]:
    found = combinations(sweep)
    runs = [run for combination in found for run in combination.runs]
    measures, states = _measures(runs), Counter(run.state for run in runs)
    standing = _standing(found, [one for one in measures if not one.lower_is_better or _share_a_loss(runs)])
    ranked, marks = (standing.ranked, standing.marks) if standing else ({}, {})
    leading = [*ranked, *(one for one in found if one not in ranked)][:MOST_DRAWN]
    drawn = [one for one in found if one in leading]
    is_live = not all(run.has_ended for run in runs)
    shares = {
        one: "undefined" if share is None else f"{share:.2f}" for one, share in layer_contributions(found).items()
    }
    return {
        "sweep": sweep,
        "first_run": runs[0],
        "states": [(state, states[state]) for state in RunState if states[state]],
        "steps_done": sum(run.step for run in runs),
        "steps": sum(run.last_step for run in runs),
        "is_live": is_live,
        "can_stop": any(run.can_stop for run in runs),
        "can_resume": bool(states[RunState.STOPPED] or states[RunState.FAILED]),
        "failure": next((run for run in runs if run.state == RunState.FAILED), None),
        "verdict": standing and standing.verdict(is_live=is_live),
        "measures": measures,
        "rows": [_row(one, measures, drawn, marks.get(one, "")) | {"contribution": shares.get(one)} for one in found],
        "shows_contributions": shows_contributions(found) and any(measure.name == GAIN for measure in measures),
        "compare": _comparison([one.runs[0] for one in drawn]) if len(found) > 1 else "",
        "undrawn": len(found) - len(drawn),
        "curves": json.dumps([_chart(measure, drawn) for measure in measures if measure.curve_title]),
    }


def _measures(runs: Sequence[Run]) -> list[Measure]:
    measures = []
    ranks_pairs = all(run.objective.makes == "reward" for run in runs)
    if ranks_pairs or any(run.answers_held_out for run in runs):
        title = "Held-out pair accuracy" if ranks_pairs else "Held-out score"
        measures += [Measure(HELD_OUT, title, title), Measure(GAIN, "Gain over its start", "", signed)]
    if any(run.has_scored_rollouts for run in runs):
        measures.append(Measure(REWARD, "Final reward", "Reward"))
    # Two objectives' losses are not on one scale.
    if len({run.objective.kind for run in runs}) == 1 and not runs[0].is_steered:
        if not measures and runs[0].evaluates and not runs[0].objective.has_rollouts:
            measures.append(Measure(HELD_OUT_LOSS, "Held-out loss", "Held-out loss", amount, lower_is_better=True))
        measures.append(Measure(LOSS, "Final loss", "Loss", amount, lower_is_better=True))
    return measures


def _share_a_loss(runs: Sequence[Run]) -> bool:
    """A setting of the objective, such as DPO's beta, rescales its loss, and so does another model's tokenizer."""
    return len({(run.definition["model"], run.objective.model_dump_json(exclude={"epochs"})) for run in runs}) == 1


def _standing(found: Sequence[Combination], measures: Sequence[Measure]) -> Standing | None:
    """By the first measure that has figures."""
    for measure in measures:
        if scored := [(one, spread) for one in found if (spread := one.finals[measure.name])]:
            scored.sort(key=lambda pair: pair[1].mean, reverse=not measure.lower_is_better)
            return Standing(measure, dict(scored))
    return None


def _row(one: Combination, measures: list[Measure], drawn: list[Combination], mark: str) -> dict[str, Any]:
    return {
        "combination": one,
        "colour": drawn.index(one) if one in drawn else None,
        "mark": mark,
        "cells": [(measure.title, measure.cell(one.finals[measure.name])) for measure in measures],
        "compare": _comparison(one.runs[:MOST_RUNS]) if len(one.runs) > 1 else "",
    }


def _comparison(runs: Sequence[Run]) -> str:
    return f"{reverse('compare_runs')}?{'&'.join(f'run={run.pk}' for run in runs)}"


def _chart(measure: Measure, drawn: Sequence[Combination]) -> dict[str, Any]:
    lines = [
        {
            "label": " · ".join(value for _, value in one.values) or one.label,
            "points": [[step, at.mean, at.low, at.high, at.count] for step, at in one.curves[measure.name].items()],
        }
        for one in drawn
    ]
    return {"name": measure.name, "title": measure.curve_title, "lines": lines}
