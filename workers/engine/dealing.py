"""Divides a step's work among ranks. Neighbours stay together, so few prompts are computed on two devices."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TypeVar

from workers.pipeline import Lesson

Item = TypeVar("Item")


def deal(items: Sequence[Item], count: int, cost: Callable[[Item], int] = lambda _item: 1) -> list[list[Item]]:
    """`count` runs, in order, of about equal cost. Some may be empty."""
    costs = [cost(item) for item in items]
    hands: list[list[Item]] = [[] for _ in range(count)]
    total, spent = sum(costs), 0
    for item, own in zip(items, costs, strict=True):
        hands[(2 * spent + own - 1) * count // (2 * total)].append(item)
        spent += own
    return hands


def deal_lessons(lessons: Sequence[Lesson], count: int) -> list[list[Lesson]]:
    """By tokens. Each share keeps its weight in the whole step, so the ranks' gradients simply add up."""
    if count == 1:
        return [list(lessons)]
    shares = [(number, share) for number, lesson in enumerate(lessons) for share in lesson.shares]

    def cost(number: int, tokens: int) -> int:
        return tokens + len(lessons[number].prompt_ids) // len(lessons[number].shares)

    return [
        [
            Lesson(lessons[number].prompt_ids, [share for _, share in own])
            for number, own in groupby(hand, key=lambda numbered: numbered[0])
        ]
        for hand in deal(shares, count, lambda numbered: cost(numbered[0], len(numbered[1].rollout.token_ids)))
    ]
