"""A run as files that `gradeloop train` and the launch form both take."""

import zipfile
from typing import IO

from webapp.models import DatasetVersion, RewardVersion, Split
from webapp.queries.datasets import exported_split
from webapp.queries.endpoints import exported_spec
from webapp.queries.rewards import exported_reward
from workers.run_file import RunFile, RunInputs
from workers.spec import RunSpec


def run_file(spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None, name: str) -> RunFile:
    inputs = RunInputs(
        name=name or None,
        dataset=dataset.file_name(Split.TRAIN),
        eval_dataset=dataset.file_name(Split.HELD_OUT) if dataset.held_out_count else None,
        reward=reward.file_name if reward else None,
    )
    return RunFile(inputs, exported_spec(spec))


def write_bundle(target: IO[bytes], file: RunFile, dataset: DatasetVersion, reward: RewardVersion | None) -> None:
    """A zip archive of the run file and all that it names."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        bundle.writestr("RUN.toml", file.to_toml())
        if reward:
            bundle.writestr(reward.file_name, exported_reward(reward.spec))
        for split, name in ((Split.TRAIN, file.inputs.dataset), (Split.HELD_OUT, file.inputs.eval_dataset)):
            if name:
                with bundle.open(name, "w", force_zip64=True) as entry:
                    entry.writelines(exported_split(dataset, split))
