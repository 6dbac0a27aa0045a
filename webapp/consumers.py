"""The sockets of the live dashboard and the playground. They only authenticate and forward."""

import asyncio
import logging
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import cached_property
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user

from webapp.access import RESEARCHERS, allow, role_of
from webapp.models import Chat, Run
from webapp.queries.chat_changes import ChatWatch
from webapp.watched_sessions import watched_sessions
from webapp.watching import watching

logger = logging.getLogger(__name__)

_POSITION = re.compile(r"([0-9]{1,17})(?: ([0-9]{1,9}))?")
_FORBIDDEN = 4403
_SERVER_ERROR = 1011  # The page reconnects after this code.


class _PageConsumer(AsyncWebsocketConsumer):
    """The page sends the last sequence number that it has, and then gets each fragment that changes.

    A dashboard adds a space, and how many steps each point of its charts stands for.
    """

    allowed_roles: frozenset[str] = frozenset()  # Set by `allow`.
    _forwarding: asyncio.Task[None] | None = None
    _guarding: asyncio.Task[None] | None = None
    _width: int | None = None

    @abstractmethod
    def _changes(self, sequence: int) -> AsyncGenerator[str, None]: ...

    @abstractmethod
    def _exists_for(self, user: Any) -> bool: ...

    async def connect(self) -> None:
        if self._from_our_own_page() and await self._may_watch():
            await self.accept()
            self._guarding = asyncio.create_task(self._end_when_forbidden())
        else:
            await self.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        is_admitted = self._guarding is not None and not self._guarding.done()
        if is_admitted and self._forwarding is None and (position := _POSITION.fullmatch(text_data or "")):
            self._width = int(position[2]) if position[2] else None
            self._forwarding = asyncio.create_task(self._forward(int(position[1])))

    async def disconnect(self, code: int) -> None:
        for task in filter(None, (self._forwarding, self._guarding)):
            task.cancel()

    async def _forward(self, sequence: int) -> None:
        try:
            async with aclosing(self._changes(sequence)) as changes:
                async for changed in changes:
                    try:
                        await self.send(changed)
                    except OSError:  # How an ASGI server says that the page has just been closed.
                        return
        except Exception:
            logger.exception("The live page at %s failed", self.scope["path"])
            await self.close(_SERVER_ERROR)

    async def _end_when_forbidden(self) -> None:
        code = _FORBIDDEN
        try:
            await self._until_forbidden()
        except Exception as error:
            logger.warning("Could not check who has the live page at %s: %s", self.scope["path"], error)
            code = _SERVER_ERROR
        if self._forwarding is None or self._forwarding.cancel():  # One that has ended has closed the socket.
            with suppress(OSError):
                await self.close(code)

    async def _until_forbidden(self) -> None:
        while True:
            await watched_sessions.until_in_doubt(self._session_key)
            if not await self._may_watch():
                return

    @property
    def _session_key(self) -> str:
        return self.scope["cookies"].get(settings.SESSION_COOKIE_NAME, "")

    def _from_our_own_page(self) -> bool:
        """Browsers send cookies with a socket opened by any site, and another port on this host is another site."""
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        origin = headers.get(b"origin", "")
        return bool(origin) and (
            urlsplit(origin).netloc == headers.get(b"host") or origin in settings.CSRF_TRUSTED_ORIGINS
        )

    @database_sync_to_async
    def _may_watch(self) -> bool:
        """Reads the session afresh, so that signing out or losing the role ends the stream."""
        store = import_module(settings.SESSION_ENGINE).SessionStore
        request: Any = SimpleNamespace(session=store(self._session_key))
        user = get_user(request)
        return role_of(user) in self.allowed_roles and self._exists_for(user)


@allow(RESEARCHERS)
class RunConsumer(_PageConsumer):
    @cached_property
    def _run_id(self) -> int:
        return self.scope["url_route"]["kwargs"]["run_id"]

    async def _changes(self, sequence: int) -> AsyncGenerator[str, None]:
        sent: dict[str, str] = {}
        width = self._width
        async with watching(self._run_id) as watch:
            while True:
                (sequence, width), fragments = await watch.update_for((sequence, width))
                # Swapping in an unchanged fragment would only lose the reader's focus and selection.
                yield "".join(html for name, html in fragments.items() if sent.get(name) != html)
                sent = fragments

    def _exists_for(self, user: Any) -> bool:
        return Run.objects.filter(pk=self._run_id).exists()


@allow(RESEARCHERS)
class ChatConsumer(_PageConsumer):
    @cached_property
    def _chat_id(self) -> int:
        return self.scope["url_route"]["kwargs"]["chat_id"]

    async def _changes(self, sequence: int) -> AsyncGenerator[str, None]:
        watch = ChatWatch(self._chat_id, sequence)
        while True:
            if changed := await database_sync_to_async(watch.changes)():
                yield changed
            await asyncio.sleep(watch.seconds_to_wait)

    def _exists_for(self, user: Any) -> bool:
        return Chat.objects.filter(pk=self._chat_id, created_by=user).exists()
