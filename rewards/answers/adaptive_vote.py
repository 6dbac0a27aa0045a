"""A vote in which each answer counts by its stated confidence, and which ends once one is far enough ahead."""

from collections import defaultdict

from rewards.answers.voting import tally

USUAL_LEAD = 0.9

_DIGITS = 9  # So that 0.6 + 0.3 is a lead of 0.9.


class AdaptiveVote:
    """For one example. An answer with no confidence only breaks ties, so with none at all it is a majority vote."""

    def __init__(self, lead: float) -> None:
        self._lead = lead
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._voters: defaultdict[str, list[int]] = defaultdict(list)
        self.drawn = 0

    def add(self, answer: str, confidence: float | None) -> None:
        """An empty answer is a draw with no vote."""
        for normalised, _ in tally([answer]):
            self._totals[normalised] += confidence or 0
            self._voters[normalised].append(self.drawn)
        self.drawn += 1

    @property
    def is_settled(self) -> bool:
        first, second, *_ = [*sorted(self._totals.values(), reverse=True), 0, 0]
        return round(first - second, _DIGITS) >= self._lead

    def winners(self) -> list[int]:
        """The draws that gave the leading answer, or any of those that tie for the lead."""
        standing = {answer: (round(self._totals[answer], _DIGITS), len(at)) for answer, at in self._voters.items()}
        best = max(standing.values(), default=None)
        return [at for answer, voters in self._voters.items() if standing[answer] == best for at in voters]
