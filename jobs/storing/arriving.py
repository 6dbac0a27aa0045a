"""Makes this home's copy of a run's folder what the store has, before an attempt goes on from it."""

import shutil
from pathlib import Path

from rewards.refusals import Refusal
from webapp.actions.attempts import holding
from webapp.actions.checkpoints import hold_named_checkpoints
from webapp.artefacts import fetch, withdraw
from webapp.artefacts.cache import changing_the_cache, drop_unstored
from webapp.artefacts.named_models import is_outline, reward_here, spec_here
from webapp.artefacts.removal import heed_removals
from webapp.models import Attempt, Run, Split
from workers.folder import RunFolder

_NOT_STORED = "is not in the artefact store. Run `gradeloop store` where the home has it, then resume."
# The engine only adds to these.
_NEVER_READ = ("trace", "vectors", "findings", "damaged")


def fetch_for(attempt: Attempt) -> None:
    run = attempt.run
    folder = RunFolder(run.folder.path)
    _require_stored(run)
    heed_removals()
    # Under the lease, so that a worker which has been frozen since its claim withdraws nothing of its successor's.
    with holding(attempt):
        withdraw(folder.path)
    with changing_the_cache():
        # An earlier attempt on this host may have got further than the store heard of.
        drop_unstored(folder.path, lambda path: path.suffix == ".lock" or path.is_relative_to(folder.path / "attempts"))
    fetch(folder.path, lambda file: _is_needed(file.relative_to(folder.path)), overwrite=True)
    _fetch_last_checkpoint(folder)
    hold_named_checkpoints(run)  # Their own engines may be pruning in this same home.
    spec_here(run.spec)
    switched_to = (switch.reward_version for switch in run.switches.filter(refusal=""))
    for version in filter(None, (run.reward_version, *switched_to)):
        reward_here(version.spec)


def _require_stored(run: Run) -> None:
    """It may have begun before there was a store, and must not start again from nothing."""
    if not run.dataset_version.path(Split.TRAIN).is_file():
        raise Refusal(f"{run.dataset_version} {_NOT_STORED}")
    if unstored := run.checkpoints.exclude(step__in=run.folder.checkpoint_steps()).last():
        raise Refusal(f"The checkpoint at step {unstored.step:,} {_NOT_STORED}")


def _is_needed(file: Path) -> bool:
    """Older checkpoints come without their weights, which is enough for the engine to rank and prune them."""
    if file.parts[0] == "checkpoints":
        return is_outline(file)
    return file.parts[0] not in _NEVER_READ and file.suffix != ".log"


def _fetch_last_checkpoint(folder: RunFolder) -> None:
    """And the one before it, if the engine is going to pass over it."""
    for step in reversed(folder.checkpoint_steps()):
        fetch(folder.checkpoint_path(step), overwrite=True)
        if not folder.damage_in(step):
            return
        shutil.rmtree(folder.checkpoint_path(step))  # The damage may be only to this home's copy.
        fetch(folder.checkpoint_path(step), overwrite=True)
        if not folder.damage_in(step):
            return
