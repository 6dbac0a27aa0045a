"""Applies faults at random to live runs, while scripted oracles label and a dashboard stays open.

    python -m benchmarks.soak --stack embedded
    python -m benchmarks.soak --stack production

The production stack gets a PostgreSQL and a Redis of its own. Faults are dealt from a shuffled pack, so that each kind
comes up. Some strike while the run is still recovering from the one before. After every 30 the run is stopped and
checked, and another is launched. The seed fixes the faults and their order, but not where in a step each lands.
It prints a JSON line a run, and then one for the whole soak.
"""

import argparse
import json
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from benchmarks.faults import mishaps, promises
from benchmarks.faults.installation import Installation
from benchmarks.faults.live_run import LiveRun
from benchmarks.faults.mishaps import Fault
from rewards.refusals import Refusal

_FAULTS_A_RUN = 30
# The others can also land on a run that is still recovering.
_NEED_STEPS = (mishaps.kill_during_a_checkpoint_write, mishaps.take_the_judge_down, mishaps.fill_the_disk)
_SHARE_WITHOUT_A_PAUSE = 0.7


def dealt(pack: list[Fault], chance: random.Random) -> Iterator[Fault]:
    while True:
        yield from chance.sample(pack, len(pack))


def apply(fault: Fault, run: LiveRun, chance: random.Random) -> None:
    while True:
        run.has_an_engine()
        with suppress(psutil.NoSuchProcess):  # The fault before has only now ended the engine that this one chose.
            return fault(run, chance)


def soak_one_run(installation: Installation, faults: list[Fault], seed: str, deadline: float) -> dict[str, Any]:
    applied, in_recovery = Counter[str](), 0
    with LiveRun.launch(installation, random.Random(seed).randrange(1000)) as run:
        for number, fault in enumerate(faults):
            chance = random.Random(f"{seed} {number}")
            if number and time.monotonic() > deadline:
                break
            if number and fault not in _NEED_STEPS and chance.random() < _SHARE_WITHOUT_A_PAUSE:
                in_recovery += 1
            else:
                run.goes_on(resuming=True)
            time.sleep(chance.uniform(0, 1.5))
            print(f"Run {run.id}, step {run.now.step}: {fault.__name__}", file=sys.stderr, flush=True)
            apply(fault, run, chance)
            applied[fault.__name__] += 1
        run.goes_on(resuming=True)
        run.stop()
        promises.check_run(run)
        return {
            "faults": applied.total(),
            "without_a_pause": in_recovery,
            "steps": run.now.step,
            "attempts": run.now.attempt,
            "labels": len(run.labels),
            "labels_refused": sum(labeller.refusals.total() for labeller in run.labellers),
            "page_connections": run.page.connections if run.page else 0,
            "kinds": applied,
            "resumed_after": Counter(run.resumed_after),
        }


def soak(folder: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    from benchmarks.tiny_models import save_tiny_model

    model, began, totals = save_tiny_model(folder / "models" / "tiny"), time.monotonic(), Counter[str]()
    deadline = began + 60 * arguments.minutes
    with Installation(folder, model, production=arguments.stack == "production") as installation:
        if installation.why_no_disk:
            print(f"The disk will not be filled. {installation.why_no_disk}", file=sys.stderr)
        installation.serve()
        faults = islice(dealt(mishaps.faults_of(installation), random.Random(arguments.seed)), arguments.faults)
        while time.monotonic() < deadline and (hand := list(islice(faults, _FAULTS_A_RUN))):
            line = soak_one_run(installation, hand, f"{arguments.seed} {totals['runs']}", deadline)
            print(json.dumps(line), flush=True)
            totals.update({"runs": 1} | {name: count for name, count in line.items() if isinstance(count, int)})
        promises.no_process_is_left(installation)
    return {**totals, "minutes": round((time.monotonic() - began) / 60, 1), "met": totals["faults"] == arguments.faults}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stack", choices=["embedded", "production"], default="embedded")
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=60, help="After this, no more faults are applied.")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or its servers would outlive it.
    folder = Path(tempfile.mkdtemp(prefix="gradeloop-soak-"))
    try:
        result = soak(folder, arguments)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        shutil.rmtree(folder)
        return 2
    except AssertionError:
        print(f"A promise was broken. The processes' logs are in {folder}.", file=sys.stderr)
        raise
    shutil.rmtree(folder)
    print(json.dumps({"stack": arguments.stack, "seed": arguments.seed} | result))
    return 0 if result["met"] else 1


if __name__ == "__main__":
    sys.exit(main())
