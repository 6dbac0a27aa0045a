"""Runs of the real engine in a benchmark's own process, which spares each its start."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rewards.spec import RewardSpec
from rewards.types import Example
from workers.examples import encode_example
from workers.folder import Job, RunFolder
from workers.spec import STARTER_MODEL, RunSpec


def prepared(
    path: Path, settings: dict[str, Any], reward: RewardSpec, training: Sequence[Example], held_out: Sequence[Example]
) -> RunFolder:
    """One that is already there is left as it is."""
    folder = RunFolder(path)
    if not folder.train_path.exists():
        path.mkdir(parents=True, exist_ok=True)
        for name, split in (("given", training), ("given-held-out", held_out)):
            (path / name).write_bytes(b"".join(map(encode_example, split)))
        job = Job(spec=RunSpec.model_validate({"model": STARTER_MODEL} | settings), reward=reward)
        folder.prepare(job, path / "given", path / "given-held-out")
    return folder
