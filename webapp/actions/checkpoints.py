"""Which checkpoints are kept. Each action locks the run's row, so that one cannot slip between another's steps."""

from django.db import transaction
from django.db.models import F

from rewards.refusals import Refusal
from webapp.actions.notifications import wake_pages
from webapp.models import Run
from webapp.queries.checkpoints import kept_checkpoints
from workers.holds import hold_models, models_of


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
    for source in filter(None, map(Run.that_trained, sorted(models_of(run.spec)))):
        _touch(source)
    if gone := hold_models(run.spec, run.folder):
        raise Refusal(f"The checkpoint {gone[0]} has been deleted. Choose another.", field="model")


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


def _touch(run: Run) -> None:
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1)
    wake_pages(run.pk)
