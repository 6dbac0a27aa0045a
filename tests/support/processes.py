"""Real Gradeloop processes, started by a test and sharing its database."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from django.conf import settings
from django.db import connection

GRADELOOP = str(Path(sys.executable).with_name("gradeloop"))
_TAG = "STARTED_BY_TEST"


def wait_for(condition, seconds=120):
    """The condition's first true value. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s"
        time.sleep(0.05)
    return value


def refreshed(row):
    row.refresh_from_db()
    return row


def on_test_database(**extra):
    name = connection.settings_dict["NAME"]
    url = f"sqlite:///{name}"
    if connection.vendor == "postgresql":
        url = urlsplit(settings.ENV.database_url)._replace(path=f"/{name}").geturl()
    # A launch form checks its default model as it opens, which would otherwise go to Hugging Face.
    return {**os.environ, "DATABASE_URL": url, "HF_HUB_OFFLINE": "1", **extra}


def gradeloop(*arguments, env=None, **options):
    command = [GRADELOOP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=300, check=False, **options)


class Started:
    """A command in its own process group. A tag in the environment finds all that it starts, wherever they go."""

    def __init__(self, command, env, output, **options):
        self._tag = uuid.uuid4().hex
        self._output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(
                command,
                env={**env, _TAG: self._tag},
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self._output.read_text()

    def printed(self, pattern):
        def search():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, self.output
            return found

        return wait_for(search).group(1)

    @property
    def site(self):
        return self.printed(r"running at (http\S+)")

    def processes(self):
        everything = psutil.process_iter(["environ", "cmdline"])
        return [process for process in everything if (process.info["environ"] or {}).get(_TAG) == self._tag]

    def find(self, *words):
        """The process that runs these words itself, rather than guarding one that does."""
        for process in self.processes():
            command = process.info["cmdline"] or []
            if set(words) <= set(command) and "jobs.guard" not in command:
                return process
        return None

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(120)

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until_healthy(site):
    def healthy():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{site}/healthz", timeout=30) as response:
            return response.status == 200

    wait_for(healthy)


def serving(start, **environment):
    """A web server on the test's database, and its address. `start` is the fixture."""
    port = free_port()
    server = start([GRADELOOP, "web", "--port", str(port)], on_test_database(**environment))
    wait_until_healthy(f"http://127.0.0.1:{port}")
    return server, f"http://127.0.0.1:{port}"
