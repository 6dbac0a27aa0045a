"""Replies that are each marked correct or not. Correctness decides their order, and a preference only breaks ties."""

from collections.abc import Iterable, Sequence

Mark = bool | None  # None is “can't tell”.


def places(keys: Sequence[float]) -> tuple[int, ...]:
    """Lowest first, and counted as in a race, so that two experts who mean one order give the same numbers."""
    return tuple(1 + sum(other < key for other in keys) for key in keys)


def contradicts(ranks: Sequence[int], marks: Sequence[Mark]) -> bool:
    """Whether a reply that is marked correct fails to beat one that is not."""
    placed = list(zip(ranks, marks, strict=False))
    return any(place >= its for place, mark in placed if mark for its, other in placed if not other)


def majority(marks: Iterable[Mark]) -> Mark:
    """None on a tie, or if nobody could tell."""
    lead = sum(1 if mark else -1 for mark in marks if mark is not None)
    return lead > 0 if lead else None
