"""The exchange with an OpenID Connect provider. Authlib checks the state, nonce, signature, issuer and audience."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from joserfc.errors import JoseError

from rewards.refusals import Refusal
from webapp.actions.identities import Visitor
from webapp.addresses import public_link
from webapp.text import storable

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10
_LONGEST_CLAIM = 255


def provider_address(request: HttpRequest) -> str:
    """Where to send the browser. The session keeps what the answer is checked against."""
    client, back = _client(), public_link(request, reverse("single_sign_on_return"))
    with _as_refusal():
        started = client.create_authorization_url(back)
    client.save_authorize_data(request, redirect_uri=back, **started)
    return started["url"]


def vouched_visitor(request: HttpRequest) -> Visitor:
    if request.GET.get("error") == "access_denied":
        raise Refusal("The sign-on provider did not let you in.")
    with _as_refusal():
        claims = _client().authorize_access_token(request).get("userinfo") or {}
    subject = claims.get("sub")
    if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_CLAIM and subject == storable(subject)):
        raise Refusal("The sign-on provider did not say who you are.")
    name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or subject
    return Visitor(subject, storable(str(name))[:_LONGEST_CLAIM])


def _client() -> Any:
    env = settings.ENV
    return OAuth().register(
        "provider",
        client_id=env.oidc_client_id,
        client_secret=env.oidc_client_secret or None,
        server_metadata_url=f"{env.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "default_timeout": _PATIENCE_SECONDS,
        },
    )


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise Refusal("That sign-in was begun in another browser, or too long ago. Try again.") from None
    except (AuthlibBaseError, JoseError, OSError, RuntimeError, ValueError) as error:  # requests raises OSErrors.
        logger.warning("Single sign-on failed: %r", error)
        raise Refusal("Single sign-on failed. Try again, or ask an admin: the server's log has the cause.") from None
