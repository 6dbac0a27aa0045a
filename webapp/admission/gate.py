"""The outermost layer of the web server. Django would write a whole body to disk before asking whose it is."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

from django.conf import settings

from webapp.admission.answers import refusal_response
from webapp.admission.callers import Callers, Scope, header
from webapp.admission.rates import Rates
from webapp.admission.sizes import BodyLimit, body_limit, files_taken
from webapp.text import counted

logger = logging.getLogger(__name__)

MAX_SILENCE_SECONDS = 120
_LINGER_SECONDS = 30
_UNCOUNTED = ("/healthz", "/readyz", "/metrics")
_TRY_AGAIN_LATER = 1013  # A WebSocket's closing code. The page reconnects after it.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}

Message = Any
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


class _Refused(NamedTuple):
    status: int
    message: str
    retry_after: int = 0


class Gate:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._callers = Callers()
        self._rates = Rates()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket") or _is_uncounted(scope):
            return await self._application(scope, receive, send)
        files = files_taken(scope) if _has_body(scope) else 0
        caller = await self._callers.of(scope, afresh=bool(files))
        if wait := self._rates.wait_for(caller.name, caller.per_minute):
            limit = f"{caller.per_minute:,} requests a minute"
            message = f"That is over the limit of {limit}. Try again in {counted(wait, 'second')}."
            return await _refuse(scope, receive, send, _Refused(HTTPStatus.TOO_MANY_REQUESTS, message, wait))
        self._rates.count(caller.name, caller.per_minute)
        if not _has_body(scope):
            return await self._application(scope, receive, send)

        body = _Body(scope, receive, body_limit(scope["path"], caller, files))
        await body.pass_to(self._application, send)
        if refused := body.refused:
            if caller.is_in_doubt:
                refused = _Refused(HTTPStatus.SERVICE_UNAVAILABLE, "The database is not answering. Try again soon.")
            await _refuse(scope, receive, send, refused, is_unread=not body.has_ended)


class _Body:
    """Counts a body as it comes. Past the limit, Django is told that the client has gone, and drops what it has."""

    def __init__(self, scope: Scope, receive: Receive, limit: BodyLimit) -> None:
        self._scope, self._receive, self._limit = scope, receive, limit
        self._size = 0
        self.has_ended = False
        self.refused: _Refused | None = None

    async def pass_to(self, application: Application, send: Send) -> None:
        stated = header(self._scope, b"content-length")
        if stated.isdecimal() and float(stated) > self._limit.size:
            self.refused = _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, self._limit.message)
            return
        try:
            await application(self._scope, self._next, send)
        except OSError as error:
            if self.has_ended:
                raise
            logger.error("An upload could not be stored: %s", error)
            self.refused = _Refused(HTTPStatus.INSUFFICIENT_STORAGE, f"The server cannot store that: {error.strerror}.")

    async def _next(self) -> Message:
        if self.has_ended:
            return await self._receive()
        try:
            async with asyncio.timeout(MAX_SILENCE_SECONDS):
                message = await self._receive()
        except TimeoutError:
            cause = f"Nothing more arrived for {MAX_SILENCE_SECONDS} seconds. Send it again."
            self.refused = _Refused(HTTPStatus.REQUEST_TIMEOUT, cause)
            return {"type": "http.disconnect"}
        self._size += len(message.get("body", b""))
        self.has_ended = not message.get("more_body")
        if self._size > self._limit.size:
            self.refused = _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, self._limit.message)
            return {"type": "http.disconnect"}
        if self.has_ended:  # Django takes a chunked form, which states no length, for an empty one.
            others = [pair for pair in self._scope["headers"] if pair[0] != b"content-length"]
            self._scope["headers"] = [*others, (b"content-length", b"%d" % self._size)]
        return message


def _has_body(scope: Scope) -> bool:
    return header(scope, b"content-length") not in ("", "0") or bool(header(scope, b"transfer-encoding"))


def _is_uncounted(scope: Scope) -> bool:
    is_free = scope["path"] in _UNCOUNTED or scope["path"].startswith(settings.STATIC_URL)
    return is_free and scope["type"] == "http" and not _has_body(scope)


async def _refuse(scope: Scope, receive: Receive, send: Send, refused: _Refused, *, is_unread: bool = True) -> None:
    kind = "http.response"
    if scope["type"] == "websocket":
        await receive()
        kind = "websocket.http.response"
        if kind not in scope.get("extensions", {}):
            return await send({"type": "websocket.close", "code": _TRY_AGAIN_LATER})
    lingers = is_unread and scope["type"] == "http" and _has_body(scope)
    response = refusal_response(refused.status, refused.message, scope["path"], header(scope, b"accept"))
    headers = {**response.headers, **_HEADERS, "Content-Length": str(len(response.content))}
    headers |= {"Retry-After": str(refused.retry_after)} if refused.retry_after else {}
    headers |= {"Connection": "close"} if lingers else {}
    encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": f"{kind}.start", "status": int(refused.status), "headers": encoded})
    await send({"type": f"{kind}.body", "body": response.content, "more_body": lingers})
    if lingers:
        # Most clients read nothing until they have sent all, and would see only a broken connection.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": f"{kind}.body"})
