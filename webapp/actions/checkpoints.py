"""Which checkpoints are kept. Each action locks the run's row, so that one cannot slip between another's steps."""

import re
from collections.abc import Iterable
from pathlib import Path

from django.db import transaction
from django.db.models import F

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions.notifications import wake_pages
from webapp.artefacts.named_models import stored_as
from webapp.models import Export, Pipeline, Run
from webapp.queries.checkpoints import kept_checkpoints
from webapp.queries.dependants import Dependant, dependants_of
from workers.holds import hold_models, models_of

# Any other hold is of an engine that was started by hand, which the database knows nothing of.
_OUR_HOLDER = re.compile(r"(export-)?[0-9a-f]{32}|pipeline-[0-9]+")


@transaction.atomic
def set_pinned(run: Run, step: int, *, pinned: bool) -> None:
    _touch(run)
    if not pinned:
        run.folder.pin_path(step).unlink(missing_ok=True)
    elif not run.folder.spare(step, run.folder.pin_path(step)):
        raise no_checkpoint(run, step)
    run.checkpoints.filter(step=step).update(pinned=pinned)


@transaction.atomic
def hold_foundations(run: Run) -> None:
    """For a run that is being launched: the checkpoints that it names are spared while it waits for its turn."""
    for source in _sources(models_of(run.spec)):
        _touch(source)
    if gone := _unstored(models_of(run.spec)) if artefacts.has_store() else hold_models(run.spec, run.folder):
        raise Refusal(f"The checkpoint {gone[0]} has been deleted. Choose another.", field="model")


@transaction.atomic
def hold_named_checkpoints(dependant: Dependant) -> None:
    """As `hold_foundations`, once it is stored. One that has gone is reported by whichever run tries to load it."""
    for source in _sources(models_of(dependant.spec)):
        settle_holds(source)


@transaction.atomic
def settle_holds(run: Run) -> None:
    """Makes the holds on its checkpoints those that are needed now. Files outlast a launch that was rolled back."""
    Run.objects.select_for_update().get(pk=run.pk)
    folder = run.folder
    needed = {
        folder.holds_path(step) / _holder(dependant): step
        for step, dependants in dependants_of(run, max(folder.checkpoint_steps(), default=0)).items()
        for dependant in dependants
    }
    needed |= {hold_of(export): export.step for export in run.exports.filter(finished_at=None)}
    held = set(folder.holds())
    for hold in needed.keys() - held:
        folder.spare(needed[hold], hold)
    for hold in held - needed.keys():
        if _OUR_HOLDER.fullmatch(hold.name):
            hold.unlink(missing_ok=True)


def hold_of(export: Export) -> Path:
    """It lasts until the export is made or deleted, so one that failed can always be tried again."""
    return export.run.folder.holds_path(export.step) / f"export-{export.key.hex}"


def delete_checkpoint(run: Run, step: int) -> None:
    with transaction.atomic():
        _touch(run)
        run.refresh_from_db()
        kept = next((kept for kept in kept_checkpoints(run) if kept.step == step), None)
        if kept is None:
            raise no_checkpoint(run, step)
        if kept.needed_because:
            raise Refusal(f"The checkpoint at step {step:,} cannot be deleted. {kept.needed_because}")
        kept.checkpoint.delete()
        run.folder.discard_checkpoint(step)
    run.folder.clear_discarded()  # It may be large, so no transaction is open meanwhile.


def no_checkpoint(run: Run, step: int) -> Refusal:
    return Refusal(f"“{run.name}” has no checkpoint at step {step:,}.", field="step")


def _sources(models: Iterable[str]) -> list[Run]:
    """In one order for everyone, since they are about to be locked."""
    return sorted({run for model in models if (run := Run.that_trained(model))}, key=lambda run: run.pk)


def _unstored(models: Iterable[str]) -> list[str]:
    """With a store, the run's row is its hold."""
    return [model for model in models if Run.that_trained(model) and not stored_as(model)]


def _holder(dependant: Dependant) -> str:
    return f"pipeline-{dependant.pk}" if isinstance(dependant, Pipeline) else dependant.key.hex


def _touch(run: Run) -> None:
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1)
    wake_pages(run.pk)
