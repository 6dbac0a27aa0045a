"""Checks that can refuse a run before it is queued, without loading a model."""

import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings

from rewards.component import Component
from rewards.readiness import require_code_can_run, require_sandbox_for
from rewards.refusals import Refusal, suggestion
from rewards.registry import Method
from rewards.spec import RewardSpec
from rewards.types import RUBRIC
from webapp.artefacts.named_models import fetch_outline
from webapp.device_checks import device_findings
from webapp.gaming_checks import check_gaming
from webapp.hidden_checks import check_hidden_reference, check_reward_is_blind, fully_hidden
from webapp.models import DatasetVersion, RewardVersion, Split
from webapp.queries.endpoints import is_served, ready_to_run
from webapp.queries.rewards import ready_to_score
from webapp.term_checks import check_model_suits_terms, check_second_role_has_work, unread_return
from webapp.toolchain_checks import check_languages
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.inference.requests import Finding
from workers.lineage import lineage
from workers.methods.advantages.slot import AdvantageShaper
from workers.methods.objectives.offline import Offline
from workers.methods.objectives.reward_model import BradleyTerry
from workers.purged import sample_of
from workers.spec import STARTER_MODEL, RunSpec

_SAMPLED = 500


def check_launch(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None) -> list[Finding]:
    """Returns what is worth knowing of the columns, where they are no reason to refuse."""
    spec = fully_hidden(spec, dataset).sized_for(dataset.count_in(spec.objective.split_read))
    spec.objective.check()
    if not dataset.count_in(spec.objective.split_read):
        raise Refusal(f"{dataset} has no held-out examples. Evaluate on its training examples instead.", field="split")
    if reward is None and spec.objective.needs_reward:
        raise Refusal(f"{spec.objective.title} needs a reward. Choose one.", field="reward")
    if reward:
        check_second_role_has_work(spec, reward.spec)
    warnings = [
        *check_hidden_reference(spec, dataset),
        *(check_reward(spec, dataset, reward) if reward else ()),
        *(
            warning
            for method in spec.methods()
            for warning in _check_needs(method, f"The method “{method.title}”", dataset, spec, field="dataset")
        ),
    ]
    if spec.warmup_steps >= spec.steps and spec.objective.trains:
        raise Refusal(f"Warm-up must end before the run does. Try {spec.steps // 10}.", field="warmup_steps")
    ready_to_run(spec)
    if not settings.ENV.broker_url:
        require_sandbox_for(spec.methods())
    if not is_served(spec) and Path(spec.model).is_absolute():
        check_model_folder(spec, writes=spec.objective.has_rollouts or _answers_held_out(spec, dataset, reward))
    reader = "reward" if spec.objective.needs_reward else "run"
    findings = [Finding(subject="Columns", level="warning", text=warning) for warning in warnings] or [
        Finding(subject="Columns", level="good", text=f"The dataset has all that the {reader} reads.")
    ]
    if spec.hidden_reference:
        hidden = " and ".join(f"“{column}”" for column in spec.hidden_columns)
        findings.append(Finding(subject="Hidden reference", level="good", text=f"No reward will see {hidden}."))
    if isinstance(spec.objective, Offline):
        findings += [_steps_finding(spec, dataset), _evaluation_finding(spec, dataset, reward)]
    return findings + device_findings(spec, reward)


def _answers_held_out(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None) -> bool:
    return bool(reward and spec.evaluate and dataset.held_out_count and spec.objective.makes != "reward")


def _steps_finding(spec: RunSpec, dataset: DatasetVersion) -> Finding:
    count = dataset.trainable_count
    passes = spec.steps / math.ceil(max(count, 1) / spec.prompts_per_step)
    text = f"{spec.steps:,} step{'s' * (spec.steps > 1)} of {spec.prompts_per_step:,}"
    if passes < 1:
        text += f" will see {spec.steps * spec.prompts_per_step:,} of the {count:,} training examples."
    else:
        times = "once" if passes == 1 else f"{round(passes, 1):,g} times"
        text += f" will go through the {count:,} training examples {times}."
    return Finding(subject="Steps", level="good", text=text)


