"""People at work while things break: scripted oracles that label over HTTP, and a dashboard that is left open."""

import html
import json
import random
import re
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

import httpx
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

_LABEL_SECONDS = 1.5


class Client(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._leaving = threading.Event()

    def close(self) -> None:
        self._leaving.set()
        self.join()


def _signed_in(site: str, cookies: dict[str, str]) -> httpx.Client:
    headers = {"X-CSRFToken": cookies["gradeloop_csrf"], "Origin": site}
    return httpx.Client(base_url=site, cookies=cookies, headers=headers, timeout=120, trust_env=False)


class Labeller(Client):
    """As an expert does, it sends the same form again until the page says that it is saved."""

    def __init__(self, site: str, cookies: dict[str, str], queue_id: int) -> None:
        super().__init__()
        self._http, self._queue = _signed_in(site, cookies), f"/review/queues/{queue_id}/"
        self._http.headers["HX-Request"] = "true"
        self.acknowledged: dict[str, bool] = {}  # Each submission's id, and its answer.
        self.refusals: Counter[tuple[int, str]] = Counter()
        self.start()

    def run(self) -> None:
        form = None
        with self._http:
            while not self._leaving.wait(_LABEL_SECONDS):
                with suppress(httpx.TransportError):
                    response = self._http.post(form[0], data=form[1]) if form else self._http.get(self._queue)
                    if not response.is_success:
                        self.refusals[response.status_code, response.text[:300]] += 1
                        continue
                    if form and "X-Kept" in response.headers:
                        self.acknowledged[form[1]["submission"].replace("-", "")] = form[1]["correct"] == "1"
                    form = _filled_in(response.text)


def _filled_in(page: str) -> tuple[str, dict[str, str]] | None:
    if not (form := re.search(r'<form class="task" method="post" action="(.*?)"', page)):
        return None
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', page))
    return form[1], hidden | {"correct": random.choice("01"), "correction": "", "note": "", "seconds": "1"}


class Charts:
    """What a dashboard's script keeps of the fragments that it is sent."""

    def __init__(self) -> None:
        self.step, self.position = 0, ""
        self.rewards: dict[int, float] = {}

    def take(self, fragments: str) -> None:
        if not (found := re.search(r'data-charts="(.*?)"', fragments)):
            return
        update: dict[str, Any] = json.loads(html.unescape(found[1]))
        kept = {step: reward for step, reward in self.rewards.items() if step <= update["after"]}
        kept |= {step: metrics["reward"] for step, metrics in update["points"]}
        self.rewards = kept | {step: mean for step, mean, *_ in update["lines"].get("reward", [])}
        self.step, self.position = update["step"], f"{update['sequence']} {update['width']}"


class OpenPage(Client):
    """It is loaded once. After that it has only its socket, which it opens again whenever it is lost."""

    def __init__(self, site: str, cookies: dict[str, str], run_id: int) -> None:
        super().__init__()
        self._site, self._cookies, self._run_id = site, cookies, run_id
        self.connections = 0
        self.charts = self.loaded_afresh()
        self.start()

    def loaded_afresh(self) -> Charts:
        with _signed_in(self._site, self._cookies) as http:
            (charts := Charts()).take(http.get(f"/runs/{self._run_id}/").raise_for_status().text)
        return charts

    def run(self) -> None:
        address = f"{self._site.replace('http', 'ws', 1)}/ws/runs/{self._run_id}/"
        headers = {"Cookie": "; ".join(map("=".join, self._cookies.items())), "Origin": self._site}
        while not self._leaving.wait(0.5):
            with suppress(OSError, WebSocketException), connect(address, additional_headers=headers, proxy=None) as ws:
                self.connections += 1
                ws.send(self.charts.position)
                while not self._leaving.is_set():
                    with suppress(TimeoutError):
                        self.charts.take(str(ws.recv(0.5)))
