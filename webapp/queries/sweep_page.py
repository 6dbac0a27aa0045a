"""What a sweep's page shows: progress, a table of combinations, their curves, and what can be concluded."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from webapp.models import Run, RunState, Sweep
from webapp.queries.sweeps import GAIN, HELD_OUT, HELD_OUT_LOSS, LOSS, REWARD, Combination, combinations
from webapp.statistics.learning import Diagnosis
from webapp.statistics.seeds import Spread, are_told_apart
from webapp.templatetags.display import amount, score, signed

MOST_DRAWN = 6  # There are so many colours.
_RIVALS_NAMED = 2


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    curve_title: str
    shown: Callable[[Any], str] = score
    sign: int = 1  # Negative where lower is better.

    def cell(self, spread: Spread | None) -> dict[str, Any] | None:
        if spread is None:
            return None
        deviation = None if spread.deviation is None else self.shown(spread.deviation).removeprefix("+")
        figures = {name: self.shown(getattr(spread, name)) for name in ("mean", "low", "high")}
        return figures | {"deviation": deviation, "count": spread.count}


def sweep_page(sweep: Sweep) -> dict[str, Any]:
    found = combinations(sweep)
    runs = [run for combination in found for run in combination.runs]
    measures, states = _measures(runs), Counter(run.state for run in runs)
    lead = next((one for one in measures if any(each.finals[one.name] for each in found)), None)
    ranked = _ranked(found, lead) if lead else []
    leading = [*ranked, *(one for one in found if one not in ranked)][:MOST_DRAWN]
    drawn = [one for one in found if one in leading]
    is_live = not all(run.has_ended for run in runs)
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
        "verdict": _verdict(ranked, lead, is_live=is_live) if lead and len(found) > 1 else None,
        "measures": measures,
        "rows": [_row(one, measures, drawn, is_best=len(ranked) > 1 and one is ranked[0]) for one in found],
        "compare": _comparison([one.runs[0] for one in drawn]) if len(found) > 1 else "",
        "undrawn": len(found) - len(drawn),
        "curves": json.dumps([_chart(measure, drawn) for measure in measures if measure.curve_title]),
    }


def _measures(runs: Sequence[Run]) -> list[Measure]:
    """The first that has figures decides which combination leads."""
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
            measures.append(Measure(HELD_OUT_LOSS, "Held-out loss", "Held-out loss", amount, sign=-1))
        measures.append(Measure(LOSS, "Final loss", "Loss", amount, sign=-1))
    return measures


def _ranked(found: Sequence[Combination], measure: Measure) -> list[Combination]:
    means = {one.label: spread.mean for one in found if (spread := one.finals[measure.name])}
    return sorted((one for one in found if one.label in means), key=lambda one: -measure.sign * means[one.label])


def _verdict(ranked: Sequence[Combination], measure: Measure, *, is_live: bool) -> Diagnosis | None:
    (label, best), *others = [(one.label, spread) for one in ranked if (spread := one.finals[measure.name])]
    if not others:
        return None
    title = measure.title.lower()
    if all(spread.mean == best.mean for _, spread in others):
        return Diagnosis("neutral", f"No combination leads{' so far' * is_live}: all have the same mean {title}.")
    leads = f"{'So far, ' * is_live}{label} has the best mean {title}, {measure.shown(best.mean)}"
    rivals = [(name, spread) for name, spread in others if not are_told_apart(best, spread)]
    if not rivals:
        return Diagnosis("good", f"{leads}, and its lead is more than the spread between seeds would explain.")
    if best.count == 1 or all(spread.count == 1 for _, spread in rivals):
        return Diagnosis("warning", f"{leads}, but one finished seed cannot show whether its lead is chance.")
    named = "; ".join(name for name, _ in rivals[:_RIVALS_NAMED])
    more = f"; and {len(rivals) - _RIVALS_NAMED} more" if len(rivals) > _RIVALS_NAMED else ""
    return Diagnosis("warning", f"{leads}, but the spread between seeds hides any difference from {named}{more}.")


def _row(one: Combination, measures: list[Measure], drawn: list[Combination], *, is_best: bool) -> dict[str, Any]:
    return {
        "combination": one,
        "colour": drawn.index(one) if one in drawn else None,
        "is_best": is_best,
        "cells": [(measure.title, measure.cell(one.finals[measure.name])) for measure in measures],
        "compare": _comparison(one.runs[:MOST_DRAWN]) if len(one.runs) > 1 else "",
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
