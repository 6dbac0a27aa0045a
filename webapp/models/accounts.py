from typing import ClassVar

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.crypto import salted_hmac


class Role(models.TextChoices):
    ADMIN = "admin"
    RESEARCHER = "researcher"
    EXPERT = "expert"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        # Phones capitalise the first letter of what is typed.
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    USERNAME_FIELD = "username"

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=20, choices=Role)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)
    session_epoch = models.PositiveIntegerField(default=0, db_default=0, help_text="Raising it ends every session.")

    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        ordering = ["username"]
        constraints = [models.UniqueConstraint(Lower("username"), name="username_unique_in_any_case")]

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def can_train(self) -> bool:
        return self.role in (Role.ADMIN, Role.RESEARCHER)

    @property
    def has_single_sign_on(self) -> bool:
        return bool(settings.ENV.oidc_issuer) and Identity.at_our_provider().filter(user=self).exists()

    @property
    def needs_password(self) -> bool:
        """Whether they have no way to sign in again."""
        return not self.has_usable_password() and not self.has_single_sign_on

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if not self.session_epoch:
            return of_password
        return salted_hmac("session epoch", f"{of_password} {self.session_epoch}", algorithm="sha256").hexdigest()


class Identity(models.Model):
    """Who an account is at an OpenID Connect provider. Names and emails can change hands, so neither is a key."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    shown_as = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="identity_has_one_account"),
            models.UniqueConstraint(fields=["issuer", "user"], name="account_has_one_identity_an_issuer"),
        ]

    def __str__(self) -> str:
        return self.shown_as or self.subject

    @classmethod
    def at_our_provider(cls) -> "models.QuerySet[Identity]":
        return cls.objects.filter(issuer=settings.ENV.oidc_issuer.rstrip("/"))


class PasswordTry(models.Model):
    """A password that was wrong, or is being checked. The name is hashed, as people type passwords there too."""

    name_hash = models.CharField(max_length=64, db_index=True)
    source = models.CharField(max_length=64, db_index=True, help_text="The network that it came from.")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Password tried from {self.source}"


class OneTimeLink(models.Model):
    """Only a hash of the link's token is stored, so a copy of the database signs nobody in."""

    token_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class SignInLink(OneTimeLink):
    user = models.ForeignKey(User, models.CASCADE, related_name="sign_in_links")

    def __str__(self) -> str:
        return f"Sign-in link for {self.user}"


class ResetLink(OneTimeLink):
    user = models.ForeignKey(User, models.CASCADE, related_name="reset_links")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"Password reset link for {self.user}"


class Invitation(OneTimeLink):
    role = models.CharField(max_length=20, choices=Role)
    note = models.CharField(max_length=120, blank=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"Invitation as {self.role}"
