"""A ladder of opponents, which a policy climbs by winning."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel


class Ladder(BaseModel):
    rung: int = 0
    wins: list[bool] = []  # The latest games against this rung's opponent.
    posed: int = 0

    def opponent(self, skills: Sequence[float], games: int, win_rate: float) -> float:
        """The skill of the one to play now."""
        self.wins = self.wins[-games:]
        if len(self.wins) == games and fmean(self.wins) >= win_rate and self.rung + 1 < len(skills):
            self.rung, self.wins = self.rung + 1, []
        return skills[self.rung]
