"""A run keeps the checkpoints that it stands on from being pruned by the runs that saved them."""

from collections.abc import Callable
from typing import Protocol

from workers.folder import RunFolder, checkpoint_at
from workers.spec import RunSpec


class _NamesModels(Protocol):
    def with_models(self, locate: Callable[[str], str]) -> object: ...


def models_of(spec: _NamesModels) -> list[str]:
    named: list[str] = []

    def note(model: str) -> str:
        named.append(model)
        return model

    spec.with_models(note)
    return named


def hold_models(spec: RunSpec, holder: RunFolder) -> list[str]:
    """Returns those that are checkpoints and have gone."""
    gone = []
    for model in models_of(spec):
        if found := checkpoint_at(model):
            source, step = found
            try:
                if not source.spare(step, source.holds_path(step) / holder.path.name):
                    gone.append(model)
            except OSError:  # Someone else's folder, which can be read but not written to.
                continue
    return gone


def release_models(spec: RunSpec, holder: RunFolder) -> None:
    for source, step in filter(None, map(checkpoint_at, models_of(spec))):
        if (hold := source.holds_path(step) / holder.path.name).exists():
            hold.unlink(missing_ok=True)
