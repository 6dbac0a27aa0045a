"""Sends two models' answers to experts, with nothing to tell whose is whose."""

import random
from collections.abc import Iterable

from django.db import transaction

from rewards.refusals import Refusal
from rewards.types import Example
from webapp.actions.items import add_questions
from webapp.actions.queues import create_queue
from webapp.models import BlindTest, User
from webapp.queries.blind_tests import pool_of, shown_answer
from webapp.queries.pairing import Pairing
from webapp.review.questions import Questions
from workers.judgements import Question

_WHY = "Drawn at random from the examples that the two models answered differently."


def start_blind_test(
    pairing: Pairing,
    name: str,
    experts: Iterable[User],
    pairs: int,
    user: User | None,
    *,
    overlap: int = 1,
    guidelines: str = "",
    show_reference: bool = False,
) -> BlindTest:
    """The pairs are drawn without regard to their scores, so that the win rate is a check on the reward."""
    for side in (pairing.first, pairing.second):
        if not side.run.has_ended and not side.is_whole:
            raise Refusal(f"“{side.run.name}” is still answering. Ask experts once it has finished.")
    pool = pool_of(pairing)
    if not pool.differing:
        cause = "Their answers are identical" if pool.identical else "They answered no example in common"
        raise Refusal(f"{cause}, so experts have nothing to choose between.")
    if not 1 <= pairs <= len(pool.differing):
        raise Refusal(f"Choose from 1 to {len(pool.differing):,}, the number of answers that differ.", "pairs")
    questions = [
        Question(
            Example.model_validate({"prompt": shown.first.prompt, "reference": shown.first.reference}),
            (shown_answer(shown.first), shown_answer(shown.second)),
            "blind_comparison",
            _WHY,
        )
        for shown in pairing.side_by_side(random.sample(pool.differing, pairs))
        if shown.first and shown.second
    ]
    asked = Questions(unit="pair", spans=False, show_reference=show_reference)
    settings = {"guidelines": guidelines, "overlap": overlap, "budget": pairs * overlap, "audit_share": 0}
    with transaction.atomic():
        queue = create_queue(None, name, asked, experts, user, blind=True, **settings)
        add_questions(queue, questions)
        return BlindTest.objects.create(
            queue=queue,
            created_by=user,
            first=pairing.first.key,
            second=pairing.second.key,
            first_label=pairing.labels[0],
            second_label=pairing.labels[1],
            paired=len(pool.differing) + pool.identical,
            identical=pool.identical,
        )
