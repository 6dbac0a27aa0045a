"""What the labelling and recording benchmarks run against: a database of their own, and a real worker."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import psycopg
from django.db import connection

from rewards.refusals import Refusal


def in_own_database(module: str, arguments: Sequence[str]) -> list[dict[str, Any]]:
    """Runs a benchmark in a new database on the server of DATABASE_URL. Its lines are printed, and returned."""
    url = os.environ.get("DATABASE_URL", "")
    if not url.startswith("postgres"):
        raise Refusal("DATABASE_URL must name a PostgreSQL server. `.ci/with-services COMMAND` makes one.")
    name = f"gradeloop_benchmark_{uuid4().hex[:12]}"
    with psycopg.connect(url, autocommit=True) as server, tempfile.TemporaryDirectory() as home:
        server.execute(f"CREATE DATABASE {name}")
        try:
            own = {"DATABASE_URL": urlsplit(url)._replace(path=f"/{name}").geturl(), "GRADELOOP_HOME": home}
            command = [sys.executable, "-m", module, *arguments]
            ended = subprocess.run(command, env=os.environ | own, stdout=subprocess.PIPE, text=True, check=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
    print(ended.stdout, end="", flush=True)
    lines = [json.loads(line) for line in ended.stdout.splitlines()]
    if not lines or "met" not in lines[-1]:
        raise Refusal(f"`{' '.join([module, *arguments])}` did not finish.")
    return lines


@contextmanager
def worker() -> Iterator[psutil.Process]:
    with subprocess.Popen([str(Path(sys.executable).with_name("gradeloop")), "worker"], stdout=sys.stderr) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def database_server() -> psutil.Process:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        (pid,) = cursor.fetchone()
    if psutil.pid_exists(pid) and "postgres" in psutil.Process(pid).name() and (parent := psutil.Process(pid).parent()):
        return parent
    raise Refusal("PostgreSQL must run on this machine, or its CPU time cannot be read.")


def cpu_seconds(process: psutil.Process, *, with_children: bool = False) -> float:
    """With children, those that have ended count too."""
    if not with_children:
        return sum(process.cpu_times()[:2])
    try:
        return sum(sum(each.cpu_times()[:4]) for each in (*process.children(recursive=True), process))
    except psutil.NoSuchProcess:
        if not process.is_running():
            raise
        return cpu_seconds(process, with_children=True)