def _evaluation_finding(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None) -> Finding:
    objective, finding = spec.objective, partial(Finding, subject="Held out")
    if not spec.evaluate:
        return finding(level="good", text="Evaluation is turned off.")
    if _answers_held_out(spec, dataset, reward):
        return finding(level="good", text=f"{reward} will score the model's answers to the held-out examples.")
    present = held_out_columns(dataset) if dataset.held_out_count else frozenset()
    if all(present.intersection(columns) for columns in objective.needs().alternatives()):
        measure = "Pair accuracy" if objective.makes == "reward" else "The loss"
        return finding(level="good", text=f"{measure} will be measured on the held-out examples.")
    if isinstance(objective, BradleyTerry) and objective.set_aside:
        share = f"{objective.set_aside:.0%} of the training prompts"
        return finding(level="good", text=f"There are no held-out pairs, so {share} will be set aside.")
    lack = "The held-out examples lack the columns that it reads" if present else "Nothing is held out"
    return finding(level="warning", text=f"{lack}, so nothing will show whether it overfits.")


def check_reward(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion) -> list[str]:
    """All that a launch asks of its reward, and so all that a switch does. Returns warnings."""
    check_reward_is_blind(spec, dataset, reward.spec)
    check_model_suits_terms(spec, reward.spec)
    _check_terms_read(spec, reward.spec)
    warnings = [*check_gaming(spec, dataset, reward.spec), *unread_return(spec, reward.spec)]
    if spec.objective.split_read == Split.HELD_OUT:
        check_held_out(dataset, reward.spec)
    elif spec.objective.has_rollouts:
        warnings += [warning for term in reward.spec.terms for warning in _check_term(term, dataset, spec)]
        warnings += _check_row_filters(reward.spec, dataset, spec)
    elif _answers_held_out(spec, dataset, reward):
        check_held_out(dataset, reward.spec)
    check_services(reward.spec)
    if spec.objective.has_rollouts:
        warnings += check_languages(spec, dataset, reward.spec)
    return warnings


def _check_terms_read(spec: RunSpec, reward: RewardSpec) -> None:
    names = [term.name for term in reward.terms]
    for method, name in ((each, name) for each in spec.methods() for name in each.reads()):
        reader = "The curriculum" if method is spec.curriculum else f"The {_noun(method)} “{method.title}”"
        if name not in names:
            lack = f"{reader} reads the term “{name}”, which this reward lacks.{suggestion(name, names)}"
            raise Refusal(f"{lack} Its terms are {_listed(tuple(names)).replace(' or ', ', ')}.", field="reward")


def _noun(method: Method) -> str:
    return "shaper" if isinstance(method, AdvantageShaper) else "method"


def check_held_out(dataset: DatasetVersion, reward: RewardSpec) -> None:
    """For a reward that will read only the held-out examples."""
    present = held_out_columns(dataset)
    for term in reward.terms:
        for columns in () if term.only_column else term.needs().alternatives():
            if not present & {column.casefold() for column in columns}:
                lack = f"needs a {_listed(columns)} column, which the held-out examples of {dataset} lack"
                raise Refusal(f"The term “{term.name}” {lack}. Choose another reward, or none.", field="reward")


def held_out_columns(dataset: DatasetVersion) -> frozenset[str]:
    """In lower case, from a sample: a version counts the columns of its training examples only."""
    sample = sample_of(ExampleFile(dataset.path(Split.HELD_OUT)), _SAMPLED)
    return frozenset(
        name.casefold()
        for example in sample
        for name, value in (example.as_row() | {RUBRIC: example.value(RUBRIC)}).items()
        if value is not None
    )


def _check_term(term: Component, dataset: DatasetVersion, spec: RunSpec) -> Iterator[str]:
    subject = f"The term “{term.name}”"
    if not term.only_column:
        yield from _check_needs(term, subject, dataset, spec, field="reward")
        return
    for columns in [(term.only_column,), *term.needs().alternatives()]:
        _require(columns, subject, dataset, field="reward")


