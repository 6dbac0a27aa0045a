"""With an artefact store, a checkpoint counts once it is there, and the database decides which ones stay."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import F

from webapp import artefacts
from webapp.actions.attempts import holding
from webapp.actions.notifications import wake_pages
from webapp.artefacts.publishing import Parcel
from webapp.models import Attempt, Run
from webapp.queries.dependants import dependants_of


@dataclass(frozen=True)
class EngineChoice:
    """The steps of the checkpoints in the engine's own folder."""

    kept: list[int]
    best: list[int]


def record_delivery(attempt: Attempt, parcel: Parcel, saved: Collection[int], choice: EngineChoice | None) -> None:
    """`saved` are the steps of the checkpoints in the parcel. Raises LeaseLost if the attempt has been superseded."""
    with holding(attempt) as run:
        parcel.commit()
        if choice is None:
            return
        for step in saved:
            size = run.folder.checkpoint_size(step)
            if run.checkpoints.update_or_create(step=step, defaults={"size_bytes": size})[1]:
                Run.objects.filter(pk=run.pk).update(interruptions=0)
        run.checkpoints.exclude(step__in=choice.best).update(best=False)
        run.checkpoints.filter(step__in=choice.best).update(best=True)
        _prune(run, choice.kept)
        _show(run)


def report_activity(attempt: Attempt, activity: str) -> None:
    with holding(attempt) as run:
        if run.activity != activity:
            _show(run, activity=activity)


def replace_notice(attempt: Attempt, opening: str, notice: str = "") -> None:
    """Takes down any notice that begins with `opening`."""
    with holding(attempt) as run:
        notices = [each for each in run.notices if not each.startswith(opening)] + [notice] * bool(notice)
        if notices != run.notices:
            _show(run, notices=notices)


def _prune(run: Run, kept: list[int]) -> None:
    """The engine cannot see pins and holds that were made on other hosts. Each is made under this lock on the run."""
    spared = {*kept, *dependants_of(run, max(kept, default=0))}
    spared.update(run.exports.filter(finished_at=None).values_list("step", flat=True))
    for checkpoint in run.checkpoints.filter(pinned=False).exclude(step__in=spared):
        artefacts.remove(run.folder.checkpoint_path(checkpoint.step))
        checkpoint.delete()


def _show(run: Run, **changes: object) -> None:
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1, **changes)
    wake_pages(run.pk)
