"""What a worker, and not its engine, has to tell a run's owner."""

from django.db import transaction

from webapp.actions.notifications import wake_pages
from webapp.models import Run


@transaction.atomic
def add_notice(run_id: int, text: str) -> None:
    run = Run.objects.select_for_update().get(pk=run_id)
    if text not in run.notices:
        Run.objects.filter(pk=run_id).update(notices=[*run.notices, text], sequence=run.sequence + 1)
        wake_pages(run_id)
