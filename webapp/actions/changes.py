"""Writing the audit log."""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from webapp.models.accounts import User
from webapp.models.changes import Change, Via
from webapp.text import storable

_LONGEST_TEXT = 300


@dataclass
class Origin:
    """The request that is being answered."""

    via: Via
    address: str
    user: User | None = None
    is_recorded: bool = False


current_origin: ContextVar[Origin | None] = ContextVar("current_origin", default=None)


def acting_user() -> User | None:
    origin = current_origin.get()
    return origin.user if origin else None


def record_change(
    user: User | None, action: str, subject: str = "", *, link: str = "", details: dict[str, Any] | None = None
) -> None:
    """Outside a request, a user of None is the command line. Give it no secret, and no example's text.

    A detail that changed is `{"before": …, "after": …}`.
    """
    origin = current_origin.get() or Origin(Via.COMMAND_LINE, "")
    Change.objects.create(
        user=user,
        via=origin.via,
        address=origin.address,
        action=action,
        subject=storable(subject)[:_LONGEST_TEXT],
        link=link if len(link) <= _LONGEST_TEXT else "",
        details=storable(json.loads(json.dumps(details or {}, default=str), parse_constant=str)),
    )
    origin.is_recorded = True
