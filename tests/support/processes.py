"""Real Gradeloop processes, started by a test and sharing its database."""

import contextlib
import os
import socket
import subprocess
import urllib.request
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection

from benchmarks.processes import GRADELOOP, Started, wait_for  # noqa: F401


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


def free_port():
    """A closed connection lingers on it for a minute, so it is given to nobody else, but a server may still ask."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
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
