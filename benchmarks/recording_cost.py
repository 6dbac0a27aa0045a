"""What recording and streaming cost, as a share of a step.

    .ci/with-services python -m benchmarks.recording_cost

First the sample task trains under a real worker, with a queue open and a dashboard's socket on the real web server.
The cost is the engine's time spent recording, plus all the CPU time of the worker, web server, PostgreSQL and Redis,
polling included. `share` is that over the step's seconds; `share_of_cores` allows for a step's use of every core.
Then steps are ingested at the end of the long run of `large_home`, with the queue of `large_queue`
open, at a tenth of the full size and at the full size.
"""

import argparse
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from benchmarks.services import cpu_seconds, database_server, in_own_database, worker
from benchmarks.workload import write_run_file
from jobs.cli.startup import set_up
from jobs.pacing import AUDIT_SHARE_OF_TIME
from rewards.refusals import Refusal
from workers.events import Finished, StepDone
from workers.run_file import RunFile
from workers.spec import STARTER_MODEL
from workers.timing import RECORDING

if TYPE_CHECKING:
    from benchmarks.web_server import WebServer
    from webapp.models import Run, User

TARGET_SHARE = 0.02
_WARM_UP_STEPS = 3
_MOST_GROWTH = 1.25  # Beyond the noise between two runs of one size.
_SECONDS_FOR_A_STEP = 600


@contextmanager
def dashboard(server: "WebServer", run: "Run", user: "User") -> Iterator[list[int]]:
    """Yields the sizes of the messages that have come so far."""
    from websockets import ConnectionClosed, Origin
    from websockets.sync.client import connect

    from benchmarks.web_server import session_cookies

    cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in session_cookies(user).items())}
    url, sizes = f"{server.url.replace('http', 'ws', 1)}/ws/runs/{run.pk}/", list[int]()
    with connect(url, origin=Origin(server.url), additional_headers=cookies, proxy=None, max_size=None) as socket:

        def listen() -> None:
            with suppress(ConnectionClosed):
                for message in socket:
                    sizes.append(len(message))

        socket.send("0 1")
        threading.Thread(target=listen, daemon=True).start()
        yield sizes


def steps_of(run: "Run") -> Iterator[StepDone]:
    """As the engine reports them. They are read from its folder, which asks nothing of the database."""
    journal, read, heard = run.folder.events(1), 0, time.monotonic()
    while time.monotonic() - heard < _SECONDS_FOR_A_STEP:
        for read, event in journal.read(after=read):  # noqa: B007, B020 - the next pass goes on from it.
            heard = time.monotonic()
            if isinstance(event, StepDone):
                yield event
            elif isinstance(event, Finished):
                raise Refusal(f"The run {event.outcome} too soon. {event.reason}")
        time.sleep(0.05)
    raise Refusal("The run has gone silent.")


def launched(model: str, steps: int) -> tuple["Run", "User"]:
    from webapp.actions.queues import create_queue
    from webapp.actions.runs import launch_run
    from webapp.actions.sample import load_sample
    from webapp.models import DatasetVersion, RewardVersion, Role, User
    from webapp.queries.queue_settings import default_questions

    load_sample()
    with tempfile.TemporaryDirectory() as folder:
        spec = RunFile.from_toml(write_run_file(Path(folder), evaluate=False, model=model).read_bytes()).spec
    researcher = User.objects.create(username="benchmark-researcher", role=Role.RESEARCHER)
    spec = spec.model_copy(update={"steps": max(spec.steps, steps)})
    run = launch_run(spec, DatasetVersion.objects.get(), RewardVersion.objects.get(), user=researcher)
    run.refresh_from_db()
    create_queue(run, "Sample review", default_questions(run), [researcher], researcher)
    return run, researcher


