"""Starts a new run from a checkpoint of another."""

import shutil
from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from rewards.refusals import Refusal, validated
from webapp import artefacts
from webapp.actions.chart_summaries import copy_summaries
from webapp.actions.checkpoints import hold_foundations
from webapp.actions.notifications import wake_pages, wake_workers
from webapp.models import RewardVersion, Run, User
from webapp.preflight import check_launch
from webapp.purge_checks import require_resumable
from webapp.run_checks import require_steering, require_training
from webapp.text import storable
from workers.events import Switched
from workers.methods.objectives.offline import Offline
from workers.spec import RunSpec


def fork_run(
    run: Run,
    checkpoint_step: int,
    version: RewardVersion | None,
    user: User | None,
    steps: int | None = None,
    *,
    name: str = "",
    wake: bool = True,
) -> Run:
    """Queues a run that goes on from the checkpoint. `steps` is the step that it ends at, by default the parent's."""
    require_training(run)
    if version != run.reward_version:
        require_steering(run)
    steps = run.last_step if steps is None else steps
    if steps <= checkpoint_step:
        raise Refusal(f"The fork begins after step {checkpoint_step:,}, so it must end later than that.", "steps")
    spec = validated(RunSpec, run.definition | _length(run, steps), "The fork")
    check_launch(spec, run.dataset_version, version)
    ending = f" (from step {checkpoint_step:,})"
    fork = Run(
        name=storable(name)[:120] or run.name[: 120 - len(ending)] + ending,
        created_by=user,
        definition=spec.model_dump(mode="json"),
        dataset_version=run.dataset_version,
        reward_version=run.reward_version,
        queued_at=Now(),
        step=checkpoint_step,
        sequence=1,
        parent=run,
        forked_at_step=checkpoint_step,
    )
    try:
        _take_checkpoint(run, fork)  # It may be large, so no transaction is open meanwhile.
        with transaction.atomic():
            require_resumable(fork)
            fork.save()
            hold_foundations(fork)
            _copy_history(run, fork)
            if version:
                _pin_rewards(run, fork, version)
            Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1)  # Its page lists its forks.
            wake_pages(run.pk)
            if wake:
                wake_workers()
    except BaseException:
        artefacts.remove(fork.folder.path)
        shutil.rmtree(fork.folder.path, ignore_errors=True)
        raise
    fork.refresh_from_db()
    return fork


def _length(parent: Run, steps: int) -> dict[str, Any]:
    """Epochs would outrank the steps that are asked for."""
    if steps == parent.last_step:
        return {}
    if isinstance(parent.objective, Offline):
        return {"steps": steps, "objective": parent.objective.model_dump() | {"epochs": 0}}
    return {"steps": steps}


def _take_checkpoint(parent: Run, fork: Run) -> None:
    try:
        if not parent.checkpoints.filter(step=fork.step).exists():
            raise FileNotFoundError
        fork.folder.adopt_checkpoint(parent.folder, fork.step)
    except FileNotFoundError:
        kept = ", ".join(f"{step:,}" for step in parent.folder.checkpoint_steps())
        others = f"Choose from the steps that it keeps: {kept}." if kept else "It has none at present."
        raise Refusal(f"This run has no checkpoint at step {fork.step:,}. {others}", "checkpoint") from None
    except OSError as error:
        raise Refusal(f"The checkpoint could not be copied: {error.strerror or error}.") from None


def _copy_history(parent: Run, fork: Run) -> None:
    """The numbers that its charts begin with. Rollouts and their labels stay with the parent."""
    fork.checkpoints.create(step=fork.step, size_bytes=fork.folder.checkpoint_size(fork.step))
    histories: list[tuple[Any, dict[str, int]]] = [
        (parent.metrics, {"sequence": fork.sequence}),
        (parent.held_out_scores, {}),
    ]
    for rows, changes in histories:
        copies = (
            rows.model(**row | changes | {"id": None, "run_id": fork.pk})
            for row in rows.filter(step__lte=fork.step).values()
        )
        rows.model.objects.bulk_create(copies, batch_size=500)
    copy_summaries(parent, fork)


def _pin_rewards(parent: Run, fork: Run, version: RewardVersion) -> None:
    """Its own reward is pinned, not asked for: a fork that cannot use it should fail, not go on with the old one."""
    pins = [
        (switch.reward_version, switch.from_step, switch.created_by)
        for switch in parent.switches.filter(from_step__lte=fork.step)
    ]
    if version != parent.reward_version_at(fork.step):
        pins.append((version, fork.step + 1, fork.created_by))
    for pinned, from_step, author in pins:
        switch = fork.switches.create(reward_version=pinned, from_step=from_step, created_by=author)
        fork.folder.switches().append(Switched(switch=switch.pk, from_step=from_step))
