"""What a rank's share of an update measured, in a form that adds up over ranks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from workers.types import Update


@dataclass
class Tally:
    loss: float = 0.0
    sums: dict[str, tuple[float, float]] = field(default_factory=dict)  # Each with the tokens that it is over.
    updates: dict[int, Update] = field(default_factory=dict)  # By each rollout's place among this rank's.

    def add(self, name: str, total: float, tokens: float) -> None:
        earlier, earlier_tokens = self.sums.get(name, (0.0, 0.0))
        self.sums[name] = (earlier + total, earlier_tokens + tokens)


def metrics_of(tallies: Iterable[Tally]) -> dict[str, float]:
    """The loss, and each measure's mean over all ranks' tokens."""
    whole = Tally()
    for tally in tallies:
        whole.loss += tally.loss
        for name, (total, tokens) in tally.sums.items():
            whole.add(name, total, tokens)
    return {name: total / tokens for name, (total, tokens) in whole.sums.items() if tokens} | {"loss": whole.loss}
