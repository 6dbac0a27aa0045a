"""A PostgreSQL and a Redis of our own on loopback, which may be crashed and started again."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis

from benchmarks.processes import wait_for
from rewards.refusals import Refusal


def lasting_port() -> int:
    """Below those that the system hands out, so that nothing else takes it while its server is down."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(20_000, 32_000))) as probe:
            return probe.getsockname()[1]


class Postgres:
    def __init__(self) -> None:
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        if not (found := shutil.which("pg_ctl", path=installed[-1] if installed else None)):
            raise Refusal("The production stack needs PostgreSQL's pg_ctl.")
        self._programs, self._port = Path(found).parent, lasting_port()
        self._folder = Path(tempfile.mkdtemp(prefix="gradeloop-postgres-"))
        self._owner: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._owner = {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(self._folder, "postgres")
        self.url = f"postgresql://gradeloop@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "-U", "gradeloop", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        self.start()

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._run("pg_ctl", "-l", "log", "-w", "-t", "180", "-o", options, "start")

    def crash(self) -> None:
        """With no checkpoint, so that it has to recover from its log."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def close(self) -> None:
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._programs / program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, stdout=subprocess.DEVNULL, check=True, **self._owner)


class Redis:
    """It saves nothing, so a restart loses every message."""

    def __init__(self, folder: Path) -> None:
        if not shutil.which("redis-server"):
            raise Refusal("The production stack needs redis-server.")
        port = lasting_port()
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(folder)]
        self.url = f"redis://127.0.0.1:{port}/0"
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)

    def crash(self) -> None:
        self._process.kill()
        self._process.wait()

    close = crash

    def _answers(self) -> bool:
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return bool(client.ping())
        return False
