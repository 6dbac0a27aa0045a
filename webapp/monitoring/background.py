"""Calls that may hang, such as those to a frozen database or a lost network folder."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from django.conf import settings
from django.db import connections

Result = TypeVar("Result")


def in_background(call: Callable[[], Result]) -> Future[Result]:
    """On a thread that, unlike an executor's, does not keep the process from ending."""
    outcome: Future[Result] = Future()

    def perform() -> None:
        try:
            try:
                result = call()
            finally:
                if settings.configured:
                    connections.close_all()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=perform, daemon=True).start()
    return outcome
