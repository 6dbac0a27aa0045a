"""Whether this home holds the files that the database speaks of. A host with the wrong folder mounted does not."""

from collections.abc import Iterator

from jobs.doctor.findings import Finding
from webapp import artefacts
from webapp.models import Checkpoint, DatasetVersion, RunState, Split
from webapp.text import counted

_NAMED = 3


def check_artefacts() -> Iterator[Finding]:
    versions = list(DatasetVersion.objects.select_related("dataset").order_by("pk"))
    # The engine prunes a running run's checkpoints before the database hears of it.
    at_rest = Checkpoint.objects.exclude(run__state__in=[RunState.RUNNING, RunState.STOPPING])
    checkpoints = list(at_rest.select_related("run").order_by("run_id", "step"))
    lost = [f"version {each.number} of “{each.dataset.name}”" for each in versions if not _has_files(each)]
    lost += [
        f"the checkpoint at step {each.step} of run {each.run_id}"
        for each in checkpoints
        if not artefacts.exists(each.run.folder.checkpoint_path(each.step))
    ]
    place = "store" if artefacts.has_store() else "home"
    if lost:
        named = ", ".join(lost[:_NAMED]) + (f", and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else "")
        advice = "Run `gradeloop store` where the home has them" if place == "store" else "Check GRADELOOP_HOME"
        yield Finding("fault", f"The {place} lacks {named}. {advice}, or restore a backup.")
    else:
        found = f"{counted(len(versions), 'dataset version')} and {counted(len(checkpoints), 'checkpoint')}"
        yield Finding("ok", f"{found} are in the {place}.")


def _has_files(version: DatasetVersion) -> bool:
    return all(artefacts.exists(version.folder / f"{split}.jsonl") for split in Split if version.count_in(split))
