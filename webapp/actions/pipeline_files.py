"""Brings in the datasets and rewards that a pipeline's file names."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rewards.settings_files import read_toml
from webapp.actions.rewards import save_reward
from webapp.actions.run_files import import_dataset_beside, model_beside, read_reward_beside
from webapp.models import DatasetVersion, RewardVersion
from workers.methods.stages.slot import START
from workers.staging.file import PipelineFile


@dataclass(frozen=True)
class ImportedPipeline:
    """Its datasets and rewards are by the names that stages are wired to."""

    file: PipelineFile
    datasets: dict[str, DatasetVersion]
    rewards: dict[str, RewardVersion]


def import_pipeline_from_disk(path: Path) -> ImportedPipeline:
    """For the operator's command line, which may name any path."""
    file = PipelineFile.from_toml(read_toml(path), path.name)
    inputs = file.inputs
    reward_files = ({START: inputs.reward} if inputs.reward else {}) | inputs.rewards
    rewards = {name: read_reward_beside(path, each) for name, each in reward_files.items()}
    return ImportedPipeline(
        PipelineFile(inputs, file.spec.with_models(partial(model_beside, path))),
        {name: import_dataset_beside(path, each) for name, each in {START: inputs, **inputs.datasets}.items()},
        {name: save_reward(spec, Path(reward_files[name]).stem, reuse=True) for name, spec in rewards.items()},
    )
