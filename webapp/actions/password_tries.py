"""Throttles guesses at passwords. The count is in the database, so it holds across processes and restarts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac

from rewards.refusals import Refusal
from webapp.addresses import network_of
from webapp.models import PasswordTry
from webapp.text import counted

WINDOW = timedelta(minutes=15)
MOST_FOR_A_NAME_FROM_A_NETWORK = 5
MOST_FROM_A_NETWORK = 50
MOST_FOR_A_NAME = 100


class Throttled(Refusal):
    pass


@contextmanager
def counted_try(username: str, address: str) -> Iterator[None]:
    """Check the password inside, and raise if it is wrong. A name that has no account is treated like any other."""
    name, source, now = _name_hash(username), network_of(address), timezone.now()
    PasswordTry.objects.filter(at__lte=now - WINDOW).delete()
    # Stored before the others are counted, so that guesses which come together cannot all pass.
    this = PasswordTry.objects.create(name_hash=name, source=source, at=now)
    others = PasswordTry.objects.exclude(pk=this.pk).order_by("-at").values_list("at", flat=True)
    limits = (
        (others.filter(name_hash=name, source=source), MOST_FOR_A_NAME_FROM_A_NETWORK),
        (others.filter(source=source), MOST_FROM_A_NETWORK),
        (others.filter(name_hash=name), MOST_FOR_A_NAME),
    )
    if blocking := [at for times, most in limits for at in times[most - 1 : most]]:
        this.delete()  # Or asking again would put the end off.
        minutes = math.ceil((max(blocking) + WINDOW - now) / timedelta(minutes=1))
        raise Throttled(
            f"There have been too many wrong passwords. Try again in {counted(minutes, 'minute')}, "
            "or ask an admin for a reset link."
        )
    yield
    PasswordTry.objects.filter(name_hash=name, source=source).delete()


def forget_tries(username: str) -> None:
    PasswordTry.objects.filter(name_hash=_name_hash(username)).delete()


def _name_hash(username: str) -> str:
    """PostgreSQL matches names by their capitals, under which a dotless i is an i."""
    return salted_hmac("password try", username.upper().casefold(), algorithm="sha256").hexdigest()
