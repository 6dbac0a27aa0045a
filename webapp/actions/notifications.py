"""Messages sent on commit. Each only hurries what polling would do, so a lost one is harmless."""

import asyncio
import logging
import threading
from functools import cache

from channels.layers import get_channel_layer
from django.db import transaction

from webapp.celery import TRAIN_QUEUED_RUNS, app

logger = logging.getLogger(__name__)

_SEND_SECONDS = 2


def run_channel(run_id: int) -> str:
    return f"run.{run_id}"


def wake_workers(task: str = TRAIN_QUEUED_RUNS) -> None:
    def send() -> None:
        try:
            # One try: a page must not wait on a broker that is down.
            with app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                app.send_task(task, connection=connection)
        except Exception as error:
            logger.warning("Could not reach the broker (%s). Workers will find the work by themselves.", error)

    transaction.on_commit(send)


def wake_pages(run_id: int) -> None:
    def send() -> None:
        try:
            if layer := get_channel_layer():
                sending = layer.group_send(run_channel(run_id), {"type": "changed"})
                asyncio.run_coroutine_threadsafe(asyncio.wait_for(sending, _SEND_SECONDS), _sending_loop()).result()
        except Exception as error:
            logger.warning("Could not reach Redis (%s). Live pages will catch up by polling.", error)

    transaction.on_commit(send)


@cache
def _sending_loop() -> asyncio.AbstractEventLoop:
    """A loop that lasts keeps its connection to Redis. `async_to_sync` would make both anew for every step."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="waking pages", daemon=True).start()
    return loop
