"""The real web server, on the database and home that Django has been set up with, and clients signed in to it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import httpx
from django.conf import settings
from django.test import Client
from django.utils.crypto import get_random_string

if TYPE_CHECKING:
    from webapp.models import User

_START_SECONDS = 180


@dataclass(frozen=True)
class WebServer:
    url: str
    pid: int

    def client(self, user: "User") -> httpx.Client:
        """It keeps its connection open and passes the CSRF check, as a browser does."""
        cookies = session_cookies(user)
        headers = {"X-CSRFToken": cookies[settings.CSRF_COOKIE_NAME], "Origin": self.url}
        return httpx.Client(base_url=self.url, cookies=cookies, headers=headers, timeout=120, trust_env=False)


def session_cookies(user: "User") -> dict[str, str]:
    browser = Client()
    browser.force_login(user)
    session = browser.cookies[settings.SESSION_COOKIE_NAME].value
    return {settings.SESSION_COOKIE_NAME: session, settings.CSRF_COOKIE_NAME: get_random_string(32)}


@contextmanager
def web_server() -> Iterator[WebServer]:
    """Runs `gradeloop web` on a free port of loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(Path(sys.executable).with_name("gradeloop")), "web", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=sys.stderr) as process:
        try:
            server = WebServer(f"http://127.0.0.1:{port}", process.pid)
            _wait_until_healthy(server, process)
            yield server
        finally:
            process.terminate()


def _wait_until_healthy(server: WebServer, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{server.url}/healthz", timeout=60, trust_env=False).is_success:
                return
        time.sleep(0.3)
    raise RuntimeError("The web server did not start.")
