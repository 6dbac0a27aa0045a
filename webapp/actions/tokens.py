"""Tokens for the JSON API."""

import hashlib
import secrets
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from rewards.refusals import Refusal
from webapp.actions.changes import acting_user, record_change
from webapp.models import ApiToken, User
from webapp.text import storable

MOST_TOKENS = 50
LONGEST_NAME = 80
LONGEST_LIFE_DAYS = 3650
_PREFIX = "gl_"  # So that people and secret scanners can tell what it is.
_USE_NOTED_EVERY = timedelta(minutes=1)


def issue_token(user: User, name: str, days: int | None = None) -> str:
    """Returns the secret, which is not stored. With no `days` it works until it is revoked."""
    name = storable(name).strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise Refusal(f"Give it a name of up to {LONGEST_NAME} characters, such as “Laptop notebook”.", "name")
    if days is not None and not 1 <= days <= LONGEST_LIFE_DAYS:
        raise Refusal(f"A token can last from 1 to {LONGEST_LIFE_DAYS:,} days.", "days")
    if user.tokens.count() >= MOST_TOKENS:
        raise Refusal(f"An account can have {MOST_TOKENS} tokens. Revoke one first.")
    secret = _PREFIX + secrets.token_hex(24)
    expires_at = None if days is None else timezone.now() + timedelta(days=days)
    try:
        with transaction.atomic():
            user.tokens.create(name=name, token_hash=_hash(secret), ending=secret[-4:], expires_at=expires_at)
    except IntegrityError:
        raise Refusal(f"There is already a token called “{name}”. Choose another name, or revoke it.", "name") from None
    record_change(acting_user(), "Made an API token", f"{name}, of {user.username}")
    return secret


def use_token(secret: str) -> User:
    """Its owner, with the role that they have now."""
    token = ApiToken.objects.filter(token_hash=_hash(secret)).select_related("user").first()
    if token is None:
        raise Refusal("This token is not known. It may have been revoked.")
    if token.has_expired:
        raise Refusal(f"This token expired on {token.expires_at:%Y-%m-%d}. Make another on your account page.")
    if not token.user.is_active:
        raise Refusal("This token's account is disabled.")
    now = timezone.now()
    # Not every time, or each read would queue for SQLite's one write lock.
    if token.last_used_at is None or now - token.last_used_at > _USE_NOTED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token.user


def revoke_token(token: ApiToken) -> None:
    token.delete()
    record_change(acting_user(), "Revoked an API token", f"{token.name}, of {token.user.username}")


def _hash(secret: str) -> str:
    """A random secret of this length needs no salt or slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
