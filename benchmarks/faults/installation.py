"""A home with its servers and processes. Whatever it starts ends with it."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import psutil
import tomli_w
from celery import Celery

from benchmarks.faults.database import Database
from benchmarks.faults.judge import Judge
from benchmarks.faults.servers import Postgres, Redis, lasting_port
from benchmarks.faults.small_disk import SmallDisk
from benchmarks.processes import GRADELOOP, Started, wait_for
from rewards.refusals import Refusal

# Short, since faults wait for it to lapse. On a busy machine it would then lapse with no fault at all.
LEASE_SECONDS = min(max(12, round(3 * os.getloadavg()[0] / (os.cpu_count() or 1))), 30)
PATIENCE_SECONDS = 400
SETTINGS = {
    **{"steps": 3000, "prompts_per_step": 2, "samples_per_prompt": 3, "max_new_tokens": 8, "learning_rate": 1e-4},
    **{"checkpoint_every": 3, "eval_every": 10, "keep_best": False},
}
_CHECKOUT = Path(__file__).parents[2]


class Installation(ExitStack):
    def __init__(self, folder: Path, model: Path, *, production: bool) -> None:
        super().__init__()
        self.folder, self.model = folder, model
        self.site = f"http://127.0.0.1:{lasting_port()}"
        self.started: list[Started] = []
        self.workers: list[Started] = []
        self.disk: SmallDisk | None = None
        self.why_no_disk = ""
        with ExitStack() as so_far:
            try:
                self.disk = so_far.enter_context(closing(SmallDisk(folder / "disk")))
            except Refusal as refusal:
                self.why_no_disk = refusal.message
            self.judge = so_far.enter_context(closing(Judge()))
            self.postgres = so_far.enter_context(closing(Postgres())) if production else None
            self.redis = so_far.enter_context(closing(Redis(folder))) if production else None
            self.push(so_far.pop_all())
        self.home = folder / "disk" / "home"
        self.database = Database(self.postgres.url if self.postgres else "", self.home)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("GRADELOOP_")} | {
            "GRADELOOP_HOME": str(self.home),
            "DATABASE_URL": self.postgres.url if self.postgres else "",
            "BROKER_URL": self.redis.url if self.redis else "",
            "GRADELOOP_MODEL_ROOTS": str(model.parent),
            "GRADELOOP_LEASE_SECONDS": str(LEASE_SECONDS),
            # With a device to spare, only the run's own claim stops it from being trained twice.
            "GRADELOOP_CPU_DEVICES": "2",
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
        }

    def write_run_file(self, **settings: Any) -> Path:
        for name, count in (("train", 20), ("test", 2)):
            rows = (json.dumps({"prompt": f"Say {name} {number}"}) + "\n" for number in range(count))
            (self.folder / f"{name}.jsonl").write_text("".join(rows))
        judge = {"url": self.judge.url, "model": "scripted", "cache": False}
        terms = [{"kind": "regex", "pattern": "[a-f]"}, {"kind": "rubric", "criteria": ["Is a word"], "judge": judge}]
        (self.folder / "reward.toml").write_text(tomli_w.dumps({"terms": terms}))
        files = {"dataset": "train.jsonl", "eval_dataset": "test.jsonl", "reward": "reward.toml"}
        (self.folder / "RUN.toml").write_text(tomli_w.dumps({"model": str(self.model), **files} | SETTINGS | settings))
        return self.folder / "RUN.toml"

    @cached_property
    def seeded(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "benchmarks.faults.seeding", str(self.write_run_file())]
        return json.loads(subprocess.check_output(command, env=self.environment, cwd=_CHECKOUT))

    def start(self, *arguments: str | Path) -> Started:
        log = self.folder / f"{len(self.started)}-{arguments[0]}.log"
        self.started.append(self.enter_context(closing(Started([GRADELOOP, *arguments], self.environment, log))))
        return self.started[-1]

    def serve(self) -> None:
        """A web server and two workers."""
        assert self.seeded
        self.workers = [self.start("worker"), self.start("worker")]
        self.start_web()

    def start_web(self) -> None:
        self.web = self.start("web", "--port", self.site.rpartition(":")[2])
        wait_for(self._is_healthy, PATIENCE_SECONDS, 0.3)

    def _is_healthy(self) -> bool:
        assert self.web.process.poll() is None, self.web.output
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.site}/healthz", timeout=60, trust_env=False).is_success
        return False

    def api(self, path: str, **body: Any) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.seeded['token']}"}

        def answer() -> httpx.Response | None:
            sent = httpx.post(f"{self.site}/api/v1/{path}", json=body, headers=headers, timeout=120, trust_env=False)
            return None if sent.status_code == httpx.codes.SERVICE_UNAVAILABLE else sent

        response = wait_for(answer, PATIENCE_SECONDS, 1)
        assert response.is_success, response.text
        return response.json()

    def broker(self) -> Celery:
        if self.redis:
            return Celery(broker=self.redis.url, fixups=[], set_as_current=False)
        folders = dict.fromkeys(("data_folder_in", "data_folder_out"), str(self.home / "broker/messages"))
        app = Celery(broker="filesystem://localhost", fixups=[], set_as_current=False)
        app.conf.broker_transport = "webapp.broker:Transport"
        app.conf.broker_transport_options = folders | {"control_folder": str(self.home / "broker/control")}
        return app

    def processes(self) -> list[psutil.Process]:
        """All that have this home, whoever started them."""
        everything = psutil.process_iter(["environ"])
        return [each for each in everything if (each.info["environ"] or {}).get("GRADELOOP_HOME") == str(self.home)]
