"""Takes purged examples out of the database. Each part is a short transaction, and can be done again."""

from collections.abc import Collection, Iterator
from typing import Any

from django.apps import apps
from django.db import connection, models, transaction
from django.db.models import F

from rewards.refusals import Refusal
from rewards.rubric import Rubric
from webapp.actions.alerts import check_audit
from webapp.actions.label_uploads import discard_labels
from webapp.actions.notifications import wake_pages
from webapp.actions.rewards import stored_form
from webapp.actions.stock import locked_queue, unstock
from webapp.actions.uploads import discard_upload
from webapp.importers.intake import Report
from webapp.models import (
    Addition,
    Chat,
    Errand,
    Evaluation,
    Group,
    Item,
    Label,
    LabelUpload,
    Repair,
    RewardVersion,
    RubricVersion,
    Run,
    SavedCase,
    StepTally,
    Upload,
)
from webapp.purging.wanted import Wanted
from webapp.queries.purged_copies import Copies, chunks, copied_cases, copied_chats, in_batches

_SHORTEST_COLUMN = 120  # Shorter ones hold states, digests and keys.


def delete_rollouts_and_labels(found: Copies, report: Report) -> None:
    report("Deleting labels and rollouts", None)
    for chunk in chunks(found.items):
        for queue_id in set(Item.objects.filter(pk__in=chunk).values_list("queue", flat=True)):
            _delete_items(queue_id, chunk)
    for chunk in chunks(found.groups):
        report("Deleting labels and rollouts", None)
        Group.objects.filter(pk__in=chunk).delete()
    for pk, result in in_batches(Repair.objects.filter(result__isnull=False), "result"):
        named = [case["item"] for side in ("fixed", "broken") for case in result.get(side, ())]
        if gone := set(named) - set(Item.objects.filter(pk__in=named).values_list("pk", flat=True)):
            kept = {side: [case for case in result[side] if case["item"] not in gone] for side in ("fixed", "broken")}
            Repair.objects.filter(pk=pk).update(result=result | kept)


def delete_passing_copies(found: Copies) -> None:
    """What people have tried out or uploaded. An upload may be in any format, so none is searched, and none stays."""
    for model, ids in ((Chat, copied_chats(found)), (SavedCase, copied_cases(found))):
        for chunk in chunks(ids):
            model.objects.filter(pk__in=chunk).delete()
    for pk, *values in in_batches(Errand.objects.all(), "request", "result", "error"):
        if found.wanted.is_mentioned_in(values):
            Errand.objects.filter(pk=pk).delete()
    for upload in Upload.objects.all():
        if not upload.is_busy:
            discard_upload(upload)
    for labels in LabelUpload.objects.all():
        if not labels.is_busy:
            discard_labels(labels)


def redact_quotes(found: Copies, report: Report) -> None:
    """In every column of every table that can hold prose, so a table that is added later is covered too."""
    for model in apps.get_app_config("webapp").get_models():
        if model is not Addition:
            _redact_table(model, found.wanted, report)
    for chunk in chunks(found.additions):  # Last, since their own words were among those looked for.
        Addition.objects.filter(pk__in=chunk).delete()
    _redact_table(Addition, found.wanted, report)


def work_figures_out_again(run_ids: Collection[int]) -> None:
    """Those that were made from what has gone, and can name an example's criteria or columns."""
    for run_id in run_ids:
        StepTally.objects.filter(metrics__run=run_id, metrics__run__pruned_at=None).delete()
        Evaluation.objects.filter(pk=run_id).update(summary=None, overlap=None, summarised_attempt=None)
        check_audit(run_id)
        Run.objects.filter(pk=run_id).update(sequence=F("sequence") + 1)
        wake_pages(run_id)


def compact_database() -> None:
    """A deleted row stays in the database's files until its space is used again."""
    with connection.cursor() as cursor:
        if connection.vendor != "sqlite":
            cursor.execute("VACUUM (ANALYZE)")  # The planner's statistics hold sample values.
            return
        cursor.execute("VACUUM")
        is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise Refusal("The database's log could not be emptied, because something is still reading it.")


@transaction.atomic
def _delete_items(queue_id: int, among: Collection[int]) -> None:
    queue = locked_queue(queue_id)
    ids = list(queue.items.filter(pk__in=among).values_list("pk", flat=True))
    unstock(queue, ids)
    labels = Label.objects.filter(item__in=ids)
    labels.update(supersedes=None)
    labels.delete()
    Item.objects.filter(pk__in=ids).delete()


def _redact_table(model: type[models.Model], wanted: Wanted, report: Report) -> None:
    if not (columns := list(_prose_columns(model))):
        return
    rows: models.QuerySet[Any] = models.QuerySet(model)  # Its own manager may refuse to change a row.
    for pk, *values in in_batches(rows, *columns, go_on=lambda: report("Searching the database for quotes", None)):
        scrubbed = zip(columns, values, map(wanted.scrub, values), strict=True)
        if changes := {column: after for column, before, after in scrubbed if after != before}:
            rows.filter(pk=pk).update(**changes | _what_follows(model, changes))


def _prose_columns(model: type[models.Model]) -> Iterator[str]:
    for column in model._meta.fields:
        is_long = isinstance(column, models.CharField) and (column.max_length or 0) >= _SHORTEST_COLUMN
        if (is_long or isinstance(column, models.TextField | models.JSONField)) and not column.primary_key:
            yield column.name


def _what_follows(model: type[models.Model], changes: dict[str, Any]) -> dict[str, Any]:
    """A version's digest is of its content."""
    if model is RewardVersion:
        definition, digest = stored_form(RewardVersion(**changes).spec)
        return {"definition": definition, "digest": digest}
    if model is RubricVersion:
        return {"digest": RubricVersion.digest_of(Rubric.model_validate(changes["definition"]))}
    return {}
