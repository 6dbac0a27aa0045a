"""Ties accounts to who they are at the OpenID Connect provider."""

import re
from dataclasses import dataclass

from django.conf import settings
from django.db import IntegrityError, transaction

from rewards.refusals import Refusal
from webapp.actions.accounts import accept_invitation, create_account
from webapp.actions.changes import record_change
from webapp.models import Identity, User


@dataclass(frozen=True)
class Visitor:
    """Whom the provider has vouched for."""

    subject: str
    name: str


@transaction.atomic
def account_of(visitor: Visitor, invitation: str = "") -> User:
    """Never matched by name or email, which someone else may come to hold."""
    if known := Identity.at_our_provider().filter(subject=visitor.subject).select_related("user").first():
        if not known.user.is_active:
            raise Refusal("Your account is disabled. Ask an admin.")
        return known.user
    if invitation:
        user = accept_invitation(invitation, _free_name(visitor), None)
    elif role := settings.ENV.oidc_default_role:
        user = create_account(_free_name(visitor), role, None)
        record_change(user, "Joined", user.username, details={"role": role})
    else:
        raise Refusal(
            f"No account here belongs to “{visitor.name}”. Ask an admin for an invitation or, if you have an account, "
            "sign in with its password and connect it on your account page."
        )
    connect_identity(user, visitor)
    return user


def connect_identity(user: User, visitor: Visitor) -> None:
    issuer = settings.ENV.oidc_issuer.rstrip("/")
    try:
        with transaction.atomic():
            _, is_new = user.identities.get_or_create(
                issuer=issuer, subject=visitor.subject, defaults={"shown_as": visitor.name}
            )
    except IntegrityError:
        raise Refusal(f"“{visitor.name}” belongs to another account here, or yours is already connected.") from None
    if is_new:
        record_change(user, "Connected single sign-on", user.username, details={"as": visitor.name})


def disconnect_identity(user: User) -> None:
    if not user.has_usable_password():
        raise Refusal("Set a password first, or you could not sign in again.")
    if Identity.at_our_provider().filter(user=user).delete()[0]:
        record_change(user, "Disconnected single sign-on", user.username)


def _free_name(visitor: Visitor) -> str:
    name = stem = re.sub(r"[^\w.@+-]+", ".", visitor.name).strip(".")[:140] or "user"
    number = 1
    while User.objects.filter(username__iexact=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name
