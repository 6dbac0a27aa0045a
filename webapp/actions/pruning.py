"""Deletes an old run's bulk: its traces, and the rollouts of steps that nobody was asked about."""

import json
from collections.abc import Iterator
from pathlib import Path

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from webapp import artefacts
from webapp.actions.alerts import check_audit
from webapp.actions.changes import record_change
from webapp.actions.notifications import wake_pages
from webapp.erasing import erase, lines_of, rewrite
from webapp.models import Item, Run, Split
from webapp.queries.purged_copies import chunks
from webapp.queries.retention import compared_steps


def prune_run(run: Run) -> None:
    """One that is resumed meanwhile is left for the next time that it has been at rest for long enough."""
    check_audit(run.pk)  # So that the tally of every step is stored while its rollouts can be read.
    compared = compared_steps(run)
    stored = run.groups.values_list("pk", "split", "step")
    for chunk in chunks([row for row in stored if row[1] == Split.TRAIN or row[2] not in compared]):
        with transaction.atomic():
            if not _is_still_at_rest(run):
                return
            # Whole steps, as the audit's figures and later draws take a step's groups for a random sample.
            asked_about = set(Item.objects.filter(group__run=run).values_list("group__split", "group__step"))
            run.groups.filter(pk__in=[pk for pk, *step in chunk if tuple(step) not in asked_about]).delete()
    if not _is_still_at_rest(run):
        return
    # A later attempt writes later steps' traces, and a journal of its own.
    folder, steps = run.folder, range(run.step + 1)
    traces = [*map(folder.trace_path, steps), *map(folder.role_trace_path, steps)]
    traces += [folder.trace_path(step, held_out=True) for step in steps if step not in compared]
    if artefacts.has_store() and artefacts.exists(traces[0].parent):
        artefacts.remove(*traces, among=traces[0].parent)
    for trace in traces:
        erase(trace)
    for attempt in run.attempts.filter(number__lte=run.attempt_number):
        path = folder.events(attempt.number).path
        if artefacts.has_store():  # It is on whichever host made the attempt, and no later one needs it.
            artefacts.remove(path)
        elif path.is_file():
            rewrite(path, _without_groups(path, attempt.events_read))
    if Run.objects.filter(pk=run.pk, pruned_at=run.pruned_at).update(
        pruned_at=timezone.now(), sequence=F("sequence") + 1
    ):
        record_change(None, "Pruned an old run's rollouts and traces", run.name, link=run.get_absolute_url())
        wake_pages(run.pk)


@transaction.atomic
def _is_still_at_rest(run: Run) -> bool:
    current = Run.objects.select_for_update().get(pk=run.pk)
    return current.has_ended and current.attempt_number == run.attempt_number


def _without_groups(journal: Path, events_read: int) -> Iterator[bytes]:
    """Events that the database has yet to take stay whole."""
    for number, line in enumerate(lines_of(journal), start=1):
        event = json.loads(line) if number <= events_read else {}
        yield json.dumps(event | {"groups": []}).encode() + b"\n" if event.get("groups") else line