def while_training(model: str, steps: int) -> dict[str, Any]:
    set_up()
    import psutil
    import redis
    from django.conf import settings

    from benchmarks.web_server import web_server
    from webapp.actions.runs import stop_run
    from webapp.models import Item

    run, researcher = launched(model, _WARM_UP_STEPS + steps + 1)
    database, broker = database_server(), redis.Redis.from_url(settings.ENV.broker_url)

    def broker_seconds() -> float:
        used: Any = broker.info("cpu")
        return float(used["used_cpu_user"] + used["used_cpu_sys"])

    with web_server() as server, dashboard(server, run, researcher) as messages, worker() as working:
        meters: dict[str, Callable[[], float]] = {
            "worker": lambda: sum(map(cpu_seconds, beside_the_engine(working))),
            "web": lambda: cpu_seconds(psutil.Process(server.pid), with_children=True),
            "database": lambda: cpu_seconds(database, with_children=True),
            "broker": broker_seconds,
        }
        reported = steps_of(run)
        for _ in range(_WARM_UP_STEPS):
            next(reported)
        before, messages_before = {name: read() for name, read in meters.items()}, len(messages)
        measured = [next(reported) for _ in range(steps)]
        costs = {name: (read() - before[name]) / steps for name, read in meters.items()}
        streamed, items = len(messages) - messages_before, Item.objects.count()
        run.refresh_from_db()
        stop_run(run)
    if not (streamed and items):
        raise Refusal(f"The dashboard got {streamed} messages and the queue {items} items, so something is missing.")
    costs["engine"], seconds = fmean(each.metrics[RECORDING] for each in measured), fmean(e.seconds for e in measured)
    behind = measured[-1].step - run.step  # Steps that the worker had not reached would look free.
    share = sum(costs.values()) / seconds
    return {
        "model": model,
        "steps": steps,
        "step_seconds": round(seconds, 3),
        "ms_a_step": {name: round(1000 * cost, 1) for name, cost in costs.items()},
        "messages": streamed,
        "items": items,
        "steps_behind": behind,
        "share": round(share, 4),
        "share_of_cores": round(share / (psutil.cpu_count() or 1), 4),
        "met": share < TARGET_SHARE and behind <= 1,
    }


def beside_the_engine(working: Any) -> list[Any]:
    """The worker, and the guards that it starts. An engine is a guard's child."""
    return [working, *working.children()]


def late_in_a_run(scale: float) -> dict[str, Any]:
    from benchmarks.large_home import large_home

    home = large_home(scale)
    from benchmarks.late_steps import ingest_late_steps

    return {"scale": scale, **ingest_late_steps(home), "met": True}


def everything(model: str, steps: int) -> dict[str, Any]:
    module = "benchmarks.recording_cost"
    live = in_own_database(module, ["--part", "training", "--model", model, "--steps", str(steps)])[-1]
    small, large = (in_own_database(module, ["--part", "late", "--scale", scale])[-1] for scale in ("0.1", "1"))
    growth = large["ingest_median_ms"] / small["ingest_median_ms"]
    share = large["ingest_mean_ms"] / 1000 / live["step_seconds"] + AUDIT_SHARE_OF_TIME
    is_level = growth <= _MOST_GROWTH and large["queries_median"] <= small["queries_median"]
    met = live["met"] and is_level and share < TARGET_SHARE
    return {"share": live["share"], "late_ingest_share": round(share, 4), "growth": round(growth, 2), "met": met}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=STARTER_MODEL)
    parser.add_argument("--steps", type=int, default=12, help=f"Those measured, after {_WARM_UP_STEPS} to warm up.")
    parser.add_argument("--part", choices=["training", "late"], help="Only this, in DATABASE_URL's own database.")
    parser.add_argument("--scale", type=float, default=1.0, help="Of `--part late`, which lengthens the long run.")
    arguments = parser.parse_args()
    try:
        if arguments.part == "late":
            result = late_in_a_run(arguments.scale)
        else:
            result = (while_training if arguments.part else everything)(arguments.model, arguments.steps)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    print(json.dumps(result))
    return 0 if result["met"] else 1


if __name__ == "__main__":
    sys.exit(main())
