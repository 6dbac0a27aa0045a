"""Queues the two evaluations that a comparison needs."""

from typing import Any

from django.db import transaction

from rewards.refusals import Refusal
from webapp.actions.evaluations import hidden_for, launch_evaluation
from webapp.candidates import Candidate
from webapp.models import DatasetVersion, Evaluation, RewardVersion, User


@transaction.atomic
def evaluate_both(
    first: Candidate,
    second: Candidate,
    dataset: DatasetVersion,
    reward: RewardVersion,
    user: User | None,
    **chosen: Any,
) -> list[Evaluation]:
    """With the same examples, settings, seed and hidden columns. Both are queued, or neither."""
    chosen = hidden_for(first, dataset) | hidden_for(second, dataset) | chosen
    launched = []
    for field, candidate in (("first", first), ("second", second)):
        try:
            launched.append(launch_evaluation(candidate, dataset, reward, user=user, **chosen))
        except Refusal as refusal:
            raise Refusal(refusal.message, field if refusal.field == "model" else refusal.field) from None
    return launched
