"""Trains briefly on a catalogue entry's example, by writing the files that `gradeloop train` takes."""

import argparse
import io
import json
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from jobs.cli import train
from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from workers.catalogue import Entry, entry
from workers.run_file import RunFile, RunInputs
from workers.spec import STARTER_MODEL
from workers.staging.file import PipelineFile, PipelineInputs


def run(arguments: argparse.Namespace) -> int:
    method = entry(arguments.id)
    compared = {
        setting: _result_of(entry(other), arguments, {})["checkpoint"] for setting, other in method.compares.items()
    }
    if method.trains:
        return _train(method, arguments, compared)
    result = _result_of(method, arguments, compared)
    print(json.dumps(result | _findings(result["run"])), flush=True)
    return 0


def _result_of(method: Entry, arguments: argparse.Namespace, compared: dict[str, str]) -> dict[str, Any]:
    """The last line that it would print. One that does not succeed prints that line, and raises a Refusal."""
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            _train(method, arguments, compared)
    except Refusal:
        print(printed.getvalue(), end="", flush=True)
        raise
    return dict(json.loads(printed.getvalue().splitlines()[-1]))


def _findings(run_id: int) -> dict[str, Any]:
    from webapp.models import Run  # Django is set up only once training has begun.
    from webapp.queries.findings import findings_of

    found = findings_of(Run.objects.get(pk=run_id))
    return {"findings": found.result()} if found else {}


def _train(method: Entry, arguments: argparse.Namespace, compared: dict[str, str]) -> int:
    reward = method.reward
    if reward and arguments.judge_model:
        reward = reward.with_local_models(lambda _: _name_or_folder(arguments.judge_model))
    with tempfile.TemporaryDirectory() as folder:
        if reward:
            Path(folder, f"{method.id}.toml").write_text(reward.to_toml(), "utf-8")
        run_file = Path(folder, "RUN.toml")
        run_file.write_text(_example_file(method, arguments.model, compared, arguments.judge_model).to_toml(), "utf-8")
        return train.run(argparse.Namespace(run_file=run_file, scripted_oracle=bool(method.template and reward)))


def _example_file(
    method: Entry, model: str | None, compared: dict[str, str], judge_model: str | None = None
) -> RunFile | PipelineFile:
    """Another model takes the starter's place wherever that is named, as a teacher too."""

    def chosen(name: str) -> str:
        return _name_or_folder(model) if model and name == STARTER_MODEL else name

    def judged(judge: Judge) -> Judge:
        return (
            judge.model_copy(update={"model": _name_or_folder(judge_model)})
            if judge_model and judge.is_local
            else judge
        )

    inputs = PipelineInputs(
        name=f"Example: {method.title}",
        dataset=str(method.dataset_path),
        eval_dataset=method.eval_dataset_path and str(method.eval_dataset_path),
        reward=method.reward and f"{method.id}.toml",
    )
    if method.template:
        return PipelineFile(inputs, method.example_pipeline().with_models(chosen).with_judges(judged))
    spec = method.example_run().with_models(chosen).with_judges(judged)
    spec = spec.model_copy(update={"objective": spec.objective.model_copy(update=compared)})
    return RunFile(RunInputs.model_validate(inputs.model_dump()), spec)


def _name_or_folder(model: str) -> str:
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model
