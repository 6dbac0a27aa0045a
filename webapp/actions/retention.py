"""Deletes what has outlived the operator's retention settings, and what has expired by itself."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from rewards.judges import cache
from rewards.refusals import Refusal
from webapp.actions.changes import record_change
from webapp.actions.exports import delete_export
from webapp.actions.label_uploads import discard_abandoned_labels
from webapp.actions.outbox import forget_old_announcements
from webapp.actions.pruning import prune_run
from webapp.actions.purges import PURGED_A_DATASET, PURGED_AN_EXAMPLE
from webapp.actions.uploads import discard_abandoned_uploads
from webapp.models import Change, Chat, Export, Invitation, Purge, ResetLink, SignInLink
from webapp.queries.retention import runs_to_prune

logger = logging.getLogger(__name__)

_EXPIRED_KEPT = timedelta(days=30)


def apply_retention(go_on: Callable[[], bool] = lambda: True) -> None:
    """Any number of workers may at once. It stops between runs once `go_on` is false."""
    env = settings.ENV
    _forget_expired()
    if env.keep_verdicts_days:
        cache.forget(unused_since=_ago(env.keep_verdicts_days).timestamp())
    if env.keep_chats_days:
        Chat.objects.filter(used_at__lt=_ago(env.keep_chats_days)).delete()
    if env.keep_audit_log_days:
        _shorten_audit_log(env.keep_audit_log_days)
    if env.keep_exports_days:
        _delete_exports(_ago(env.keep_exports_days))
    if env.keep_rollouts_days:
        for run in runs_to_prune(_ago(env.keep_rollouts_days)):
            try:
                if go_on():
                    prune_run(run)
            except OSError:  # Or one folder that cannot be changed would hold up every later run, every hour.
                logger.exception("Could not prune run %d.", run.pk)


def _forget_expired() -> None:
    now = timezone.now()
    Session.objects.filter(expire_date__lt=now).delete()
    for links in (SignInLink.objects, ResetLink.objects, Invitation.objects):
        links.filter(expires_at__lt=now - _EXPIRED_KEPT).delete()
    Purge.objects.filter(confirmed_at=None, created_at__lt=now - _EXPIRED_KEPT).delete()
    forget_old_announcements()
    discard_abandoned_uploads()
    discard_abandoned_labels()


def _shorten_audit_log(days: int) -> None:
    """Purges stay on record. The log's own manager deletes nothing."""
    lines: QuerySet[Change] = QuerySet(Change)
    lines.filter(at__lt=_ago(days)).exclude(action__in=[PURGED_A_DATASET, PURGED_AN_EXAMPLE]).delete()


def _delete_exports(before: datetime) -> None:
    for export in Export.objects.filter(finished_at__lt=before).select_related("run"):
        # Without its checkpoint it could not be made again, and may be the only copy of the weights.
        if export.run.checkpoints.filter(step=export.step).exists():
            with suppress(Refusal):  # It is being pushed.
                delete_export(export)
                record_change(None, "Deleted an old export", str(export))


def _ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)
