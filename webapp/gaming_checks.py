"""Checks, before a launch or a switch, that a run which watches for specification gaming can measure it."""

from collections import Counter
from collections.abc import Iterator

from rewards.formula import Formula
from rewards.refusals import Refusal, suggestion
from rewards.spec import RewardSpec
from webapp.models import DatasetVersion, Split
from workers.concealment import Concealed
from workers.examples import ExampleFile
from workers.gaming import is_gameable
from workers.purged import sample_of
from workers.spec import GAMING_SETTINGS, RunSpec

_SAMPLED = 500


def check_gaming(spec: RunSpec, dataset: DatasetVersion, reward: RewardSpec) -> Iterator[str]:
    """Yields warnings."""
    if GAMING_SETTINGS[0] in spec.objective.ignores or not any(getattr(spec, name) for name in GAMING_SETTINGS):
        return
    for name in GAMING_SETTINGS:
        if not getattr(spec, name):
            title = RunSpec.model_fields[name].title
            raise Refusal(
                f"Watching for specification gaming needs “{title}” too. Fill it in, or clear the rest.", name
            )
    if spec.compliance_term == spec.exploitation_term:
        raise Refusal("Compliance and exploitation each need a term of their own.", "exploitation_term")
    if spec.prompts_per_step < 2:
        raise Refusal("A gap compares two kinds of prompt within a step. Take at least 2.", "prompts_per_step")
    _require_measured_only(reward, spec.compliance_term, "compliance_term")
    _require_measured_only(reward, spec.exploitation_term, "exploitation_term")
    yield from _check_marks(spec, dataset)


def _require_measured_only(reward: RewardSpec, name: str, field: str) -> None:
    terms = {term.name: term for term in reward.terms}
    if name not in terms:
        present = ", ".join(f"“{known}”" for known in terms)
        raise Refusal(
            f"The reward has no term “{name}” to measure gaming by. It has {present}.{suggestion(name, terms)} "
            "Add one with a weight of 0.",
            field,
        )
    term = terms[name]
    if reward.combine == "formula" and name in Formula(reward.formula, terms).used:
        remedy = "Take it out of the formula."
    elif reward.combine != "formula" and term.weight:
        remedy = "Give it a weight of 0."
    elif term.gate is not None:
        remedy = "Take away its gate."
    elif getattr(term, "blend", "term") != "term":
        remedy = "Set its blend to “term”."
    else:
        return
    raise Refusal(f"The term “{name}” would be trained on, and so could not show gaming. {remedy}", field)


def _check_marks(spec: RunSpec, dataset: DatasetVersion) -> Iterator[str]:
    column, field = spec.gameable_column, "gameable_column"
    if column.casefold() not in map(str.casefold, dataset.column_counts):
        present = ", ".join(f"“{name}”" for name in dataset.column_counts) or "only prompts"
        hint = suggestion(column, dataset.column_counts)
        raise Refusal(f"{dataset} has no “{column}” column to mark gameable prompts. It has {present}.{hint}", field)
    if column.casefold() in map(str.casefold, spec.hidden_columns):
        raise Refusal(f"“{column}” is hidden in this run, so it cannot mark gameable prompts.", field)
    examples = Concealed(ExampleFile(dataset.path(Split.TRAIN)), spec.hidden_columns)
    sample = sample_of(examples, _SAMPLED)
    marks = Counter(is_gameable(example, column) for example in sample)
    checked = f"of the {len(sample):,} training examples that were checked"
    for kind, words in ((True, "gameable (true, yes or 1)"), (False, "not gameable (false, no or 0)")):
        if not marks[kind]:
            raise Refusal(f"“{column}” marks none {checked} as {words}. A gap needs both kinds.", field)
    if marks[None]:
        yield f"“{column}” is neither true nor false in {marks[None]:,} {checked}. The gaps leave those out."
