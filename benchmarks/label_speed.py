"""How long from submitting a label to having the next item, with 20 experts at once on the real server.

    .ci/with-services python -m benchmarks.label_speed

It is measured at a tenth of the full size and then at the full size, each in a new database. The queue is blind, with
an overlap of 2, gold items and repeats, and a real worker checks the audit meanwhile. The target is for a brisk pace:
each expert takes 2 to 6 seconds over an item, and saves a draft on the way as the page does. Then they all go without
a pause.
"""

import argparse
import json
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles
from typing import TYPE_CHECKING, Any

from benchmarks.large_home import large_home
from benchmarks.services import cpu_seconds, in_own_database, worker
from rewards.refusals import Refusal

if TYPE_CHECKING:
    from webapp.models import Queue

TARGET_MS = 100
PAUSE_SECONDS = (2.0, 6.0)
# Beyond the noise between two runs of one size.
_MOST_GROWTH = 1.25
_LABELS_COUNTED = 60
_HTMX = {"HX-Request": "true"}


def filled_in(page: str) -> tuple[str, dict[str, str]]:
    """The address of a task's form, and what a browser would send to it."""
    if not (form := re.search(r'<form class="task" method="post" action="(.*?)"', page)):
        raise Refusal("An expert was given no item. The queue may have run out: use a new database.")
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', page))
    return form[1], hidden | {"correct": random.choice("01"), "correction": "", "note": "", "seconds": "4"}


def work(client: Any, page: str, seconds: float, *, pauses: bool) -> tuple[str, list[float]]:
    """One expert's last page, and how long each of their submissions took."""
    waits, end = [], time.monotonic() + seconds
    time.sleep(random.uniform(0, PAUSE_SECONDS[1]) * pauses)
    while time.monotonic() < end:
        url, values = filled_in(page)
        if pauses:
            pause = random.uniform(*PAUSE_SECONDS)
            time.sleep(pause / 2)
            client.post(f"{url}draft/", data=values).raise_for_status()
            time.sleep(pause / 2)
        began = time.perf_counter()
        response = client.post(url, data=values, headers=_HTMX).raise_for_status()
        waits.append(time.perf_counter() - began)
        if "X-Kept" not in response.headers:
            raise Refusal("The server did not take a label.")
        page = response.text
    return page, waits


def queries_a_label(queue: "Queue") -> list[int]:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client, counts = Client(headers={"Host": "localhost", **_HTMX}), []
    client.force_login(queue.experts.earliest("pk"))
    page = client.get(f"/review/queues/{queue.pk}/").text
    for _ in range(_LABELS_COUNTED):
        with CaptureQueriesContext(connection) as captured:
            page = client.post(*filled_in(page)).text
        counts.append(len(captured))
    return counts


def measure(scale: float, seconds: float) -> dict[str, Any]:
    home = large_home(scale)
    import psutil

    from benchmarks.large_queue import large_queue
    from benchmarks.web_server import web_server
    from webapp.models import Audit, Label

    queue = large_queue(home)
    labels, audit = Label.objects.filter(item__queue=queue), Audit.objects.get(run=home.run)
    size = {"scale": scale, "steps": home.run.step, "items": queue.items.count(), "labels": labels.count()}
    with worker(), web_server() as server:
        counts = queries_a_label(queue)
        result: dict[str, Any] = size | {"queries_median": median(counts), "queries_most": max(counts)}
        clients = [server.client(expert) for expert in queue.experts.all()]
        pages = [client.get(f"/review/queues/{queue.pk}/", headers=_HTMX).text for client in clients]
        for _ in range(300):  # Until the worker is up, and has checked those labels.
            if Audit.objects.filter(pk=audit.pk, checked__gt=audit.requested).exists():
                break
            time.sleep(1)
        else:
            raise Refusal("The worker did not check the audit.")
        for name, length, pauses in (("brisk", seconds, True), ("no_pause", seconds / 5, False)):
            before, began, cpu = labels.count(), time.monotonic(), cpu_seconds(psutil.Process(server.pid))
            with ThreadPoolExecutor(len(clients)) as pool:
                tasks = [pool.submit(work, *each, length, pauses=pauses) for each in zip(clients, pages, strict=True)]
            took, cpu = time.monotonic() - began, cpu_seconds(psutil.Process(server.pid)) - cpu
            pages = [task.result()[0] for task in tasks]
            waits = [1000 * wait for task in tasks for wait in task.result()[1]]
            if labels.count() - before != len(waits):
                raise Refusal(f"{len(waits)} labels were sent, and {labels.count() - before} stored.")
            result[name] = {
                "labels": len(waits),
                "labels_a_second": round(len(waits) / took, 1),
                "p50_ms": round(median(waits), 1),
                "p95_ms": round(quantiles(waits, n=20)[-1], 1),
                "server_cpu_ms_a_label": round(1000 * cpu / len(waits), 1),
            }
    return result | {"pause_seconds": PAUSE_SECONDS, "met": result["brisk"]["p95_ms"] < TARGET_MS}


def compare(seconds: float) -> dict[str, Any]:
    small, large = (
        in_own_database("benchmarks.label_speed", ["--scale", scale, "--seconds", str(seconds)])[-1]
        for scale in ("0.1", "1")
    )
    growth = large["brisk"]["p50_ms"] / small["brisk"]["p50_ms"]
    # Which queries are made depends on what is drawn, so the medians may differ by one.
    more_queries = large["queries_median"] - small["queries_median"]
    is_level = growth <= _MOST_GROWTH and more_queries <= 1
    return {"growth": round(growth, 2), "more_queries": more_queries, "met": small["met"] and large["met"] and is_level}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, help="Measure only this size, in the database of DATABASE_URL itself.")
    parser.add_argument("--seconds", type=float, default=40, help="Of labelling at a brisk pace.")
    arguments = parser.parse_args()
    try:
        result = measure(arguments.scale, arguments.seconds) if arguments.scale else compare(arguments.seconds)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    print(json.dumps(result))
    return 0 if result["met"] else 1


if __name__ == "__main__":
    sys.exit(main())
