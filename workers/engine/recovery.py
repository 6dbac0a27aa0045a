"""Before an attempt goes on from a checkpoint, and after one has failed."""

import shutil

from workers.events import BestChanged, Event, Finished, Notice
from workers.folder import RunFolder
from workers.full_disk import disk_is_full, has_no_room
from workers.journal import Journal


def pass_over_damaged_checkpoints(folder: RunFolder, events: Journal[Event]) -> None:
    for step in reversed(folder.checkpoint_steps()):
        if (damage := folder.damage_in(step)) is None:
            return
        kept_in = folder.move_damaged(step).relative_to(folder.path)
        text = (
            f"The checkpoint at step {step:,} is damaged: {damage}. Its steps are done again. It is now in {kept_in}."
        )
        events.append(Notice(text=text))
        events.append(BestChanged(kept_steps=folder.checkpoint_steps(), best_steps=folder.best_steps()))


def clear_up_after(failed: Finished, folder: RunFolder, attempt: int) -> Finished:
    """Half a checkpoint is of no use, and on a full disk it may hold the room that is needed to report the failure."""
    if has_no_room(folder.path):
        failure = disk_is_full()
        failed = Finished(outcome="failed", reason=failure.reason, advice=failure.advice)
    shutil.rmtree(folder.scratch_path(attempt), ignore_errors=True)
    return failed
