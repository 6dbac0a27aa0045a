"""Runs one attempt at the run in a folder, going on from its last checkpoint."""

import argparse
import logging
import pkgutil
import sys
from pathlib import Path

from workers.engine.failures import describe_failure
from workers.events import Activity, Finished
from workers.folder import RunFolder

logger = logging.getLogger("workers.engine")


def run_attempt(folder: RunFolder, attempt: int) -> Finished:
    folder.attempt_path(attempt).mkdir(parents=True, exist_ok=True)
    events = folder.events(attempt)
    try:
        events.append(Activity(text="Starting the engine"))
        # Imported here, so that a missing or broken training stack is reported like any other failure.
        course = pkgutil.resolve_name(folder.job().spec.objective.attempt_class)
        finished = Finished(outcome=course(folder, attempt, events).run())
    except Exception as error:
        logger.exception("The run failed")
        failure = describe_failure(error)
        finished = Finished(outcome="failed", reason=failure.reason, advice=failure.advice)
    events.append(finished)
    logger.info("Run %s. %s %s", finished.outcome, finished.reason, finished.advice)
    return finished


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -P -m workers.engine", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--attempt", type=int, help="its number (default: the next)")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("workers").setLevel(logging.INFO)
    # TRL imports any tracker that is installed, which takes seconds. Only the mirror's process uses one.
    sys.modules.update(dict.fromkeys(["wandb", "mlflow"]))  # type: ignore[arg-type]
    folder = RunFolder(arguments.folder.resolve())
    return int(run_attempt(folder, arguments.attempt or folder.last_attempt() + 1).outcome == "failed")


if __name__ == "__main__":
    sys.exit(main())
