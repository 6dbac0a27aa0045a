"""Times a step from `record_event` to each of 200 open dashboards, and the run's page, on `large_home`'s long run.

It first gives the run a held-out score every 10 steps, a checkpoint and an audit window every 100, and a notice every
1,000, and it adds steps to it. So where a database is shared with other benchmarks, run this one last.
Each socket has a session of its own and offers compression, as a browser does. One step is recorded at a time.
`--against` takes what an earlier run printed at a smaller scale, and checks that nothing has grown since.
"""

import argparse
import asyncio
import json
import math
import os
import random
import statistics
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.large_home import LargeHome, large_home
from benchmarks.web_server import WebServer, session_cookies, web_server
from rewards.refusals import Refusal

WITHIN_MS = {"run page": 200, "zoom": 200, "event to page": 250}
# Against the smaller scale. Step numbers gain a digit, and times are noisy.
GROWTH_ALLOWED = {"p50_ms": (1.25, 10), "bytes": (1.1, 0), "queries": (1, 0)}
_WARM_UP_STEPS = 2

Line = dict[str, Any]


def _line(measure: str, seconds: Sequence[float], **figures: float) -> Line:
    ordered = sorted(each * 1000 for each in seconds)
    p50, p95 = statistics.median(ordered), ordered[math.ceil(0.95 * len(ordered)) - 1]
    line = {"measure": measure, "samples": len(ordered), "p50_ms": round(p50, 1), "p95_ms": round(p95, 1), **figures}
    return line | ({"fast": p95 < WITHIN_MS[measure]} if measure in WITHIN_MS else {})


def _page_line(measure: str, addresses: Sequence[str], home: LargeHome, server: WebServer, rounds: int) -> Line:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    seconds = []
    with server.client(home.researcher) as client:
        size = max(len(client.get(address).raise_for_status().content) for address in addresses)
        for turn in range(rounds):
            began = time.perf_counter()
            client.get(addresses[turn % len(addresses)]).raise_for_status()
            seconds.append(time.perf_counter() - began)
    inside = Client(headers={"Host": "127.0.0.1"})
    inside.force_login(home.researcher)
    with CaptureQueriesContext(connection) as queries:
        inside.get(addresses[0])
    return _line(measure, seconds, bytes=size, queries=len(queries))


async def _receipt(socket: ClientConnection, step: int) -> tuple[float, int]:
    while f"Step {step:,} of" not in (message := str(await socket.recv())):
        pass
    return time.perf_counter(), len(message)


async def _live_lines(
    home: LargeHome, server: WebServer, steps: Any, cookies: Sequence[dict[str, str]], count: int, compress: bool
) -> list[Line]:
    address = f"{server.url.replace('http', 'ws', 1)}/ws/runs/{home.run.pk}/"
    delays: list[float] = []
    sizes: list[int] = []
    recordings: list[float] = []
    async with AsyncExitStack() as stack:
        sockets = []
        for each in cookies:
            headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in each.items()), "Origin": server.url}
            options: dict[str, Any] = {
                "proxy": None,
                "open_timeout": 60,
                "compression": "deflate" if compress else None,
            }
            sockets.append(await stack.enter_async_context(connect(address, additional_headers=headers, **options)))
            await sockets[-1].send(steps.position)
        for turn in range(-_WARM_UP_STEPS, count):
            await asyncio.sleep(random.uniform(0.2, 0.4))  # So that steps fall at all points of the server's polling.
            event = steps.next_step()
            receipts = asyncio.gather(*(_receipt(socket, event.step) for socket in sockets))
            began, ended = await asyncio.to_thread(steps.record, event)
            received = await asyncio.wait_for(receipts, 120)
            if turn >= 0:
                delays += [at - began for at, _ in received]
                sizes.append(received[0][1])
                recordings.append(ended - began)
        compressed = bool(sockets[0].protocol.extensions)
    return [
        _line("event to page", delays, pages=len(sockets), bytes=statistics.median_low(sizes), compressed=compressed),
        _line("record_event", recordings),
    ]


def _measured(home: LargeHome, arguments: argparse.Namespace) -> list[Line]:
    from benchmarks.live_run import crowd, training

    crowd(home.run)
    page, last = home.run.get_absolute_url(), home.run.step
    zooms = [f"{page}points/?first={last // 3}&last={last // 3 + span}" for span in (5000, 700, 250, 20)]
    cookies = [session_cookies(home.researcher) for _ in range(arguments.pages)]
    with web_server() as server:
        lines = [
            _page_line("run page", [page], home, server, arguments.rounds),
            _page_line("zoom", zooms, home, server, arguments.rounds),
        ]
        with training(home.run, arguments.rounds + _WARM_UP_STEPS) as steps:
            live = _live_lines(home, server, steps, cookies, arguments.rounds, not arguments.uncompressed)
            return lines + asyncio.run(live)


def _has_grown(line: Line, smaller: Line) -> bool:
    return any(line[name] > smaller[name] * by + plus for name, (by, plus) in GROWTH_ALLOWED.items() if name in line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--uncompressed", action="store_true", help="The sockets do not offer compression.")
    arguments = parser.parse_args()
    earlier = map(json.loads, arguments.against.read_text().splitlines()) if arguments.against else ()
    smaller = {line["measure"]: line for line in earlier}
    try:
        if not os.environ.get("BROKER_URL", "").startswith("redis"):
            raise Refusal("BROKER_URL must name a Redis. `.ci/with-services COMMAND` starts one.")
        home = large_home(arguments.scale)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    lines = _measured(home, arguments)
    for line in lines:
        if line["measure"] in smaller:
            line["flat"] = not _has_grown(line, smaller[line["measure"]])
        print(json.dumps({"scale": home.scale} | line))
    return int(not all(line.get("fast", True) and line.get("flat", True) for line in lines))


if __name__ == "__main__":
    sys.exit(main())
