"""Trains briefly on a catalogue entry's example, by writing the files that `gradeloop train` takes."""

import argparse
import tempfile
from pathlib import Path

from jobs.cli import train
from workers.catalogue import Entry, entry
from workers.run_file import RunFile, RunInputs
from workers.spec import STARTER_MODEL
from workers.staging.file import PipelineFile, PipelineInputs


def run(arguments: argparse.Namespace) -> int:
    method, reward = entry(arguments.id), entry(arguments.id).reward
    if reward and arguments.judge_model:
        reward = reward.with_local_models(lambda _: _name_or_folder(arguments.judge_model))
    with tempfile.TemporaryDirectory() as folder:
        if reward:
            Path(folder, f"{method.id}.toml").write_text(reward.to_toml(), "utf-8")
        run_file = Path(folder, "RUN.toml")
        run_file.write_text(_example_file(method, arguments.model).to_toml(), "utf-8")
        return train.run(argparse.Namespace(run_file=run_file, scripted_oracle=bool(method.template and reward)))


def _example_file(method: Entry, model: str | None) -> RunFile | PipelineFile:
    """Another model takes the starter's place wherever that is named, as a teacher too."""

    def chosen(name: str) -> str:
        return _name_or_folder(model) if model and name == STARTER_MODEL else name

    inputs = PipelineInputs(
        name=f"Example: {method.title}",
        dataset=str(method.dataset_path),
        eval_dataset=method.eval_dataset_path and str(method.eval_dataset_path),
        reward=method.reward and f"{method.id}.toml",
    )
    if method.template:
        return PipelineFile(inputs, method.example_pipeline().with_models(chosen))
    return RunFile(RunInputs.model_validate(inputs.model_dump()), method.example_run().with_models(chosen))


def _name_or_folder(model: str) -> str:
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model
