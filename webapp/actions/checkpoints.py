"""Which checkpoints are kept."""

from django.db import transaction
from django.db.models import F

from rewards.refusals import Refusal
from webapp.actions.notifications import wake_pages
from webapp.models import Run


@transaction.atomic
def set_pinned(run: Run, step: int, *, pinned: bool) -> None:
    pin = run.folder.pin_path(step)
    if pinned:
        pin.parent.mkdir(parents=True, exist_ok=True)
        pin.touch()
    if not (pinned and run.folder.checkpoint_path(step).is_dir()):
        pin.unlink(missing_ok=True)
        if pinned:
            raise Refusal(f"“{run.name}” has no checkpoint at step {step:,}.")
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1)
    run.checkpoints.filter(step=step).update(pinned=pinned)
    wake_pages(run.pk)
