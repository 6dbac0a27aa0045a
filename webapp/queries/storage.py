"""Disk use, for a run's Export tab and the Storage page."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.cache import cache
from django.db.models import Sum
from django.utils import timezone

from webapp.artefacts import has_store
from webapp.artefacts.survey import stored_run_use
from webapp.models import DatasetVersion, Errand, ErrandState, Export, Run
from webapp.storage import RunUse, Survey, SurveyRequest, run_use

_RUN_REMEMBERED_SECONDS = 60
_SURVEY_FRESH_FOR = timedelta(minutes=15)
_KEY = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Surveys:
    last: Survey | None
    errand: Errand | None  # The newest, which may be under way or have failed.

    @property
    def is_due(self) -> bool:
        return self.errand is None or (
            not self.errand.is_pending and timezone.now() - self.errand.created_at > _SURVEY_FRESH_FOR
        )


def disk_use_of(run: Run) -> RunUse:
    """Its folder has a file a step, so it is walked again only after a minute, or when its checkpoints change."""
    saved = run.checkpoints.aggregate(size=Sum("size_bytes"))["size"]
    measure = stored_run_use if has_store() else run_use
    use = cache.get_or_set(
        f"disk-{run.key.hex}-{run.state}-{saved}", lambda: measure(run.folder.path), _RUN_REMEMBERED_SECONDS
    )
    assert use is not None
    return use.model_copy(update={"exports": run.exports.aggregate(size=Sum("size_bytes"))["size"] or 0})


def surveys() -> Surveys:
    errands = Errand.objects.filter(kind=SurveyRequest().kind)
    done = errands.filter(state=ErrandState.DONE).last()
    return Surveys(Survey.model_validate(done.result) if done else None, errands.last())


def exported_bytes() -> dict[str, int]:
    """By the name of each run's folder."""
    sizes = Export.objects.order_by().values_list("run__key").annotate(Sum("size_bytes"))
    return {key.hex: size for key, size in sizes}


def largest_runs(survey: Survey) -> list[dict[str, Any]]:
    """A folder may have no run, since a home can outlive its database."""
    keys = [name for name, _ in survey.runs if _KEY.fullmatch(name)]
    runs = {run.key.hex: run for run in Run.objects.filter(key__in=keys)}
    return [{"folder": name, "run": runs.get(name), "use": use} for name, use in survey.runs]


def largest_datasets(survey: Survey) -> list[dict[str, Any]]:
    """Versions with the same content share a folder, and the first of them names it."""
    versions = DatasetVersion.objects.filter(digest__in=[name for name, _ in survey.datasets]).select_related("dataset")
    named = {version.digest: version for version in versions.order_by("-pk")}
    return [{"version": named[name], "size": size} for name, size in survey.datasets if name in named]
