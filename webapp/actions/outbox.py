"""Who sends which announcement, and when it is tried again. Times are the database's, as workers' clocks may differ."""

from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from webapp.models import Announcement, AnnouncementState

# The wait after each failed try. There is one more try than there are waits.
_BACKOFF_SECONDS = (5, 30, 120, 600, 1800)
# Far longer than a try may take. If its sender dies, it is due again after this.
_CLAIM = timedelta(seconds=60)
_STALE, _KEPT = timedelta(days=1), timedelta(days=30)


def claim_announcement() -> Announcement | None:
    """The oldest that is due."""
    due = Announcement.objects.filter(state=AnnouncementState.PENDING, due_at__lte=Now())
    if not due.exists():  # Nearly always so, and on SQLite even an update of nothing holds up other writers.
        return None
    forget_old_announcements()
    stale = due.filter(created_at__lt=Now() - _STALE)
    stale.update(state=AnnouncementState.FAILED, error="No worker could send it within a day.")
    while announcement := due.order_by("pk").first():
        announcement.tries += 1
        # Two workers may have read the same row. Only one of them finds it unchanged.
        unchanged = due.filter(pk=announcement.pk, tries=announcement.tries - 1)
        if unchanged.update(tries=announcement.tries, due_at=Now() + _CLAIM):
            return announcement
    return None


def forget_old_announcements() -> None:
    Announcement.objects.filter(created_at__lt=Now() - _KEPT).delete()


def record_sent(announcement: Announcement) -> None:
    Announcement.objects.filter(pk=announcement.pk).update(state=AnnouncementState.SENT, error="")


@transaction.atomic
def record_failure(announcement: Announcement, error: str, *, may_pass: bool, retry_after: float = 0) -> None:
    """A wait that the service asks for holds for every message, since its limit is the webhook's."""
    pending = Announcement.objects.filter(state=AnnouncementState.PENDING)
    held = pending.filter(pk=announcement.pk, tries=announcement.tries)
    if may_pass and announcement.tries <= len(_BACKOFF_SECONDS):
        held.update(error=error, due_at=Now() + timedelta(seconds=_BACKOFF_SECONDS[announcement.tries - 1]))
    else:
        held.update(error=error, state=AnnouncementState.FAILED)
    if retry_after > 0:
        until = Now() + timedelta(seconds=retry_after)
        pending.filter(due_at__lt=until).update(due_at=until)
