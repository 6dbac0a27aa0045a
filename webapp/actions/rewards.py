import hashlib
import json
from typing import Any

from django.db import transaction

from rewards.spec import RewardSpec
from webapp.models import Reward, RewardVersion, User
from webapp.queries.names import free_name
from webapp.text import storable


def stored_form(spec: RewardSpec) -> tuple[dict[str, Any], str]:
    """A version's definition and digest."""
    definition = storable(spec.model_dump(mode="json"))
    return definition, hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


@transaction.atomic
def save_reward(
    spec: RewardSpec, name: str, user: User | None = None, *, into: Reward | None = None, reuse: bool = False
) -> RewardVersion:
    """Store the terms as a new reward, or as the next version of `into` if they differ from its latest.

    With `reuse`, an existing version with the same terms is returned instead, whatever it is called.
    """
    definition, digest = stored_form(spec)
    if reuse and (existing := RewardVersion.objects.filter(digest=digest, reward__archived=False).first()):
        return existing

    reward = Reward(created_by=user) if into is None else Reward.objects.select_for_update().get(pk=into.pk)
    if name != reward.name:
        reward.name = free_name(Reward, name)
    reward.save()
    latest = reward.versions.first()
    if latest and latest.digest == digest:
        return latest
    number = latest.number + 1 if latest else 1
    return RewardVersion.objects.create(
        reward=reward, number=number, digest=digest, definition=definition, created_by=user
    )
