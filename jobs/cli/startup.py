"""Brings Django and the database up for a command, or says plainly why it cannot."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Iterator

import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from pydantic import ValidationError

from rewards.log_lines import printable
from rewards.refusals import Refusal
from webapp.env import Environment
from workers.starting import loading_modules

_EXAMPLES = {
    "DATABASE_URL": "postgresql://user:password@host/gradeloop",
    "BROKER_URL": "redis://host:6379/0",
    "GRADELOOP_ARTEFACT_URL": "s3://bucket/prefix, with the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "GRADELOOP_PUBLIC_URL": "https://gradeloop.example.org",
    "GRADELOOP_WORKER_ADDRESS": "10.0.0.5 or gpu-1.example.org, with no port",
    "GRADELOOP_WEBHOOK_URL": "https://hooks.slack.com/services/T000/B000/XXXX",
    "GRADELOOP_OIDC_ISSUER": "https://accounts.example.org",
}
_MIGRATION_LOCK = int.from_bytes(b"gradeloo")  # Any number that nothing else in the database uses.


def set_up() -> None:
    """Load the settings and migrate the database."""
    load_settings()
    with turn_to_migrate():
        migrate()


def load_settings() -> None:
    _check_environment()
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    with loading_modules():
        django.setup()


def migrate() -> None:
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


@contextlib.contextmanager
def turn_to_migrate() -> Iterator[None]:
    """Commands that start together take turns, on one host or several."""
    with (settings.ENV.home / "migrate.lock").open("w") as lock, using_database(), contextlib.ExitStack() as held:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection.vendor == "postgresql":
            # A connection of its own, so that closing it frees the lock whatever state the other is in.
            holder = held.enter_context(contextlib.closing(connection.copy()))
            holder.cursor().execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        yield


@contextlib.contextmanager
def using_database() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        cause = str(error).strip().partition("\n")[0]
        where = "that DATABASE_URL names" if settings.ENV.database_url else f"in {settings.ENV.home}"
        raise Refusal(f"The database {where} cannot be used: {cause}") from None


def say(message: str) -> None:
    with contextlib.suppress(OSError):  # A closed terminal must not cut a tidy shutdown short.
        print(printable(message), file=sys.stderr, flush=True)


def _check_environment() -> None:
    try:
        Environment().folder("runs")
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = str(error["loc"][0])
        name = field if field.isupper() else f"GRADELOOP_{field.upper()}"
        # The value is not repeated, because it may hold a password.
        cause = (
            f"It should look like {_EXAMPLES[name]}"
            if name in _EXAMPLES
            else error["msg"].removeprefix("Value error, ")
        )
        raise Refusal(f"{name} is not valid. {cause}.") from None
    except OSError as error:
        raise Refusal(f"{error.filename} cannot be written: {error.strerror}. Set GRADELOOP_HOME elsewhere.") from None
