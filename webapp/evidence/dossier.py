"""All that is known of one checkpoint. The model card and the report are two views of it.

It holds no example, rollout or person's name, since it is made to be handed on.
"""

from dataclasses import dataclass
from functools import cached_property

from rewards.component import Component
from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from rewards.rubric import Rubric
from rewards.spec import RewardSpec
from webapp.evidence.plots import Plot, Point, plot
from webapp.evidence.public import public_model, public_reward, public_spec
from webapp.models import HeldOutScore, Label, RewardVersion, Run
from webapp.queries.agreement import Figures, report
from webapp.queries.agreement_cases import Filters
from webapp.queries.audits import RunAudit
from webapp.queries.fitted import fitted_names, fitted_settings
from webapp.queries.label_scope import Scope
from webapp.queries.settings import Labelled, method_settings, run_settings
from webapp.queries.switches import RewardRange, reward_ranges
from workers.methods.objectives.distillation import Distillation

_CURVES = {
    "reward": "Reward in training",
    "loss": "Loss",
    "held_out_loss": "Held-out loss",
    "teacher_kl": "KL from the teacher",
    "hidden_accuracy": "Accuracy against hidden references",
    "length": "Answer length, in tokens",
    "entropy": "Entropy",
    "kl": "KL from the starting model",
}


@dataclass(frozen=True)
class UsedReward:
    version: RewardVersion
    steps: str
    spec: RewardSpec

    @property
    def terms(self) -> list[tuple[Component, Labelled]]:
        """What was fitted to labels is only named: it quotes the rollouts that were labelled."""
        return [
            (term, [*method_settings(term, without={"name", "weight", *fitted_names(type(term))}), *_fitted(term)])
            for term in self.spec.terms
        ]

    @property
    def rubrics(self) -> list[Rubric]:
        return [value for term in self.spec.terms for _, value in term if isinstance(value, Rubric)]

    @property
    def judges(self) -> list[Judge]:
        return list(dict.fromkeys(self.spec.judges()))


def _fitted(term: Component) -> Labelled:
    return [("Fitted to labels", "yes")] if fitted_settings(term) else []


class Dossier:
    def __init__(self, run: Run, step: int) -> None:
        if not run.objective.trains:
            raise Refusal(f"“{run.name}” ({run.objective.title}) trains nothing, so there is no model to describe.")
        if not 0 < step <= max(run.step, run.forked_at_step or 0):
            raise Refusal(f"“{run.name}” has not trained a step {step:,}.")
        self.run = run
        self.step = step

    @property
    def title(self) -> str:
        return f"{self.run.name} at step {self.step:,}"

    @cached_property
    def earlier(self) -> list[tuple[Run, int]]:
        """The runs whose training it stands on, first to last, each with the step that was taken from it."""
        found: list[tuple[Run, int]] = []
        run = self.run
        while before := run.parent or run.model_run:
            step = run.forked_at_step if run.parent else Run.step_in(run.definition["model"])
            taken = step or before.last_step
            if run.parent:  # A fork counts on from its parent's steps, and one of those may be the one in hand.
                taken = min(taken, found[0][1] if found else self.step)
            found.insert(0, (before, taken))
            run = before
        return found

    @property
    def origin(self) -> str:
        """The model that it all began from, as its first run named it."""
        first = self.earlier[0][0] if self.earlier else self.run
        return str(first.definition["model"])

    @property
    def origin_name(self) -> str:
        return public_model(self.origin)

    @property
    def start_name(self) -> str:
        """The model that this run began from, which is the one that it is compared with."""
        return public_model(self.run.definition["model"])

    @property
    def course(self) -> list[tuple[Run, int]]:
        return [*self.earlier, (self.run, self.step)]

    @cached_property
    def earlier_rewards(self) -> list[tuple[Run, int, str]]:
        """With every reward that steered each, up to the step that was taken from it."""
        return [
            (run, step, ", then ".join(str(each.version) for each in _ranges_to(run, step) if run.is_steered))
            for run, step in self.earlier
        ]

    @property
    def teachers(self) -> list[str]:
        objective = self.run.objective
        named = objective.models if isinstance(objective, Distillation) else self.run.spec.teachers
        return list(map(public_model, named))

    @cached_property
    def setups(self) -> list[dict[str, str]]:
        """One for each attempt, unless it is like an earlier one's. Packages may change between attempts."""
        runs = [self.run]
        while runs[0].parent:  # A fork's first steps were trained by its parent.
            runs.insert(0, runs[0].parent)
        setups = (setup for run in runs for setup in run.attempts.values_list("setup", flat=True))
        told = (tuple(map(tuple, setup)) for setup in setups if setup)
        return [dict(setup) for setup in dict.fromkeys(told)]

    @cached_property
    def settings(self) -> dict[str, Labelled]:
        return run_settings(public_spec(self.run.spec))

    @cached_property
    def rewards(self) -> list[UsedReward]:
        """Those that scored the steps up to the checkpoint."""
        return [
            UsedReward(each.version, _span(each.first, min(each.last, self.step)), public_reward(each.version.spec))
            for each in _ranges_to(self.run, self.step)
        ]

    @cached_property
    def held_out(self) -> list[HeldOutScore]:
        return list(self.run.held_out_scores.select_related("reward_version__reward"))

    @cached_property
    def plots(self) -> list[Plot]:
        series: dict[str, list[Point]] = {title: [] for title in _CURVES.values()}
        for step, values in self.run.metrics.values_list("step", "values").iterator():
            for name in _CURVES.keys() & values.keys():
                series[_CURVES[name]].append((step, values[name]))
        if self.run.is_steered:  # A policy-gradient loss says nothing of progress.
            del series[_CURVES["loss"]]
        held_out = [(float(score.step), score.reward) for score in self.held_out if score.reward is not None]
        curves = {self.held_out_measure: held_out} | series
        return [plot(title, points, self.run.step, self.step) for title, points in curves.items() if points]

    @property
    def held_out_measure(self) -> str:
        return "Held-out pair accuracy" if self.run.objective.makes == "reward" else "Held-out score"

    @cached_property
    def audit(self) -> RunAudit:
        return RunAudit(self.run)

    @cached_property
    def label_count(self) -> int:
        return Label.objects.current().filter(item__queue__in=Scope(self.run).queues).count()

    @cached_property
    def agreement(self) -> list[Figures]:
        figures = report(Scope(self.run), Filters()).figures if self.label_count else []
        return [each for each in figures if each.judge or each.experts.pairs]


def _ranges_to(run: Run, step: int) -> list[RewardRange]:
    return [each for each in reward_ranges(run) if each.first <= step]


def _span(first: int, last: int) -> str:
    return f"step {first:,}" if first == last else f"steps {first:,} to {last:,}"
