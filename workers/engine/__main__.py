"""Runs one attempt at the run in a folder, going on from its last checkpoint."""

import argparse
import logging
import os
import pkgutil
import sys
from pathlib import Path

from rewards.log_lines import IndentedLines
from rewards.redaction import redact_output
from workers.engine.failures import describe_failure
from workers.engine.recovery import clear_up_after, pass_over_damaged_checkpoints
from workers.events import Activity, Event, Finished
from workers.folder import RunFolder
from workers.journal import Journal
from workers.starting import loading_modules

logger = logging.getLogger("workers.engine")


def run_attempt(folder: RunFolder, attempt: int) -> Finished:
    folder.attempt_path(attempt).mkdir(parents=True, exist_ok=True)
    events = folder.events(attempt)
    try:
        events.append(Activity(text="Starting the engine"))
        finished = _run_course(folder, attempt, events)
    except Exception as error:
        logger.exception("The run failed")
        failure = describe_failure(error)
        finished = Finished(outcome="failed", reason=failure.reason, advice=failure.advice)
        finished = clear_up_after(finished, folder, attempt)
    events.append(finished)
    logger.info("Run %s. %s %s", finished.outcome, finished.reason, finished.advice)
    return finished


def _run_course(folder: RunFolder, attempt: int, events: Journal[Event]) -> Finished:
    if folder.last_attempt() <= attempt:  # One that has been replaced must touch nothing.
        pass_over_damaged_checkpoints(folder, events)
    # Imported here, so that a missing or broken training stack is reported like any other failure.
    name = folder.job().spec.objective.attempt_class
    with loading_modules():
        course = pkgutil.resolve_name(name)
    return Finished(outcome=course(folder, attempt, events).run())


def _run_rank(folder: RunFolder, attempt: int, rank: int) -> int:
    """Returns only if the attempt has succeeded or stopped."""
    with loading_modules():
        from workers.engine.gang import Leader, follow

    if rank:
        follow()
    else:
        folder.attempt_path(attempt).mkdir(parents=True, exist_ok=True)
        events = folder.events(attempt)
        Leader(folder, events).lead(lambda: _run_course(folder, attempt, events))
    return 0


def _rank() -> int | None:
    """None unless torchrun has started several."""
    is_one_of_several = "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1
    return int(os.environ["RANK"]) if is_one_of_several else None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -P -m workers.engine", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--attempt", type=int, help="its number (default: the next)")
    arguments = parser.parse_args()
    if (rank := _rank()) is not None and not arguments.attempt:
        parser.error("under torchrun, give --attempt, so that every rank takes the same one")
    redact_output()
    speaker = f"[rank {rank}] " if rank else ""
    lines = logging.StreamHandler()
    lines.setFormatter(IndentedLines(f"%(asctime)s %(levelname)s {speaker}%(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[lines])
    logging.getLogger("workers").setLevel(logging.INFO)
    # TRL imports any tracker that is installed, which takes seconds. Only the mirror's process uses one.
    sys.modules.update(dict.fromkeys(["wandb", "mlflow"]))  # type: ignore[arg-type]
    folder = RunFolder(arguments.folder.resolve())
    if rank is not None:
        return _run_rank(folder, arguments.attempt, rank)
    return int(run_attempt(folder, arguments.attempt or folder.last_attempt() + 1).outcome == "failed")


if __name__ == "__main__":
    sys.exit(main())
