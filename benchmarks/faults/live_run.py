"""A run that is training, watched from outside."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.faults.clients import Client, Labeller, OpenPage
from benchmarks.faults.installation import PATIENCE_SECONDS, SETTINGS, Installation
from benchmarks.processes import Started, wait_for
from workers.folder import RunFolder


class Standing(NamedTuple):
    state: str
    step: int
    attempt: int
    reason: str
    activity: str


def engines_in(folder: Path) -> dict[int, psutil.Process]:
    """By attempt."""
    found = {}
    for process in psutil.process_iter(["cmdline"]):
        match process.info["cmdline"]:
            case [_, "-P", "-m", "workers.engine", place, "--attempt", number] if place == str(folder):
                found[int(number)] = process
    return found


class _EngineCount(Client):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self.most_at_once = 0
        self.start()

    def run(self) -> None:
        while not self._leaving.wait(1):
            # A look takes time, in which one engine may end and the next begin.
            found = engines_in(self._folder).values()
            self.most_at_once = max(self.most_at_once, sum(map(_is_alive, found)))


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class LiveRun(ExitStack):
    def __init__(self, installation: Installation, run_id: int) -> None:
        super().__init__()
        self.installation, self.id = installation, run_id
        (key,) = self.column("key", "run", by="id")
        self.folder = RunFolder(installation.home / "runs" / str(key).replace("-", ""))
        self.engine_count = self.enter_context(closing(_EngineCount(self.folder.path)))
        self.labellers: list[Labeller] = []
        self.page: OpenPage | None = None
        self.resumed_after: list[str] = []

    @classmethod
    def launch(cls, installation: Installation, seed: int = 0) -> "LiveRun":
        """Through the API, with a queue that is being labelled and a dashboard that is open."""
        site, seeded = installation.site, installation.seeded
        settings = SETTINGS | {"model": str(installation.model), "seed": seed}
        run = cls(installation, installation.api("runs", settings=settings, **seeded["inputs"])["id"])
        drawn = {"budget": 4 * SETTINGS["steps"], "audit_share": 1, "selectors": [], "embedding_model": ""}
        asked = {"questions": {"correctness": True}, "experts": list(seeded["experts"])}
        queue = installation.api("queues", name=f"Run {run.id}", run_id=run.id, **asked, **drawn)
        for cookies in seeded["experts"].values():
            run.labellers.append(run.enter_context(closing(Labeller(site, cookies, queue["id"]))))
        run.page = run.enter_context(closing(OpenPage(site, seeded["researcher"], run.id)))
        return run

    def column(self, name: str, table: str, by: str = "run_id", where: str = "") -> list[Any]:
        sql = f'SELECT "{name}" FROM webapp_{table} WHERE {by} = {self.id} {where and "AND"} {where} ORDER BY id'
        return self.installation.database.column(sql)

    @property
    def now(self) -> Standing:
        sql = f"SELECT state, step, attempt_number, reason, activity FROM webapp_run WHERE id = {self.id}"
        return Standing(*self.installation.database.rows(sql)[0])

    @property
    def labels(self) -> dict[str, bool]:
        return {key: answer for labeller in self.labellers for key, answer in labeller.acknowledged.copy().items()}

    def engine(self) -> psutil.Process:
        found = wait_for(lambda: engines_in(self.folder.path), PATIENCE_SECONDS, 0.3)
        return found[max(found)]

    def worker(self) -> Started:
        """The one that has it now."""
        engine = self.engine()
        parents = {parent.pid for parent in engine.parents()}
        for worker in self.installation.started:
            if worker.process.pid in parents:
                return worker
        raise psutil.NoSuchProcess(engine.pid)

    def has_an_engine(self) -> None:
        """Waits for one, though it may still be loading. A run that has failed is resumed."""

        def is_there() -> bool:
            if (now := self.now).state == "failed":
                self.resume()
            return now.state == "running" and now.attempt in engines_in(self.folder.path)

        self.until(is_there)

    def until(self, condition: Callable[[], object]) -> None:
        try:
            wait_for(condition, PATIENCE_SECONDS, 0.3)
        except AssertionError as error:
            raise AssertionError(f"{error}. The run: {self.now}") from None

    def goes_on(self, *, resuming: bool = False) -> None:
        """Waits for a new checkpoint from an engine that is alive, a new label, and the page to show that step."""
        reached, labels = max(self.now.step, *self.folder.checkpoint_steps(), 0), len(self.labels)

        def has_gone_on() -> bool:
            if (now := self.now).state == "failed":
                assert resuming, now.reason
                self.resume()
            saved = self.column("step", "checkpoint", where=f"step > {reached}")
            has_started = self.column("id", "attempt", where=f"number = {now.attempt} AND setup != '[]'")
            return bool(saved and has_started and now.attempt in engines_in(self.folder.path))

        self.until(has_gone_on)
        if page := self.page:
            self.until(lambda: page.charts.step > reached and len(self.labels) > labels)

    def resume(self) -> None:
        self.resumed_after.append(self.now.reason)
        self.installation.api(f"runs/{self.id}/resume")

    def stop(self) -> None:
        self.installation.api(f"runs/{self.id}/stop")
        self.until(lambda: self.now.state == "stopped")
