"""The errands that make an export and push one. Each works in a process of its own, which cancelling ends."""

import logging
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from pydantic import BaseModel

from jobs.guarded import GuardedProcess
from jobs.progress import Progress
from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions.checkpoints import settle_holds
from webapp.actions.exports import finish_export, finish_push
from webapp.artefacts.named_models import fetch_model, fetch_outline
from webapp.artefacts.survey import survey_store
from webapp.models import Errand, Export, ExportForm, HubPush
from webapp.queries.exports import base_of, documents_of, files_of, precision_of
from webapp.queries.storage import exported_bytes
from webapp.storage import survey_disk
from workers.events import Activity, Finished
from workers.exporting import ExportContents, ExportOrder, Pushed, PushOrder, events_of, result_of
from workers.launching import engine_environment, export_command

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_LOG_SHOWN = 4000


def _export(errand: Errand, progress: Progress) -> dict[str, Any]:
    export = Export.objects.filter(errand=errand, finished_at=None).first()
    if export is None:
        return {}
    run = export.run
    if not artefacts.exists(run.folder.checkpoint_path(export.step)):
        raise Refusal(f"The checkpoint at step {export.step:,} is no longer on the disk.")
    if artefacts.has_store():
        progress.report("Fetching the checkpoint from the store")
        settle_holds(run)  # Its engine may be pruning in this same home.
        fetch_model(str(run.folder.checkpoint_path(export.step)))
    fetch_base = fetch_model if run.objective.makes == "reward" else fetch_outline
    with _workspace(export, errand) as folder, (folder / "log").open("w+b") as log:
        order = ExportOrder(
            spec=run.spec.model_copy(update={"model": fetch_base(run.spec.model)}),
            checkpoint=run.folder.checkpoint_path(export.step),
            target=folder / "files",
            merged=export.form == ExportForm.MERGED,
            precision=precision_of(run),
            base_name=base_of(run).name,
        )
        try:
            result = _carry_out("workers.engine.export", order, folder, progress, log)
        except Refusal:
            log.seek(0)
            logger.warning("%s failed:\n%s", export, log.read()[-_LOG_SHOWN:].decode(errors="replace"))
            raise
        progress.report("Writing the model card and the evidence report")
        contents = ExportContents.model_validate_json(result)
        for name, content in documents_of(export, has_own_code=contents.has_own_code).items():
            (order.target / name).write_bytes(content)
        finish_export(errand, order.target, contents)
    return {}


def _push(errand: Errand, progress: Progress) -> dict[str, Any]:
    push = HubPush.objects.filter(errand=errand, finished_at=None).first()
    if push is None:
        return {}
    export, files = push.export, {}
    artefacts.fetch(export.path)
    with _workspace(export, errand) as folder:
        for name, content in files_of(export, push.repository).items():
            files[name] = content if isinstance(content, Path) else folder / name
            if isinstance(content, bytes):
                files[name].write_bytes(content)
        order = PushOrder(
            files=files,
            repository=push.repository,
            private=push.private,
            overwrite=push.overwrite,
            message=f"Add {export.name}",
        )
        # Its output is not kept, in case a traceback should quote the token.
        result = _carry_out("workers.hub_push", order, folder, progress, subprocess.DEVNULL)
    finish_push(push, Pushed.model_validate_json(result))
    return {}


def _survey(_errand: Errand, progress: Progress) -> dict[str, Any]:
    if artefacts.has_store():
        return survey_store(settings.ENV.folder("."), exported_bytes()).model_dump(mode="json")
    return survey_disk(settings.ENV.folder("."), exported_bytes(), progress.report).model_dump(mode="json")


@contextmanager
def _workspace(export: Export, errand: Errand) -> Iterator[Path]:
    """A folder for this claim alone, beside the export's. What a worker that died has left is cleared first."""
    stem = f"{export.path.name}.{errand.kind}-"
    for left in export.path.parent.glob(f"{stem}*"):
        shutil.rmtree(left, ignore_errors=True)
    folder = export.path.with_name(f"{stem}{errand.pk.hex}-{errand.claims}")
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _carry_out(module: str, order: BaseModel, folder: Path, progress: Progress, log: IO[bytes] | int) -> bytes:
    """Returns the process's result, as JSON."""
    path = folder / "order.json"
    path.write_text(order.model_dump_json(), "utf-8")
    events, read = events_of(path), 0
    progress.report("Starting")
    process = GuardedProcess(
        export_command(module, path),
        patience=settings.ENV.lease_seconds,
        env=engine_environment(gpu=None),
        cwd=folder,
        stdout=log,
        stderr=subprocess.STDOUT,
    )
    try:
        while True:
            has_ended = process.poll() is not None
            for _, event in events.read(after=read):
                read += 1
                match event:
                    case Activity():
                        progress.report(event.text)
                    case Finished(outcome="succeeded"):
                        return result_of(path).read_bytes()
                    case Finished():
                        raise Refusal(f"{event.reason} {event.advice}".strip())
            progress.check()
            if has_ended:
                raise Refusal("Its process ended unexpectedly. The worker may have run out of memory or disk.")
            process.beat()
            time.sleep(_POLL_SECONDS)
    finally:
        process.kill()


# One merge at a time, since each holds a whole model in memory. A long upload must not hold those up.
HANDLERS = {"export": _export}
LIGHT_HANDLERS = {"push": _push, "survey_disk": _survey}
