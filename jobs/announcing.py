"""Sends the outbox to the webhook. It has a thread of its own, so a slow webhook holds nothing up."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import close_old_connections, connection
from django.urls import reverse

from jobs import webhook
from webapp.actions.outbox import claim_announcement, record_failure, record_sent

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 1.0  # Slack takes one message a second.
_PARTING_SECONDS = 5.0


def send_next() -> bool:
    """Returns whether there was one to try. It never raises."""
    try:
        if (announcement := claim_announcement()) is None:
            return False
        site = settings.ENV.site
        body = webhook.payload(announcement.text, site and site + announcement.path)
        if failure := webhook.post(settings.ENV.webhook_url, body):
            logger.warning("The webhook did not take a message. %s", failure.error)
            record_failure(announcement, failure.error, may_pass=failure.may_pass, retry_after=failure.retry_after)
        else:
            record_sent(announcement)
    except Exception:
        logger.exception("Could not send to the webhook. Trying again.")
        close_old_connections()
        return False
    return True


def announce_until(ending: threading.Event) -> None:
    """And then sends what is due, for as long as its process lasts."""
    if not settings.ENV.webhook_url:
        return
    # The first link imports every view. Better here than in the transaction that ends a run, which others wait for.
    with suppress(Exception):
        reverse("home")
    while not ending.wait(_EVERY_SECONDS):
        send_next()
    while send_next():
        pass
    connection.close()


@contextmanager
def announcing() -> Iterator[None]:
    """For a command that stands in for a worker. What it cannot send in time waits for the next worker."""
    ending = threading.Event()
    sender = threading.Thread(target=announce_until, args=[ending], name="announcements", daemon=True)
    sender.start()
    try:
        yield
    finally:
        ending.set()
        sender.join(_PARTING_SECONDS)
