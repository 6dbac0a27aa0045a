"""Launching evaluations, and storing their figures. Each is a run, so it queues, stops and resumes as runs do."""

from typing import Any

from django.db import transaction

from rewards.refusals import Refusal, validated
from webapp.actions.runs import launch_run
from webapp.candidates import Candidate, candidate_at
from webapp.hidden_checks import check_reward_is_blind
from webapp.models import DatasetVersion, Evaluation, RewardVersion, Run, User
from webapp.queries.evaluation_summary import fresh_summary
from webapp.queries.overlap import fresh_overlap
from webapp.text import storable
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec

_ANSWERS_A_STEP = 64


def evaluation_spec(candidate: Candidate, **chosen: Any) -> RunSpec:
    """`chosen` holds settings of `Assess`, and any of a run's, such as `max_new_tokens`, `seed` and `thinking`."""
    own = {name: chosen.pop(name) for name in Assess.model_fields.keys() & chosen.keys()}
    objective = validated(
        Assess, {"revision": candidate.revision} | own | {"endpoint": candidate.endpoint}, "The evaluation"
    )
    if objective.samples > 1 and "temperature" not in own:
        objective = objective.model_copy(update={"temperature": 1.0})
    objective.check()
    at_once = 1 if objective.adaptive else objective.samples  # For each example, in one batch.
    usual = {"prompts_per_step": max(_ANSWERS_A_STEP // at_once, 1), "skip_long_prompts": True}
    fixed = {"model": candidate.model, "objective": objective.model_dump(), "evaluate": False}
    return validated(RunSpec, usual | chosen | fixed, "The evaluation")


def launch_evaluation(
    candidate: Candidate,
    dataset: DatasetVersion,
    reward: RewardVersion,
    name: str = "",
    user: User | None = None,
    *,
    wake: bool = True,
    **chosen: Any,
) -> Evaluation:
    spec = evaluation_spec(candidate, **as_in_its_run(candidate, dataset) | chosen)
    require_blind_reward(spec, dataset, reward)
    return launch_run(spec, dataset, reward, name, user, wake=wake).evaluation


@transaction.atomic
def launch_with_base(
    base: Candidate,
    trained: Candidate,
    dataset: DatasetVersion,
    reward: RewardVersion,
    name: str = "",
    user: User | None = None,
    **chosen: Any,
) -> tuple[Evaluation, Evaluation]:
    """Both or neither. The reward sees the same columns for each."""
    chosen = as_in_its_run(trained, dataset) | chosen
    first = launch_evaluation(base, dataset, reward, name and f"{name[:100]} (before training)", user, **chosen)
    return first, launch_evaluation(trained, dataset, reward, name, user, **chosen)


def with_what_was_hidden(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None) -> RunSpec:
    """For a file's settings. An evaluation that names no hidden reference takes that of its model's run."""
    if not isinstance(spec.objective, Assess) or spec.objective.endpoint or spec.hidden_reference or not reward:
        return spec
    spec = spec.model_copy(update=hidden_for(candidate_at(spec.model), dataset))
    require_blind_reward(spec, dataset, reward)
    return spec


def hidden_for(candidate: Candidate, dataset: DatasetVersion) -> dict[str, Any]:
    """The model that a run began from is scored as that run's checkpoints are."""
    return hidden_by(candidate.start_of, dataset) or hidden_by(candidate.run, dataset)


def as_in_its_run(candidate: Candidate, dataset: DatasetVersion) -> dict[str, Any]:
    """With what the run hid and, on the run's own dataset, in its environment."""
    run = candidate.start_of or candidate.run
    plays = run and run.spec.has_episodes and run.dataset_version.dataset_id == dataset.dataset_id
    return hidden_for(candidate, dataset) | (run.spec.model_dump(include={"environment"}) if run and plays else {})


def hidden_by(run: Run | None, dataset: DatasetVersion) -> dict[str, Any]:
    """The settings that go on hiding from rewards what a run hid, in any version or copy of its dataset."""
    if run is None or not _is_the_same_data(run.dataset_version, dataset):
        return {}
    spec, present = run.spec, {name.casefold() for name in dataset.column_counts}
    if spec.hidden_reference.casefold() not in present:
        return {}
    also = tuple(column for column in spec.hidden_also if column.casefold() in present)
    return spec.model_dump(include={"hidden_reference", "hidden_check", "hidden_check_settings"}) | {
        "hidden_also": also
    }


def _is_the_same_data(first: DatasetVersion, second: DatasetVersion) -> bool:
    return first.dataset_id == second.dataset_id or first.digest == second.digest


def require_blind_reward(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion) -> None:
    """A launch would refuse too, but as if the hiding had just been chosen."""
    try:
        check_reward_is_blind(spec, dataset, reward.spec)
    except Refusal:
        raise Refusal(
            f"{reward} reads “{spec.hidden_reference}”, which this model's run hides from every reward. Choose a "
            "reward that does without it. The result also gives the accuracy against what is hidden.",
            field="reward",
        ) from None


def store_summary(evaluation: Evaluation) -> None:
    """For one that has ended. If it is resumed meanwhile, its attempt moves on, and these figures go unused."""
    attempt = evaluation.run.attempt_number
    summary, overlap = fresh_summary(evaluation), fresh_overlap(evaluation, thorough=True)
    Evaluation.objects.filter(pk=evaluation.pk, run__attempt_number=attempt).update(
        summary=storable(summary.model_dump(mode="json")),
        overlap=overlap.model_dump(mode="json"),
        summarised_attempt=attempt,
    )
