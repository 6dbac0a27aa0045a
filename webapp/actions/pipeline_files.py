"""Brings in the datasets and rewards that a pipeline's file names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.core.files.uploadedfile import UploadedFile

from rewards.refusals import Refusal
from rewards.settings_files import parse_toml, read_toml
from webapp.actions.rewards import save_reward
from webapp.actions.run_files import (
    import_dataset_beside,
    model_beside,
    named_or_addressed,
    read_reward_beside,
    unpacked,
)
from webapp.models import DatasetVersion, RewardVersion, User
from workers.methods.stages.slot import START
from workers.staging.file import PipelineFile, is_pipeline


@dataclass(frozen=True)
class ImportedPipeline:
    """Its datasets and rewards are by the names that stages are wired to."""

    file: PipelineFile
    datasets: dict[str, DatasetVersion]
    rewards: dict[str, RewardVersion]


@dataclass(frozen=True)
class UploadedPipeline:
    """A version is None where its file is not to hand, and a warning says so."""

    file: PipelineFile
    datasets: dict[str, DatasetVersion | None]
    rewards: dict[str, RewardVersion | None]
    warnings: list[str]


def import_pipeline_from_disk(path: Path) -> ImportedPipeline:
    """For the operator's command line, which may name any path."""
    file = PipelineFile.from_toml(read_toml(path), path.name)
    inputs = file.inputs
    reward_files = ({START: inputs.reward} if inputs.reward else {}) | inputs.rewards
    rewards = {name: read_reward_beside(path, each) for name, each in reward_files.items()}
    return ImportedPipeline(
        PipelineFile(inputs, file.spec.with_models(partial(model_beside, path)).with_judges(named_or_addressed)),
        {name: import_dataset_beside(path, each) for name, each in {START: inputs, **inputs.datasets}.items()},
        {name: save_reward(spec, Path(reward_files[name]).stem, reuse=True) for name, spec in rewards.items()},
    )


def import_uploaded_pipeline(uploads: Sequence[UploadedFile], user: User) -> UploadedPipeline:
    """For a page, whose form goes on to check the models that the file names."""
    with unpacked(uploads, user, "PIPELINE.toml") as files:
        if not is_pipeline(parse_toml(files.content, files.name)):
            raise Refusal(f"{files.name} has no stages and names no template. If it is a run's, import it under Runs.")
        file = PipelineFile.from_toml(files.content, files.name)
        inputs = file.inputs
        data = {START: inputs, **inputs.datasets}
        reward_files = ({START: inputs.reward} if inputs.reward else {}) | inputs.rewards
        data_files = [name for each in data.values() for name in (each.dataset, each.eval_dataset) if name]
        files.check_apart([*data_files, *reward_files.values()])
        rewards = {name: files.reward(each) for name, each in reward_files.items()}
        datasets = {name: files.dataset(each) for name, each in data.items()}

    lacking = [(data[name].dataset, "dataset") for name in data if datasets[name] is None]
    lacking += [(reward_files[name], "reward") for name in rewards if rewards[name] is None]
    warnings = [f"{name} did not come with the file. Choose a {noun}." for name, noun in lacking]
    known = set(User.objects.filter(is_active=True).values_list("username", flat=True))
    if strangers := [name for name in file.spec.experts if name not in known]:
        warnings.append(f"These experts have no account here, and were left out: {', '.join(strangers)}.")
    return UploadedPipeline(file, datasets, rewards, warnings)
