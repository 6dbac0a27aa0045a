"""What a checkpoint's results show, and what they leave open."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from webapp.evaluating.summary import Summary
from webapp.evidence.dossier import Dossier
from webapp.models import AlertState, BlindTest, Evaluation, RunState, Split
from webapp.queries.audits import RunAudit
from webapp.queries.blind_tests import WinRate, win_rate
from webapp.queries.comparisons import Comparison, against_base
from webapp.queries.evaluation_summary import summary_of
from webapp.queries.overlap import expected_overlap, training_overlap
from webapp.templatetags.comparisons import gap, mean_score
from webapp.templatetags.display import percent

_VERDICTS = {
    "better": "It scores higher than the model that it started from.",
    "worse": "It scores lower than the model that it started from.",
    "no difference shown": "No difference is shown from the model that it started from.",
    "not comparable": "It cannot be compared with the model that it started from.",
}


@dataclass(frozen=True)
class Evaluated:
    examples: str
    reward: str
    sampling: str
    scored: str
    summary: Summary
    trained_on: int  # How many of its prompts.


def _evaluated(evaluation: Evaluation) -> Evaluated:
    run, asked, summary = evaluation.run, evaluation.settings, summary_of(evaluation)
    sampling = f"{asked.samples:,} each at temperature {asked.temperature:g}" if asked.temperature else "Greedy"
    sampling = f"Up to {sampling}, stopping at a lead of {asked.lead:g}" if asked.adaptive else sampling
    return Evaluated(
        f"{run.dataset_version} ({Split(asked.split).label.lower()})",
        str(run.reward_version),
        f"{sampling}, up to {run.spec.max_new_tokens:,} tokens",
        f"{summary.mean.n:,} of {evaluation.example_count:,}",
        summary,
        training_overlap(evaluation).count,
    )


def _preference(found: WinRate) -> str:
    test, rate = found.test, found.rate
    interval = "" if rate.low is None else f" (95% interval {percent(rate.low)} to {percent(rate.high)})"
    unfinished = f" Only {found.finished:,} of its {found.sent:,} pairs are finished." * (found.finished < found.sent)
    return (
        f"In a blind A/B test, {test.second_label} had a win rate of {percent(rate.value)}{interval} against "
        f"{test.first_label}, over {rate.n:,} pair{'s' * (rate.n != 1)} of answers that differed.{unfinished}"
    )


class Findings:
    def __init__(self, dossier: Dossier) -> None:
        self._dossier = dossier
        self._run = dossier.run

    @cached_property
    def comparison(self) -> Comparison | None:
        return against_base(self._run, self._dossier.step)

    @property
    def headline(self) -> str:
        if self.comparison:
            return _VERDICTS[self.comparison.verdict]
        if self._run.objective.makes == "reward":
            scored = next((each for each in self._dossier.held_out if each.step == self._dossier.step), None)
            if scored and scored.reward is not None:
                return f"It prefers the chosen reply in {scored.reward:.0%} of {scored.examples:,} held-out pairs."
            return "It has not been measured on held-out pairs at this step."
        return "It has not been compared with the model that it started from on held-out examples."

    @property
    def figures(self) -> str:
        found = self.comparison
        if found is None or found.verdict == "not comparable":  # A difference would be read as a gain all the same.
            return ""
        change = found.difference
        interval = "" if change.low is None else f" (95% interval {gap(change.low)} to {gap(change.high)})"
        return (
            f"On {change.n:,} held-out example{'s' * (change.n != 1)} the mean reward went from "
            f"{mean_score(found.first_mean)} to {mean_score(found.second_mean)}, "
            f"a paired difference of {gap(change.value)}{interval}. "
            f"It fixed {found.fixed:,} and broke {found.broken:,}."
        )

    @cached_property
    def evaluations(self) -> list[Evaluated]:
        """All that finished, archived or not, so that a poor result cannot be tidied away."""
        finished = self._run.evaluations.filter(source_step=self._dossier.step, run__state=RunState.SUCCEEDED)
        return [_evaluated(evaluation) for evaluation in finished.select_related("run").reverse()]

    @cached_property
    def preferences(self) -> list[str]:
        """A sentence for each blind A/B test of this checkpoint that experts have begun."""
        evaluated = self._run.evaluations.filter(source_step=self._dossier.step).values_list("pk", flat=True)
        keys = [f"run:{self._run.pk}@{self._dossier.step}", *map(str, evaluated)]
        tests = BlindTest.objects.filter(Q(first__in=keys) | Q(second__in=keys)).reverse()
        return [_preference(found) for found in map(win_rate, tests) if found.rate.n]

    @cached_property
    def cautions(self) -> list[str]:
        return list(self._cautions())

    def _cautions(self) -> Iterator[str]:
        run, dossier = self._run, self._dossier
        if self.comparison:
            yield from self.comparison.warnings
            yield "The interval covers the choice of examples, and not training again with another seed."
            if dossier.step < run.step:
                yield "This is not the run's last step. One that was picked for its held-out score is flattered by it."
        if run.is_steered and len(dossier.rewards) > 1:
            yield "Its reward was switched in training, so scores from before and after are not on one scale."
        if run.spec.quantisation != "none" and run.objective.makes == "model":
            yield (
                "It was trained with QLoRA, so the run's own held-out scores are on a base model in four bits. "
                "Evaluations and exports use the unquantised base, and may score differently."
            )
        yield from self._held_out_overlap()
        for each in self.evaluations:
            if each.trained_on:
                yield f"It was trained on {each.trained_on:,} of the prompts that were evaluated from {each.examples}."
        for trained, step in dossier.course:
            where = "" if trained == run else f"In the earlier training of {trained.name}: "
            for alert in RunAudit(trained).alerts[::-1]:
                if alert.state != AlertState.WITHDRAWN and alert.first_step <= step:
                    yield f"{where}{alert.sentence} {alert.get_state_display()}."
        judged = [used for used in dossier.rewards if used.judges and run.is_steered]
        # An audit of another judge, of later steps or of a fork's parent says nothing of the last judge's steps.
        windows = (window for shown in dossier.audit.curves for window in shown.curve.windows if window.labels)
        if judged and not any(one.version == judged[-1].version.pk and one.first <= dossier.step for one in windows):
            yield "It was trained against a judge that was not audited, so a higher reward may come from gaming it."

    def _held_out_overlap(self) -> Iterator[str]:
        """With the training data of earlier runs too, which the dataset's import knew nothing of."""
        data = self._run.dataset_version
        if not data.held_out_count:
            return
        overlap = expected_overlap(self._run, data, Split.HELD_OUT, range(data.held_out_count))
        if overlap.count:
            near = f", {overlap.near:,} of them as near copies" * bool(overlap.near)
            yield f"It was trained on {overlap.count:,} of the held-out prompts{near}."
        if not overlap.is_complete:
            yield "The data of its earlier training is too large to check here for held-out prompts."
