"""Starts the web server and a worker, keeps them running, and leaves nothing behind."""

import argparse
import socket
import sys
import time

from django.conf import settings
from django.db import connection

from jobs.cli.address import listen, site_url
from jobs.cli.frozen_writer import FrozenWriter
from jobs.cli.interrupts import Interrupts
from jobs.cli.service_log import log_stream, logs_json, with_service_log
from jobs.cli.sign_in_link import sign_in_url
from jobs.cli.startup import say, set_up
from jobs.guarded import GuardedProcess
from rewards.refusals import Refusal

_POLL_SECONDS = 0.2
# A process that dies sooner than this after starting would only die again.
_SHORTEST_LIFE_SECONDS = 5


class _Service:
    def __init__(self, name: str, *arguments: str) -> None:
        self._name = name
        self._command = [sys.executable, "-P", "-m", "jobs.cli", *arguments]
        self._start()

    def _start(self) -> None:
        self.process = GuardedProcess(self._command, stdout=log_stream(), stderr=log_stream())
        self._started = time.monotonic()
        self._frozen = FrozenWriter(self.process)

    def keep_alive(self) -> None:
        if self._frozen.is_in_the_way():
            say(f"The {self._name} is frozen, and nothing can be saved meanwhile. Ending it.")
            self.process.kill()
        status = self.process.poll()
        if status is None:
            return
        self.process.kill()
        if status == 1 and time.monotonic() - self._started < _SHORTEST_LIFE_SECONDS:
            raise Refusal(f"The {self._name} could not start. Its output is above.")
        say(f"The {self._name} exited with status {status}. Starting it again.")
        self._start()


@with_service_log
def run(arguments: argparse.Namespace) -> int:
    with listen(arguments.host, arguments.port) as probe:  # A busy port is refused before anything else is done.
        address = probe.getsockname()[:2]
    set_up()
    _check_broker()
    if arguments.demo:
        from webapp.actions.sample import load_sample

        load_sample()

    interrupts = Interrupts()
    services = [
        _Service("web server", "web", "--host", arguments.host, "--port", str(address[1])),
        _Service("worker", "worker"),
    ]
    try:
        announced = False
        while not interrupts.count:
            time.sleep(_POLL_SECONDS)
            for service in services:
                service.keep_alive()
            if not announced and _is_listening(address):
                _announce(site_url(arguments.host, address[1]))
                announced = True
        _shut_down(services, interrupts)
    finally:
        for service in services:
            service.process.kill()
    return 0


def _check_broker() -> None:
    from webapp.celery import app

    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except Exception as error:
        raise Refusal(f"The broker that BROKER_URL names cannot be reached: {error}") from None


def _is_listening(address: tuple[str, int]) -> bool:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address[0], address[0])
    try:
        socket.create_connection((host, address[1]), timeout=1).close()
    except OSError:
        return False
    return True


def _announce(site: str) -> None:
    from webapp.actions.accounts import admin_without_password, issue_sign_in_link

    lines = [f"Gradeloop is running at {site}"]
    if admin := admin_without_password():
        if logs_json():  # Such output is shipped and kept, which a credential must not be.
            lines.append("To sign in for the first time, run `gradeloop sign-in-link`.")
        else:
            lines.append(f"Sign in with this one-time link: {sign_in_url(site, issue_sign_in_link(admin))}")
    connection.close()
    print("\n".join(lines), flush=True)
    say(f"Your data is in {settings.ENV.home}. Press Ctrl-C to stop.")


def _shut_down(services: list[_Service], interrupts: Interrupts) -> None:
    for service in services:
        service.process.terminate()
    say("\nStopping. A run in progress saves a checkpoint, and goes on at the next start. Ctrl-C again skips that.")
    while interrupts.count == 1 and any(service.process.poll() is None for service in services):
        time.sleep(_POLL_SECONDS)
