"""Whether one model scores higher than another, on the examples that both answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from rewards.refusals import Refusal
from webapp.candidates import revision_of
from webapp.models import Evaluation, Run, RunState, Split
from webapp.queries.answer_sets import AnswerSet, EvaluationAnswers, held_out_answers
from webapp.queries.pairing import CHANGES, Pairing
from webapp.statistics.differences import FEWEST_CHANGES, Verdict, verdict_on
from webapp.statistics.means import mean_of
from webapp.statistics.resampling import Estimate
from workers.metrics import mean

_EVALUATIONS_TRIED = 20


@dataclass(frozen=True)
class Comparison:
    """The second against the first. The means and the difference are over the examples that are scored for both."""

    first_label: str
    second_label: str
    first_mean: float | None
    second_mean: float | None
    difference: Estimate  # It has no interval where it is the same on every example.
    fixed: int  # Below the pass mark, then at or above it.
    broken: int
    higher: int  # It rose without crossing the pass mark.
    lower: int
    unchanged: int
    unscored: int  # Both answered, and one or both have no score.
    unpaired: int  # Only one answered.
    warnings: tuple[str, ...]
    verdict: Verdict
    explanation: str  # The reason for the verdict, as a sentence or two.


def compare_evaluations(first: Evaluation, second: Evaluation) -> Comparison | None:
    """None if no example is scored in both."""
    return compare_if_any(EvaluationAnswers(first), EvaluationAnswers(second))


def against_base(run: Run, step: int | None = None) -> Comparison | None:
    """A step, by default the latest that was evaluated, against the model that the run began from."""
    sides = base_and_trained(run, step)
    return compare_if_any(*sides) if sides else None


def base_and_trained(run: Run, step: int | None = None) -> tuple[AnswerSet, AnswerSet] | None:
    """Its own held-out answers. Where it has none, or switched reward between them, two evaluations that match."""
    before, after = held_out_answers(run, 0), held_out_answers(run, step)
    if not (before and after and after.step):
        return _evaluated_alike(run, step)
    return (before, after) if _same_reward(before, after) else _evaluated_alike(run, after.step) or (before, after)


def compare(pairing: Pairing) -> Comparison:
    first, second = pairing.first, pairing.second
    scored = [pair for pair in pairing.pairs if pair.difference is not None]
    differences = [pair.difference or 0.0 for pair in scored]
    difference = mean_of(differences)
    verdict: Verdict = verdict_on(differences, difference)
    explanation = _explained(verdict, differences, difference)
    if scored and not _same_reward(first, second):
        verdict, explanation = "not comparable", "Different rewards scored them, so the gap may be the rewards' own."
    return Comparison(
        first_label=pairing.labels[0],
        second_label=pairing.labels[1],
        first_mean=mean(pair.first for pair in scored),
        second_mean=mean(pair.second for pair in scored),
        difference=difference,
        **{change: pairing.counts[change] for change in CHANGES},
        warnings=tuple(_warnings(pairing)),
        verdict=verdict,
        explanation=explanation,
    )


def compare_if_any(first: AnswerSet, second: AnswerSet) -> Comparison | None:
    try:
        found = compare(Pairing(first, second))
    except Refusal:  # Its files are damaged, which the comparison's own page reports.
        return None
    return found if found.difference.n else None


def _same_reward(first: AnswerSet, second: AnswerSet) -> bool:
    return first.reward_version.digest == second.reward_version.digest


def _evaluated_alike(run: Run, step: int | None) -> tuple[AnswerSet, AnswerSet] | None:
    finished = Evaluation.objects.filter(
        run__state=RunState.SUCCEEDED, run__archived=False, run__definition__objective__split=Split.HELD_OUT
    ).select_related("run")
    trained = finished.filter(source=run, **({} if step is None else {"source_step": step}))
    revision = revision_of(run)
    for evaluation in _largest_first(trained.order_by("-source_step", "-pk")):
        after = EvaluationAnswers(evaluation)
        alike = finished.filter(
            run__definition__model=run.definition["model"],
            run__dataset_version=evaluation.run.dataset_version_id,
            run__reward_version=evaluation.run.reward_version_id,
        )
        for before in map(EvaluationAnswers, _largest_first(alike)):
            is_its_start = not before.asked.endpoint and len({revision, revision_of(before.run)} - {""}) < 2
            if is_its_start and before.sampling == after.sampling:
                return before, after
    return None


def _largest_first(evaluations: QuerySet[Evaluation]) -> list[Evaluation]:
    """Within a step, so that a quick try on a few examples does not take the place of a whole evaluation."""
    return sorted(evaluations[:_EVALUATIONS_TRIED], key=lambda each: (-(each.source_step or 0), -each.example_count))


def _explained(verdict: Verdict, differences: Sequence[float], difference: Estimate) -> str:
    count, changed = len(differences), sum(map(bool, differences))
    if not count:
        return "No example has a score for both."
    if not changed:
        return f"They score the same on {'the one example' if count == 1 else f'all {count:,} examples'}."
    if changed < FEWEST_CHANGES:
        return (
            f"The score changed on only {changed} of {_examples(count)}, which chance could explain. "
            f"It takes {FEWEST_CHANGES} or more to show a difference."
        )
    if difference.low is None:
        return (
            f"The score {'rose' if verdict == 'better' else 'fell'} by the same amount on all {count:,} examples. "
            "Resampling them cannot give an interval, and other examples may not all change alike."
        )
    if verdict == "no difference shown":
        return f"The 95% interval over {count:,} examples includes zero. More examples could still show a difference."
    return f"The 95% interval over {count:,} examples is clear of zero."


def _warnings(pairing: Pairing) -> Iterator[str]:
    first, second = pairing.first, pairing.second
    if not _same_reward(first, second):
        yield (
            f"The reward versions differ: {first.reward_version} and {second.reward_version}. "
            "Evaluate both with one reward."
        )
    if not pairing.same_examples:
        yield (
            f"The datasets differ: {_answered_on(first)} and {_answered_on(second)}. "
            "Only examples with the same prompt, reference and criteria are paired."
        )
    theirs = second.sampling
    if unlike := [f"{name} {own} and {theirs[name]}" for name, own in first.sampling.items() if own != theirs[name]]:
        yield f"The sampling settings differ: {'; '.join(unlike)}."
    for side in {first.key: first, second.key: second}.values():
        if copies := side.trained_on:
            yield f"{side.label} was trained on {copies:,} of the prompts, so its score may not hold on new ones."
        if not side.is_whole:
            yield f"“{side.run.name}” has not finished, so only its answers so far are compared."
    if unscored := pairing.counts["unscored"]:
        yield f"Left out: {_examples(unscored)} that the reward could not score for one model or both."
    if unpaired := pairing.counts["unpaired"]:
        yield f"Left out: {_examples(unpaired)} that only one of the two answered."


def _answered_on(side: AnswerSet) -> str:
    return f"{side.run.dataset_version} ({Split(side.asked.split).label.lower()})"


def _examples(count: int) -> str:
    return f"{count:,} example{'s' * (count != 1)}"
