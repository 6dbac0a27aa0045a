"""What the page that compares runs offers: their held-out answers, and where each stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from rewards.refusals import Refusal
from webapp.models import HeldOutScore, Run
from webapp.queries.answer_sets import AnswerSet, held_out_answers, held_out_label
from webapp.queries.comparisons import Comparison, base_and_trained, compare_if_any
from webapp.queries.dashboard import dashboard_runs
from workers.methods.objectives.assess import Assess
from workers.methods.objectives.diagnostic import Diagnostic

MOST_RUNS = 8
_STEPS_OFFERED = 50

Choices = list[tuple[str, list[tuple[str, str]]]]


@dataclass(frozen=True)
class Standing:
    run: Run
    score: HeldOutScore | None
    answers: AnswerSet | None
    against_first: Comparison | None


def runs_named(ids: Sequence[str]) -> list[Run]:
    """In the order given, each once."""
    if wrong := [each for each in ids if not (each.isascii() and each.isdecimal() and len(each) < 10)]:
        raise Refusal(f"“{wrong[0][:40]}” is not the number of a run.")
    wanted = list(dict.fromkeys(map(int, ids)))
    if not 1 <= len(wanted) <= MOST_RUNS:
        raise Refusal(f"Tick from 1 to {MOST_RUNS} runs to compare.{f' That was {len(wanted):,}.' * bool(wanted)}")
    found = dashboard_runs().in_bulk(wanted)
    if missing := [pk for pk in wanted if pk not in found]:
        raise Refusal(f"There is no run {missing[0]}.")
    for run in found.values():
        if isinstance(run.objective, Assess | Diagnostic):
            raise Refusal(f"“{run.name}” ({run.objective.title}) trains nothing, so it has no curves to compare.")
    return [found[pk] for pk in wanted]


def standings(runs: Sequence[Run]) -> list[Standing]:
    """Each one's latest held-out answers, against those of the first."""
    latest = [held_out_answers(run) for run in runs]
    return [
        Standing(
            run,
            run.held_out_scores.last(),
            answers,
            compare_if_any(latest[0], answers) if latest[0] and answers and run != runs[0] else None,
        )
        for run, answers in zip(runs, latest, strict=True)
    ]


def usual_sides(listed: Sequence[Standing]) -> tuple[AnswerSet, AnswerSet] | None:
    if len(listed) == 1:
        return base_and_trained(listed[0].run)
    answered = [each.answers for each in listed if each.answers]
    return (answered[0], answered[1]) if len(answered) > 1 else None


def side_choices(runs: Sequence[Run], shown: Sequence[AnswerSet]) -> Choices:
    groups = [(f"{run.name} (run {run.pk})", _steps(run)) for run in runs if run.answers_held_out]
    known = {key for _, choices in groups for key, _ in choices}
    others = list({side.key: side.label for side in shown if side.key not in known}.items())
    return [(name, choices) for name, choices in (*groups, ("Others", others)) if choices]


def _steps(run: Run) -> list[tuple[str, str]]:
    steps = run.held_out_scores.values_list("step", flat=True)
    offered = sorted({*steps[:1], *steps.reverse()[:_STEPS_OFFERED]}, reverse=True)
    return [(f"run:{run.pk}@{step}", held_out_label(run, step)) for step in offered]
