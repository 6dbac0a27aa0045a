"""Whose request this is. That only chooses its limits: what it may do is decided later, and afresh."""

import hashlib
import time
from collections import OrderedDict
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db import Error
from django.http import parse_cookie

from rewards.refusals import Refusal
from webapp.actions.tokens import use_token
from webapp.addresses import network_of
from webapp.admission.rates import Rates
from webapp.api.gate import ROOT
from webapp.models import User

_REMEMBERED_SECONDS = 300
_MOST_REMEMBERED = 10_000

Scope = dict[str, Any]


@dataclass(frozen=True)
class Caller:
    name: str  # What its requests are counted under.
    is_known: bool = False
    may_upload: bool = False
    is_in_doubt: bool = False  # The database did not answer.

    @property
    def per_minute(self) -> int:
        return settings.ENV.requests_per_minute if self.is_known else settings.ENV.anonymous_requests_per_minute


class Callers:
    """Remembers whose each cookie and token is, so that a request costs no query."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, tuple[Caller, float]] = OrderedDict()
        self._misses = Rates()

    async def of(self, scope: Scope, *, afresh: bool = False) -> Caller:
        stranger = Caller("address " + network_of(str((scope.get("client") or [""])[0])))
        is_token = scope["path"].startswith(ROOT)
        secret = _token(scope) if is_token else _session_key(scope)
        if not secret:
            return stranger
        key = f"{'token' if is_token else 'session'} {hashlib.sha256(secret.encode()).hexdigest()}"
        known, until = self._known.get(key, (None, 0))
        if known and not afresh and time.monotonic() < until:
            return known
        # Made-up credentials must not buy unlimited queries.
        if not known and self._misses.wait_for(stranger.name, stranger.per_minute):
            return stranger
        try:
            user = await database_sync_to_async(_owner, thread_sensitive=False)(secret, is_token)
        except Error:
            return known or Caller(stranger.name, is_in_doubt=True)
        self._known.pop(key, None)
        if user is None:
            self._misses.count(stranger.name, stranger.per_minute)
            return stranger
        # A token is counted apart from its owner, so that a runaway script does not shut them out of the pages.
        caller = Caller(key if is_token else f"account {user.pk}", is_known=True, may_upload=user.can_train)
        self._known[key] = caller, time.monotonic() + _REMEMBERED_SECONDS
        if len(self._known) > _MOST_REMEMBERED:
            self._known.popitem(last=False)
        return caller


def header(scope: Scope, name: bytes) -> str:
    return "; ".join(value.decode("latin-1") for key, value in scope["headers"] if key == name)


def _token(scope: Scope) -> str:
    scheme, _, secret = header(scope, b"authorization").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _session_key(scope: Scope) -> str:
    key = parse_cookie(header(scope, b"cookie")).get(settings.SESSION_COOKIE_NAME, "")
    return key if key.isalnum() else ""


def _owner(secret: str, is_token: bool) -> User | None:
    if is_token:
        try:
            return use_token(secret)
        except Refusal:
            return None
    user_id = import_module(settings.SESSION_ENGINE).SessionStore(secret).get(SESSION_KEY)
    return User.objects.filter(pk=user_id, is_active=True).first() if user_id else None
