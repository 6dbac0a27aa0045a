import hashlib
import secrets
from datetime import timedelta
from typing import TypeVar

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from rewards.refusals import Refusal
from webapp.actions.changes import record_change
from webapp.actions.password_tries import forget_tries
from webapp.models import Invitation, ResetLink, Role, SignInLink, User

Link = TypeVar("Link", Invitation, ResetLink, SignInLink)

FIRST_USERNAME = "admin"
SIGN_IN_LINK_LIFE = timedelta(days=1)
INVITATION_LIFE = timedelta(days=7)
DEAD_INVITATION = "This invitation is used or expired. If it made your account, sign in; if not, ask for another."
RESET_LINK_LIFE = timedelta(days=1)
DEAD_RESET_LINK = "This reset link is used or expired. If you set a password with it, sign in; if not, ask for another."


@transaction.atomic
def admin_without_password() -> User | None:
    """The admin to give a sign-in link at start-up, made if there is none. None once any admin has a password."""
    admins = list(User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk"))
    if not admins:
        admin = User(username=FIRST_USERNAME, role=Role.ADMIN)
        admin.set_unusable_password()
        admin.save()
        return admin
    return None if any(admin.has_usable_password() for admin in admins) else admins[0]


@transaction.atomic
def issue_sign_in_link(user: User) -> str:
    """A token that signs the user in once. It cancels their earlier ones."""
    user.sign_in_links.all().delete()
    token = secrets.token_urlsafe(32)
    SignInLink.objects.create(user=user, token_hash=_hash(token), expires_at=timezone.now() + SIGN_IN_LINK_LIFE)
    return token


def redeem_sign_in_link(token: str) -> User:
    link = _use(SignInLink.objects.filter(user__is_active=True), token)
    if link is None:
        raise Refusal("This sign-in link has been used or has expired. `gradeloop sign-in-link` prints a new one.")
    return link.user


@transaction.atomic
def issue_reset_link(admin: User, user: User) -> str:
    """A token with which the user can set a password once. Their old one works until then."""
    if not user.is_active:
        raise Refusal(f"{user.username} cannot sign in. Tick “Can sign in” first.")
    user.reset_links.all().delete()
    token, expires_at = secrets.token_urlsafe(32), timezone.now() + RESET_LINK_LIFE
    user.reset_links.create(created_by=admin, token_hash=_hash(token), expires_at=expires_at)
    record_change(admin, "Made a password reset link", user.username)
    return token


def find_reset_link(token: str) -> ResetLink | None:
    return _usable(_sound_reset_links()).filter(token_hash=_hash(token)).first()


@transaction.atomic
def reset_password(token: str, password: str) -> User:
    link = _use(_sound_reset_links(), token)
    if link is None:
        raise Refusal(DEAD_RESET_LINK)
    set_password(link.user, password)
    return link.user


def _sound_reset_links() -> QuerySet[ResetLink]:
    return ResetLink.objects.filter(user__is_active=True, created_by__is_active=True, created_by__role=Role.ADMIN)


def invite(inviter: User, role: str, note: str = "") -> str:
    token = secrets.token_urlsafe(32)
    expires_at = timezone.now() + INVITATION_LIFE
    Invitation.objects.create(role=role, note=note, created_by=inviter, token_hash=_hash(token), expires_at=expires_at)
    record_change(inviter, "Invited someone", note, details={"role": role})
    return token


def open_invitations() -> QuerySet[Invitation]:
    return _usable(Invitation.objects.filter(created_by__is_active=True, created_by__role=Role.ADMIN))


def find_invitation(token: str) -> Invitation | None:
    return open_invitations().filter(token_hash=_hash(token)).first()


@transaction.atomic
def accept_invitation(token: str, username: str, password: str | None) -> User:
    """With no password, the account signs in through single sign-on."""
    invitation = _use(open_invitations(), token)
    if invitation is None:
        raise Refusal(DEAD_INVITATION)
    user = create_account(username, invitation.role, password)
    record_change(user, "Joined", username, details={"role": user.role, "invited by": invitation.created_by.username})
    return user


def create_account(username: str, role: str, password: str | None) -> User:
    user = User(username=username, role=role)
    user.set_password(password)
    try:
        user.save()
    except IntegrityError:
        raise Refusal(f"Someone already has the name “{username}”.", field="username") from None
    return user


def revoke_invitation(invitation: Invitation) -> None:
    Invitation.objects.filter(pk=invitation.pk, used_at=None).delete()


def set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    user.reset_links.filter(used_at=None).delete()
    forget_tries(user.username)
    record_change(user, "Set their password", user.username)


@transaction.atomic
def change_access(user: User, role: str, *, is_active: bool) -> None:
    # Locked, so that two admins cannot each remove the other at once.
    admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    if admins == [user] and not (is_active and role == Role.ADMIN):
        raise Refusal(f"{user.username} is the only admin. Make someone else an admin first.")
    User.objects.filter(pk=user.pk).update(role=role, is_active=is_active)
    if not is_active:  # For good, so that enabling the account again revives nothing that may have been stolen.
        User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
        for credentials in (user.tokens, user.sign_in_links, user.reset_links):
            credentials.all().delete()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _usable(links: QuerySet[Link]) -> QuerySet[Link]:
    return links.filter(used_at=None, expires_at__gt=timezone.now())


def _use(links: QuerySet[Link], token: str) -> Link | None:
    link = _usable(links).filter(token_hash=_hash(token)).first()
    # Of two requests that race with one token, the conditional UPDATE lets only one through.
    if link is None or not links.model.objects.filter(pk=link.pk, used_at=None).update(used_at=timezone.now()):
        return None
    return link
