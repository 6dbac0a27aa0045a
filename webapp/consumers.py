"""The sockets of the live dashboard and the playground. They only authenticate and forward."""

import asyncio
import logging
import time
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user

from webapp.access import RESEARCHERS, role_of
from webapp.models import Chat, Run
from webapp.queries.chat_changes import ChatWatch
from webapp.watching import watching

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 1.0
_FORBIDDEN = 4403
_SERVER_ERROR = 1011  # The page reconnects after this code.


class _PageConsumer(AsyncWebsocketConsumer):
    """The page sends the last sequence number that it has, and then gets each fragment that changes."""

    _forwarding: asyncio.Task[None] | None = None

    @abstractmethod
    def _changes(self, sequence: int) -> AsyncGenerator[str, None]: ...

    @abstractmethod
    def _exists_for(self, user: Any) -> bool: ...

    async def connect(self) -> None:
        allowed = self._from_our_own_page() and await self._may_watch()
        await (self.accept() if allowed else self.close())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._forwarding is None and text_data and text_data.isdecimal() and len(text_data) < 18:
            self._forwarding = asyncio.create_task(self._forward(int(text_data)))

    async def disconnect(self, code: int) -> None:
        if self._forwarding is not None:
            self._forwarding.cancel()

    async def _forward(self, sequence: int) -> None:
        checked = time.monotonic()
        try:
            async with aclosing(self._changes(sequence)) as changes:
                async for changed in changes:
                    if time.monotonic() - checked > _RECHECK_SECONDS:
                        if not await self._may_watch():
                            return await self.close(_FORBIDDEN)
                        checked = time.monotonic()
                    try:
                        await self.send(changed)
                    except OSError:  # How an ASGI server says that the page has just been closed.
                        return
        except Exception:
            logger.exception("The live page at %s failed", self.scope["path"])
            await self.close(_SERVER_ERROR)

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
        request: Any = SimpleNamespace(session=store(self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)))
        user = get_user(request)
        return role_of(user) in RESEARCHERS and self._exists_for(user)


class RunConsumer(_PageConsumer):
    @cached_property
    def _run_id(self) -> int:
        return self.scope["url_route"]["kwargs"]["run_id"]

    async def _changes(self, sequence: int) -> AsyncGenerator[str, None]:
        sent: dict[str, str] = {}
        async with watching(self._run_id) as watch:
            while True:
                sequence, fragments = await watch.update_after(sequence)
                # Swapping in an unchanged fragment would only lose the reader's focus and selection.
                yield "".join(html for name, html in fragments.items() if sent.get(name) != html)
                sent = fragments

    def _exists_for(self, user: Any) -> bool:
        return Run.objects.filter(pk=self._run_id).exists()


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
