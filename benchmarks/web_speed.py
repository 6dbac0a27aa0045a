"""Times the run page, the rollout browser and the run list over HTTP, on the database that `large_home` fills.

One client asks for each kind of page in turn, round after round. A mix has all its kinds' requests, in equal shares.
Queries are counted afterwards, by asking for the same pages within this process.
`--against` takes what an earlier run printed at a smaller scale, and checks that nothing has grown since.
"""

import argparse
import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import large_rows as words
from benchmarks.large_home import LargeHome, large_home
from benchmarks.web_server import web_server
from rewards.refusals import Refusal

WITHIN_MS = 200
# The median may be this much above the smaller scale's, for noise.
GROWTH_ALLOWED, GROWTH_ALLOWED_MS = 1.25, 10
_TARGETED = ("run page", "rollout browser", "run list")

Kinds = dict[tuple[str, str], list[str]]  # By page and kind, the addresses that it takes in turn.


def _kinds(home: LargeHome) -> Kinds:
    from webapp.queries.run_search import SORTS

    run, steps = home.run, home.run.step
    places = [steps * share // 100 for share in (2, 30, 55, 80)]
    groups = [run.groups.filter(split="train", step=step)[0] for step in places]
    neighbours = [group.rollouts.all()[3].pk for group in groups]
    orders = ("", "oldest", "best", "worst", "longest")
    browsing = {
        "first page": [""],
        **{f"order {order}": [f"order={order}"] for order in orders[1:]},
        **{f"only {only}": [f"only={only}"] for only in ("truncated", "unscored", "tied", "above", "below")},
        "split": ["split=held_out", "split=train"],
        "step range": [f"from_step={step}&to_step={step + width}" for step in places for width in (0, steps // 10)],
        "reward range": ["min_reward=0.9", "max_reward=0.01", "min_reward=0.2&max_reward=0.25"],
        "filter and order": [
            *("only=truncated&order=best", "only=above&order=worst", "split=held_out&order=longest"),
            *(f"to_step={places[0]}&order=best", "only=tied&order=longest"),
        ],
        "common word": [f"q={words.COMMON_WORD}", "q=the", f"q={words.COMMON_WORD}&order=best"],
        "uncommon word": [f"q={words.UNCOMMON_WORD}"],
        "word in prompts": [f"q={words.PROMPT_WORD}"],
        "word only in early steps": [f"q={words.FADED_WORD}"],
        "rare word": [f"q={words.RARE_WORD}", f"q={words.RARE_WORD}&order=worst"],
        "absent word": [f"q={words.ABSENT_WORD}", "q=the+answer+is+wrong"],
        "deep page": [f"order={order}&page=900&after={pk}" for pk in neighbours for order in orders],
        "deep page, going back": [f"order={order}&page=900&before={pk}" for pk in neighbours for order in orders],
    }
    listing = {
        "first page": [""],
        "last page": ["page=7"],
        "search": ["q=long", "q=baseline+trial", "q=walrus", "tag=ablation", "state=succeeded"],
        "sort": [f"sort={way}{column.removeprefix('-')}" for column in SORTS for way in ("", "-")],
    }
    browser, page = f"/runs/{run.pk}/rollouts/", f"/runs/{run.pk}/"
    return {
        ("run page", "latest step"): [page],
        ("run page", "held step"): [f"{page}?step={step}" for step in places],
        **{("rollout browser", kind): [f"{browser}?{query}" for query in each] for kind, each in browsing.items()},
        ("rollout browser", "a group"): [group.get_absolute_url() for group in groups],
        **{("run list", kind): [f"/runs/?{query}" for query in each] for kind, each in listing.items()},
        # These must pass over every rollout. They are reported, and have no target.
        ("whole run", "exact count"): [f"{browser}?count=1"],
        ("whole run", "typed page number"): [f"{browser}?page={steps // 10}"],
    }


def _timed(home: LargeHome, kinds: Kinds, rounds: int) -> dict[tuple[str, str], list[float]]:
    times: dict[tuple[str, str], list[float]] = {kind: [] for kind in kinds}
    with web_server() as server, server.client(home.researcher) as client:
        for addresses in kinds.values():  # So that templates are compiled.
            client.get(addresses[0]).raise_for_status()
        for turn in range(rounds):
            for kind, addresses in kinds.items():
                began = time.perf_counter()
                client.get(addresses[turn % len(addresses)]).raise_for_status()
                times[kind].append((time.perf_counter() - began) * 1000)
    return times


def _most_queries(home: LargeHome, kinds: Kinds) -> dict[tuple[str, str], int]:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(home.researcher)

    def count(address: str) -> int:
        with CaptureQueriesContext(connection) as queries:
            client.get(address)
        return len(queries)

    return {kind: max(map(count, addresses)) for kind, addresses in kinds.items()}


def _line(page: str, kind: str, times: list[float], queries: int, smaller: dict[str, Any] | None) -> dict[str, Any]:
    p50, p95 = statistics.median(times), sorted(times)[math.ceil(0.95 * len(times)) - 1]
    line: dict[str, Any] = {
        "page": page,
        "kind": kind,
        "requests": len(times),
        "p50_ms": round(p50),
        "p95_ms": round(p95),
    }
    line |= {"queries": queries, "fast": p95 < WITHIN_MS}
    if smaller:
        is_flat = p50 <= smaller["p50_ms"] * GROWTH_ALLOWED + GROWTH_ALLOWED_MS and queries <= smaller["queries"]
        line |= {"smaller_p50_ms": smaller["p50_ms"], "smaller_queries": smaller["queries"], "flat": is_flat}
    return line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    earlier = map(json.loads, arguments.against.read_text().splitlines()) if arguments.against else ()
    smaller = {(line["page"], line["kind"]): line for line in earlier}
    try:
        home = large_home(arguments.scale)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    kinds = _kinds(home)
    times, queries = _timed(home, kinds, arguments.rounds), _most_queries(home, kinds)
    for page in _TARGETED:
        times[page, "mix"] = [each for kind in kinds if kind[0] == page for each in times[kind]]
        queries[page, "mix"] = max(queries[kind] for kind in kinds if kind[0] == page)
    lines = [_line(*kind, times[kind], queries[kind], smaller.get(kind)) for kind in times]
    for line in lines:
        print(json.dumps({"scale": home.scale} | line))
    missed = [line for line in lines if line["page"] in _TARGETED and not (line["fast"] and line.get("flat", True))]
    for line in missed:
        print(f"{line['page']}, {line['kind']}: {'grows' if line['fast'] else 'too slow'}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
