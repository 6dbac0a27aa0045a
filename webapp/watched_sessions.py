"""Keeps an eye on the sessions of all open sockets at once, so that sending an update needs no check of its own."""

import asyncio
import logging
from collections.abc import Collection

from channels.db import database_sync_to_async
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from webapp.access import RESEARCHERS, role_of
from webapp.models import User

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 1.0


def researchers_sessions(keys: Collection[str]) -> set[str]:
    """Those that a researcher is still signed in to, in two queries."""
    rows = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now()).values_list("pk", "session_data")
    sessions = {key: SessionStore().decode(data) for key, data in rows}
    users = User.objects.filter(pk__in={each[SESSION_KEY] for each in sessions.values() if SESSION_KEY in each})
    # A new password changes the hash.
    hashes = {str(user.pk): user.get_session_auth_hash() for user in users if role_of(user) in RESEARCHERS}
    return {
        key
        for key, session in sessions.items()
        if (expected := hashes.get(session.get(SESSION_KEY, "")))
        and constant_time_compare(expected, session.get(HASH_SESSION_KEY, ""))
    }


class WatchedSessions:
    def __init__(self) -> None:
        self._keys: dict[asyncio.Event, str] = {}
        self._checking: asyncio.Task[None] | None = None

    async def until_in_doubt(self, key: str) -> None:
        doubted = asyncio.Event()
        self._keys[doubted] = key
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check())
        try:
            await doubted.wait()
        finally:
            del self._keys[doubted]

    async def _check(self) -> None:
        while self._keys:
            await asyncio.sleep(_RECHECK_SECONDS)
            watched = dict(self._keys)
            try:
                sound = await database_sync_to_async(researchers_sessions)(set(watched.values()))
            except Exception as error:
                logger.warning("Could not check the sessions of live pages: %s", error)
                sound = set()
            for doubted, key in watched.items():
                if key not in sound:
                    doubted.set()


watched_sessions = WatchedSessions()
