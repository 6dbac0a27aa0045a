"""Launches that may be sent twice."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from django.db import transaction

from rewards.refusals import Refusal
from webapp.models import IdempotencyKey, Run, User

HEADER = "Idempotency-Key"


@transaction.atomic
def launch_once(user: User, key: str, request: Any, launch: Callable[[], Run]) -> tuple[Run, bool]:
    """The run, and whether this call made it. `request` is any JSON that says what was asked for.

    The key and the run are committed together, so a refused launch leaves the key free. Of two requests that race,
    the second waits for the first at the key's unique index (on SQLite, for the write lock), and then finds its row.
    """
    digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    record, is_new = IdempotencyKey.objects.get_or_create(user=user, key=key, defaults={"request_digest": digest})
    if record.request_digest != digest:
        raise Refusal("You have used this key for a different request. Send that one again, or use a new key.", HEADER)
    if record.run is None:
        record.run = launch()
        record.save(update_fields=["run"])
    return record.run, is_new
