"""Faults under `gradeloop train`, which has no worker or reconciler to fall back on."""

import json
import random

import pytest

from benchmarks.faults import mishaps, promises
from benchmarks.faults.live_run import LiveRun

pytestmark = pytest.mark.slow


def test_it_goes_on_by_itself_and_stops_with_a_checkpoint(installation):
    command = installation.start("train", installation.write_run_file())
    faults = [mishaps.kill_the_engine, mishaps.freeze_the_worker]
    with LiveRun(installation, int(command.printed(r"Run (\d+):"))) as run:
        for fault in [*faults, *([mishaps.lose_postgres_for_a_lease] if installation.postgres else [])]:
            run.goes_on()
            fault(run, random.Random(0))
        run.goes_on()
        assert run.now.attempt > len(faults)

        assert command.press_ctrl_c() == 1
        (result,) = (json.loads(line) for line in command.output.splitlines() if line.startswith("{"))
        steps = run.folder.checkpoint_steps()[-1]
        assert (result["state"], result["steps"], len(result["step_seconds"])) == ("stopped", steps, steps)
        assert "Traceback" not in command.output
        promises.check_run(run)
    promises.no_process_is_left(installation)
