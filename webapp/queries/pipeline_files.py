"""A pipeline as files that `gradeloop train` and the pipeline form both take."""

import zipfile
from collections.abc import Iterable, Mapping
from typing import IO

from webapp.models import DatasetVersion, RewardVersion, Split
from webapp.queries.datasets import exported_split
from webapp.queries.rewards import exported_reward
from workers.methods.stages.slot import START
from workers.run_file import DatasetInputs
from workers.staging.file import PipelineFile, PipelineInputs
from workers.staging.spec import PipelineSpec

FILE_NAME = "PIPELINE.toml"


def pipeline_file(
    spec: PipelineSpec, datasets: Mapping[str, DatasetVersion], rewards: Mapping[str, RewardVersion], name: str
) -> PipelineFile:
    data = {wire: _dataset_inputs(version) for wire, version in datasets.items()}
    reward_files = {wire: version.file_name for wire, version in rewards.items()}
    main = data.pop(START).model_dump() | {"name": name or None, "reward": reward_files.pop(START, None)}
    return PipelineFile(PipelineInputs(**main, datasets=data, rewards=reward_files), spec)


def write_pipeline_bundle(
    target: IO[bytes], file: PipelineFile, datasets: Iterable[DatasetVersion], rewards: Iterable[RewardVersion]
) -> None:
    """A zip archive of the file and all that it names. A version that is given under two names is written once."""
    splits = {version.file_name(split): (version, split) for version in datasets for split in _splits(version)}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        bundle.writestr(FILE_NAME, file.to_toml())
        for name, reward in {version.file_name: version for version in rewards}.items():
            bundle.writestr(name, exported_reward(reward.spec))
        for name, (version, split) in splits.items():
            with bundle.open(name, "w", force_zip64=True) as entry:
                entry.writelines(exported_split(version, split))


def _splits(version: DatasetVersion) -> list[Split]:
    return [Split.TRAIN, Split.HELD_OUT] if version.held_out_count else [Split.TRAIN]


def _dataset_inputs(version: DatasetVersion) -> DatasetInputs:
    held_out = version.file_name(Split.HELD_OUT) if version.held_out_count else None
    return DatasetInputs(dataset=version.file_name(Split.TRAIN), eval_dataset=held_out)
