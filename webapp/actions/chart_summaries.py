"""Keeps the summaries that long runs' charts are drawn from. A migration calls this with its own models."""

from django.db import transaction

from webapp.models import Run
from webapp.queries.stretches import stretches
from webapp.statistics.spreads import STORED_WIDTHS

_STRETCHES_AT_ONCE = 200


def summarise_run(run: Run) -> None:
    """Builds them all afresh from its stored steps and held-out scores."""
    with transaction.atomic():
        current = type(run).objects.select_for_update().only("step").get(pk=run.pk)
        current.step = current.metrics.order_by("-step").values_list("step", flat=True).first() or 0
        current.chart_summaries.all().delete()
        summarise_since(current, 1)


def summarise_since(run: Run, step: int) -> None:
    """Stores the stretches that end from `step` on, but before the run's latest step. Mostly there are none."""
    model = run.chart_summaries.model
    for width in STORED_WIDTHS:  # Narrowest first, since each is made of narrower ones.
        first, end = max(step - 1, 0) // width * width, (run.step - 1) // width * width
        for after in range(first, end, width * _STRETCHES_AT_ONCE):
            until = min(after + width * _STRETCHES_AT_ONCE, end)
            rows = [
                model(run_id=run.pk, width=width, last_step=after + width * place, spreads=spreads)
                for place, spreads in enumerate(stretches(run, after, until, width, widest=width - 1), start=1)
            ]
            model.objects.bulk_create(
                rows, update_conflicts=True, unique_fields=["run", "width", "last_step"], update_fields=["spreads"]
            )


def forget_since(run: Run, step: int) -> None:
    """Drops the stretches that `step` or a later one is in."""
    run.chart_summaries.filter(width__in=STORED_WIDTHS, last_step__gte=step).delete()


def copy_summaries(parent: Run, fork: Run) -> None:
    model = parent.chart_summaries.model
    rows = parent.chart_summaries.filter(last_step__lt=fork.step).values("width", "last_step", "spreads")
    model.objects.bulk_create((model(run=fork, **row) for row in rows), batch_size=500)
