"""Rewards for a game's moves, given only once it is over (arXiv:2606.00017)."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

ILLEGAL = -1.0


@dataclass(frozen=True)
class Move:
    player: str
    action: str
    legal: bool = True
    awaits: frozenset[str] = frozenset()  # The later events without which its worth is unknown.


def attribute(moves: Iterable[Move], happened: Collection[str], outcomes: Mapping[str, float]) -> list[float | None]:
    """None is for a move that can be neither credited nor blamed."""

    def reward(move: Move) -> float | None:
        if not move.legal:
            return ILLEGAL
        return outcomes.get(move.player) if move.awaits.issubset(happened) else None

    return list(map(reward, moves))
