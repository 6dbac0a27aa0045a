"""What people do to runs."""

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from rewards.refusals import Refusal
from webapp.actions.checkpoints import hold_foundations, hold_named_checkpoints
from webapp.actions.notifications import wake_pages, wake_workers
from webapp.actions.pipeline_states import revive_pipeline_of
from webapp.actions.run_states import move_run
from webapp.candidates import Candidate, candidate_at, served_candidate
from webapp.hidden_checks import fully_hidden
from webapp.models import DatasetVersion, Evaluation, RewardVersion, Run, RunState, User
from webapp.models.runs import HIGHEST_PRIORITY
from webapp.preflight import check_launch
from webapp.purge_checks import require_resumable, require_unpurged
from webapp.text import storable
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec


@transaction.atomic
def launch_run(
    spec: RunSpec,
    dataset: DatasetVersion,
    reward: RewardVersion | None,
    name: str = "",
    user: User | None = None,
    *,
    wake: bool = True,
    priority: int = 0,
) -> Run:
    """Queue a run. A caller that will train it itself has no need to wake a worker."""
    require_unpurged([dataset], [reward])
    spec = spec.sized_for(dataset.count_in(spec.objective.split_read))
    check_launch(spec, dataset, reward)
    candidate = _evaluated(spec)
    model = candidate.label[:80] if candidate else _starting_model(spec)
    run = Run.objects.create(
        name=storable(name or f"{model} on {dataset.dataset.name}")[:120],
        created_by=user,
        definition=fully_hidden(spec, dataset).model_dump(mode="json"),
        dataset_version=dataset,
        reward_version=reward,
        queued_at=Now(),
        priority=_checked(priority),
    )
    hold_foundations(run)
    if candidate:
        Evaluation.objects.create(run=run, candidate=candidate.label, source=candidate.run, source_step=candidate.step)
    if wake:
        wake_workers()
    return run


def _starting_model(spec: RunSpec) -> str:
    if earlier := Run.that_trained(spec.model):
        return f"{earlier.name[:60]}, then {spec.objective.title}"
    return spec.model.rstrip("/").rpartition("/")[2]


def _evaluated(spec: RunSpec) -> Candidate | None:
    if not isinstance(spec.objective, Assess):
        return None
    return served_candidate(spec.objective.endpoint) if spec.objective.endpoint else candidate_at(spec.model)


def set_priority(run: Run, priority: int) -> None:
    """It orders the queue. A run that has started is never interrupted for another."""
    Run.objects.filter(pk=run.pk).update(priority=_checked(priority))
    wake_workers()


def _checked(priority: int) -> int:
    if abs(priority) > HIGHEST_PRIORITY:
        raise Refusal(f"A priority is from -{HIGHEST_PRIORITY} to {HIGHEST_PRIORITY}.", field="priority")
    return priority


def stop_run(run: Run) -> None:
    """Stop a run that has not begun at once, and flag one that has. Asking twice is no error."""
    with transaction.atomic():
        # Locked, so that a claim or a requeue cannot slip between the two.
        Run.objects.select_for_update().get(pk=run.pk)
        if not move_run(run.pk, RunState.STOPPED, only_from=[RunState.QUEUED, RunState.WAITING]):
            move_run(run.pk, RunState.STOPPING)


@transaction.atomic
def resume_run(run: Run) -> None:
    """Queue a waiting, stopped or failed run again, to go on from its last checkpoint. A pause under way is undone."""
    was_archived = Run.objects.select_for_update().get(pk=run.pk).archived
    require_resumable(run)
    transaction.on_commit(lambda: revive_pipeline_of(run))  # Afterwards, since a pipeline is locked before its runs.
    at_rest = [RunState.WAITING, RunState.STOPPED, RunState.FAILED]
    if move_run(run.pk, RunState.QUEUED, only_from=at_rest, interruptions=0, archived=False):
        if was_archived:
            hold_named_checkpoints(run)
        return
    if Run.objects.filter(pk=run.pk).exclude(pausing_for="").update(pausing_for="", sequence=F("sequence") + 1):
        wake_pages(run.pk)
    run.refresh_from_db()
    if run.state == RunState.SUCCEEDED:
        raise Refusal("This run has finished all its steps. Clone it to train again.")
    if run.state == RunState.STOPPING:
        raise Refusal("This run is still saving its checkpoint. Resume it once it has stopped.")
