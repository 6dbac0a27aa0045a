"""Runs with real weights, and their exports."""

import io
import tarfile

import pytest

from jobs import exports
from rewards.refusals import Refusal
from tests.support import records
from tests.support.errands import run_errands
from tests.support.objectives import ROWS
from tests.support.pages import downloaded
from tests.support.steering import supervised
from webapp.actions.exports import start_export
from webapp.actions.runs import launch_run
from webapp.models import Run, RunState
from webapp.views.export_downloads import export_download
from workers.engine.export import write
from workers.events import CheckpointSaved
from workers.failure import RunFailure
from workers.folder import CheckpointState
from workers.spec import RunSpec


def trained_run(model, name="Trained", reward=None, **settings):
    """By the real engine. The test needs `transactional_db`."""
    usual = {"recipe": "sft", "steps": 2, "learning_rate": 0.01, "lora_rank": 4, "max_new_tokens": 4}
    spec = RunSpec.model_validate({"model": str(model), **usual, "objective": {"epochs": 0}, **settings})
    run = launch_run(spec, records.make_dataset(ROWS), reward, name, wake=False)
    supervised(run)
    assert run.state == RunState.SUCCEEDED, run.reason
    return run


def save_checkpoints(attempt, *steps):
    """With no weights in them, as the attempt's engine would have saved and reported them."""
    run, folder = attempt.run, attempt.run.folder
    for step in steps:
        written = folder.path / "written"
        written.mkdir(parents=True)
        (written / "weights").write_bytes(bytes(1000))
        (written / "config.json").write_text("{}")
        folder.publish_checkpoint(written, CheckpointState(step=step), run.spec.checkpoints_kept)
        saved = CheckpointSaved(step=step, size_bytes=1000, kept_steps=folder.checkpoint_steps())
        records.report(attempt, records.step_done(step), saved)
    return Run.objects.get(pk=run.pk)


def work_in_this_process():
    """Does the queued exports without starting a process, which would take seconds to import torch."""

    def carry_out(_module, order, _folder, progress, _log):
        try:
            return write(order, progress.report).model_dump_json()
        except RunFailure as failure:
            raise Refusal(str(failure).strip()) from None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exports, "_carry_out", carry_out)
        run_errands()


def exported(run, form, step=None, work=work_in_this_process):
    export = start_export(run, step, form, None)
    work()
    export.refresh_from_db()
    assert export.is_ready, export.error
    return export


def unpacked(export, folder):
    with tarfile.open(fileobj=io.BytesIO(downloaded(export_download(export)))) as archive:
        archive.extractall(folder, filter="data")
    return folder / export.name