def _check_row_filters(reward: RewardSpec, dataset: DatasetVersion, spec: RunSpec) -> Iterator[str]:
    """Counts of columns do not say what they hold, so this reads a sample."""
    if not any(term.only_column for term in reward.terms):
        return
    examples = ExampleFile(dataset.path(Split.TRAIN))
    sample = sample_of(examples, _SAMPLED)
    checked = f"of the {len(sample):,} training examples that were checked"
    left_out = sum(not any(term.applies_to(example) for term in reward.terms) for example in sample)
    if left_out > spec.max_unscored_share * len(sample):
        raise Refusal(f"No term applies to {left_out:,} {checked}. Check which rows each term is for.", "reward")
    if left_out:
        yield f"No term applies to {left_out:,} {checked}. They will be unscored."
    for term in reward.terms:
        if not any(map(term.applies_to, sample)):
            yield f"The term “{term.name}” applies to none {checked}. It is only for examples {term.condition}."


def _check_needs(method: Method, subject: str, dataset: DatasetVersion, spec: RunSpec, field: str) -> Iterator[str]:
    for column in method.needs().in_some_rows:
        _require((column,), subject, dataset, field)
    for columns in method.needs().alternatives():
        lacking = dataset.trainable_count - _require(columns, subject, dataset, field)
        share = f"{lacking:,} of the {dataset.trainable_count:,} training examples"
        message = f"{subject} needs {_listed(columns)}, which {share} lack."
        if lacking > spec.max_unscored_share * dataset.trainable_count:
            remedy = "apply the term only to rows that have it" if field == "reward" else "take those rows out"
            raise Refusal(f"{message} Fill it in, or {remedy}.", field)
        if lacking > 0:
            yield f"{message} They will be {'unscored' if spec.objective.has_rollouts else 'skipped'}."


def _require(columns: tuple[str, ...], subject: str, dataset: DatasetVersion, field: str) -> int:
    """How many training examples have one of the columns."""
    wanted = {column.casefold() for column in columns}
    if count := sum(count for name, count in dataset.column_counts.items() if name.casefold() in wanted):
        return count
    present = ", ".join(f"“{name}”" for name in dataset.column_counts) or "only prompts"
    change = "Change the term" if field == "reward" else "Choose another recipe"
    raise Refusal(
        f"{subject} needs a {_listed(columns)} column, but {dataset} has {present}."
        f"{suggestion(columns[0], dataset.column_counts)} {change}, or upload the data again with that column.",
        field,
    )


def _listed(columns: tuple[str, ...]) -> str:
    return " or ".join(f"“{column}”" for column in columns)


def check_services(reward: RewardSpec) -> None:
    try:
        ready_to_score(reward)
        # With a broker, the worker may be another machine, and says so itself.
        if not settings.ENV.broker_url:
            require_code_can_run(reward)
    except Refusal as refusal:
        raise Refusal(refusal.message, field="reward") from None


def check_model_folder(spec: RunSpec, *, writes: bool = True) -> None:
    """A model that writes nothing needs no room for new tokens."""
    config = model_config_in(spec.model)
    context = config.get("max_position_embeddings") or config.get("n_positions")
    if writes and isinstance(context, int) and spec.max_new_tokens >= context:
        message = f"The model's whole context is {context:,} tokens, which leaves no room for a prompt."
        raise Refusal(f"{message} Set max new tokens to {context // 4:,}.", field="max_new_tokens")


def model_config_in(folder: str) -> dict[str, Any]:
    """Empty for an adapter of a model on the hub."""
    try:
        base = lineage(fetch_outline(folder)).base
    except RunFailure as failure:
        raise Refusal(f"{failure.reason} {failure.advice}", field="model") from None
    if not Path(base).is_absolute():
        return {}
    try:
        return {**json.loads(Path(base, "config.json").read_bytes())}
    except (OSError, ValueError, TypeError):
        raise Refusal(
            f"There is no model in {base}: it has no readable config.json. Name a folder that `save_pretrained` "
            f"wrote, or a model such as {STARTER_MODEL}.",
            field="model",
        ) from None
