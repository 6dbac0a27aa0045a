"""How long to persist with an S3 server."""

import random
from http import HTTPStatus
from typing import Any

# Callers try again or say why not, so the libraries' own minutes of retries would only hide that it is unreachable.
_PATIENCE = {"connect_timeout": 5, "read_timeout": 60, "retries": {"total_max_attempts": 2}}
TRIES = 2

_BUSY = {
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}
_TRIES_WHILE_BUSY = 8
_FIRST_PAUSE_SECONDS = 0.05


def options() -> dict[str, Any]:
    """For s3fs."""
    from aiobotocore.session import AioSession

    session = AioSession()
    session.register("needs-retry.s3", _pause_while_busy)
    return {"session": session, "config_kwargs": _PATIENCE}


def _pause_while_busy(attempts: int, response: tuple[Any, Any] | None, **_: object) -> float | None:
    """A healthy server gives these answers now and then. Only that request is repeated, not a large file's others."""
    if response is None or response[0].status_code not in _BUSY or attempts >= _TRIES_WHILE_BUSY:
        return None
    return _FIRST_PAUSE_SECONDS * 2.0 ** (attempts - 1) * random.uniform(0.5, 1)
