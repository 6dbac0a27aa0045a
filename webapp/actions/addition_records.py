"""Stores the additions that the engine reports."""

from rewards.additions import Content
from webapp.models import Addition, Run
from webapp.text import storable
from workers.events import Added

_REPORTED = ("version", "step", "held", "superseded", "from_step")


def record_additions(run: Run, event: Added) -> None:
    """The caller holds the run's lock, as a decision does. One that is made again keeps its row and its decision."""
    keys = [record.addition.key for record in event.records]
    stored = {row.key: row for row in run.additions.filter(key__in=keys)}
    parents = Addition.objects.filter(run=run.parent_id, key__in=keys).exclude(approved=None) if run.parent_id else ()
    inherited = {row.key: row for row in parents}
    new = []
    for record in event.records:
        addition, decision = record.addition, record.decision
        if (row := stored.get(addition.key)) is None:
            content = storable(addition.model_dump(mode="json", include=set(Content.model_fields)))
            row = Addition(run=run, key=addition.key, example_index=record.example_index, definition=content)
            row.kind, row.approved = addition.kind, decision.approved if decision else None
            if parent := inherited.get(addition.key):
                row.approved, row.decided_by_id, row.decided_at = (
                    parent.approved,
                    parent.decided_by_id,
                    parent.decided_at,
                )
                row.unsent = True
            new.append(row)
        row.version, row.step, row.held, row.superseded = addition.version, addition.step, addition.held, False
        row.from_step = decision.from_step if decision and decision.approved == row.approved else None
    Addition.objects.bulk_create(new)
    Addition.objects.bulk_update(stored.values(), _REPORTED)


def supersede_additions(run: Run, after_step: int) -> None:
    run.additions.filter(step__gt=after_step).update(superseded=True)
