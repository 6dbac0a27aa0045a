"""Launching diagnostics. Each is a run, so it queues, stops and resumes as any other does."""

from typing import Any

from django.db import transaction

from rewards.refusals import Refusal, suggestion, validated
from webapp import artefacts
from webapp.actions.runs import launch_run
from webapp.artefacts.named_models import fetch_outline
from webapp.candidates import Candidate
from webapp.models import DatasetVersion, RewardVersion, Run, User
from webapp.preflight import check_reward, held_out_columns
from workers.diagnostics.ancestry import common_bases
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.methods.objectives.diagnostic import Diagnostic
from workers.methods.objectives.weight_geometry import WeightGeometry
from workers.spec import RunSpec

_EXAMPLES_A_STEP = 16


@transaction.atomic
def launch_blind_spot_probe(
    candidate: Candidate,
    dataset: DatasetVersion,
    reward: RewardVersion,
    probe: BlindSpotProbe,
    user: User | None = None,
    **settings: Any,
) -> Run:
    """`settings` are any of a run's, such as `max_new_tokens`."""
    probe = probe.model_copy(update={"revision": probe.revision or candidate.revision})
    spec = _spec(_weights_of(candidate, "model"), probe, prompts_per_step=_EXAMPLES_A_STEP, **settings)
    _check_wrong_column(probe, dataset)
    if probe.split == "train":  # A launch checks a reward against those only where the steps keep rollouts.
        check_reward(_spec(spec.model, {"kind": "sample"}), dataset, reward)
    return launch_run(spec, dataset, reward, f"Blind spot of {candidate.label[:100]}", user)


@transaction.atomic
def launch_weight_geometry(
    first: Candidate, second: Candidate, dataset: DatasetVersion, geometry: WeightGeometry, user: User | None = None
) -> Run:
    """The updates are measured from the nearest model that both were trained from."""
    checkpoints = {"first": _weights_of(first, "first"), "second": _weights_of(second, "second")}
    for field, candidate in (("first", first), ("second", second)):
        # A run's finished model may join all of its adapters, and so forget the checkpoint that it began from.
        if (
            candidate.run
            and candidate.step
            and artefacts.exists(saved := candidate.run.folder.checkpoint_path(candidate.step))
        ):
            checkpoints[field] = str(saved)
    checkpoints = {field: fetch_outline(model) for field, model in checkpoints.items()}
    spec = _spec(common_bases(**checkpoints)[0].model, geometry.model_copy(update=checkpoints))
    return launch_run(spec, dataset, None, f"{first.label[:55]} against {second.label[:55]}", user)


def _spec(model: str, objective: Diagnostic | dict[str, str], **settings: Any) -> RunSpec:
    fixed = {"model": model, "objective": dict(objective), "evaluate": False}
    return validated(RunSpec, settings | fixed, "The diagnostic")


def _weights_of(candidate: Candidate, field: str) -> str:
    if candidate.endpoint:
        raise Refusal("An endpoint gives no access to its model. Choose a checkpoint.", field)
    return candidate.model


def _check_wrong_column(probe: BlindSpotProbe, dataset: DatasetVersion) -> None:
    columns = (
        dataset.column_counts if probe.split == "train" or not dataset.held_out_count else held_out_columns(dataset)
    )
    if probe.wrong_column and probe.wrong_column.casefold() not in map(str.casefold, columns):
        hint = suggestion(probe.wrong_column, columns)
        raise Refusal(f"These examples of {dataset} have no “{probe.wrong_column}”.{hint}", field="wrong_column")
