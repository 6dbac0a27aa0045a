"""Which model two checkpoints were both trained from."""

from pathlib import Path
from typing import NamedTuple

from rewards.refusals import Refusal
from workers.failure import RunFailure
from workers.folder import checkpoint_state_in
from workers.homes import beside
from workers.lineage import lineage


class Ancestor(NamedTuple):
    model: str
    revision: str | None  # Of the hub's copy, as it was trained on.

    def is_same(self, other: "Ancestor") -> bool:
        revisions = {self.revision, other.revision} - {None}
        return Path(self.model) == Path(other.model) and len(revisions) < 2

    def __str__(self) -> str:
        return f"“{self.model}”" + (f" at revision {self.revision[:8]}" if self.revision else "")


def ancestors(model: str) -> list[Ancestor]:
    """Nearest first. Unlike a lineage, this goes on through checkpoints of whole weights."""
    found: list[Ancestor] = []
    while Path(model).is_absolute():
        made_of = lineage(model)
        if made_of.adapters:
            earlier = [*map(str, reversed(made_of.adapters[:-1])), made_of.base]
            found += [Ancestor(name, made_of.revision) for name in earlier]
        elif (state := checkpoint_state_in(Path(model))) and state.started_from:
            found.append(Ancestor(beside(Path(model), state.started_from), state.model_revision))
        else:
            break
        model = found[-1].model
        if any(ancestor.model == model for ancestor in found[:-1]):
            break
    return found


def common_bases(first: str, second: str) -> list[Ancestor]:
    """Nearest first. Raises a Refusal if there are none."""
    ours, theirs = _known_ancestors(first, "first"), _known_ancestors(second, "second")
    if shared := [ancestor for ancestor in ours if any(map(ancestor.is_same, theirs))]:
        return shared
    raise Refusal(
        f"The two were trained from different models, {ours[-1]} and {theirs[-1]}, so their updates cannot be "
        "compared. Choose two checkpoints of one base model.",
        field="second",
    )


def _known_ancestors(model: str, field: str) -> list[Ancestor]:
    if Path(model).is_absolute() and not Path(model).is_dir():
        raise Refusal(f"There is no checkpoint in {model}.", field)
    try:
        found = ancestors(model)
    except RunFailure as failure:
        raise Refusal(str(failure), field) from None
    if not found:
        lack = f"“{model}” does not say which model it was trained from, so it has no update to compare."
        raise Refusal(f"{lack} Choose a run's checkpoint, or an adapter's folder.", field)
    return found
