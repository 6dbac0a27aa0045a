"""Settings name a model by its path in the home where they were written, which may be another host's."""

import os
import re
from pathlib import Path

CACHE_LOCK = "cache.lock"  # Every home that has fetched from a store has one.
_TRAINED = re.compile(r"/(runs/[0-9a-f]{32}/(?:model|checkpoints/step-[0-9]+))/?$")


def counterparts(model: str, home: Path, *, even_if_present: bool = False) -> list[Path]:
    """Where `home` would have it. Any folder may be called `models`, so such a path that exists is left as it is."""
    path = Path(model)
    if not path.is_absolute() or ".." in path.parts:
        return []
    if trained := _TRAINED.search(model):
        return [home / trained[1]]
    if path.is_relative_to(home / "models"):
        return [path]
    places = [at for at, part in enumerate(path.parts[:-1]) if part == "models"]
    if not even_if_present and _exists(path):  # Unless it is in another cache on this machine, which may lack weights.
        places = [at for at in places if _exists(Path(*path.parts[:at], CACHE_LOCK))]
    return [home.joinpath(*path.parts[at:]) for at in places]


def beside(folder: Path, model: str) -> str:
    """The model that a run's checkpoint names, in the checkpoint's own home if that has it."""
    if not (trained := _TRAINED.search(str(folder))):
        return model
    home = Path(str(folder)[: trained.start() + 1])
    return next((str(path) for path in counterparts(model, home) if path.is_dir()), model)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - This does not raise for another account's home.
