from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import WEIGHT, changed, number_in

_TIERS_NOTED = 20

Tiers = Mapping[str, Sequence[Example]]


class Balance(MakesData, ReadsData):
    """Stops the tiers with the most rows from crowding out the rest, by weighting or resampling the rows.

    By weakness, a row counts for 1 − the starting model's held-out accuracy on its tier. Equal gives every tier the
    same share. A weight that a row already has is multiplied, and the total stays as it was.
    """

    title = "Balance tiers"
    paper = "ISOPro"

    kind: Literal["balance"] = "balance"
    column: str = Field("tier", title="Tier column", min_length=1, max_length=200)
    remedy: Literal["weakness", "equal", "none"] = Field(
        "weakness",
        title="Balance by",
        description="Weakness favours tiers that the starting model fails. None only reports the shares.",
    )
    through: Literal["weights", "resampling"] = Field(
        "weights", title="Through", description="Only SFT and its variants read weights. Resampling repeats rows."
    )

    @property
    def baseline_column(self) -> str:
        return self.column if self.remedy == "weakness" else ""

    def needs(self) -> Needs:
        return Needs(frozenset({self.column}))

    def gives(self, shape: Shape) -> Shape:
        if self.remedy == "none":
            return shape
        return shape.changed(WEIGHT, replies=shape.replies) if self.through == "weights" else shape.changed()

    def perform(self, bench: Bench) -> list[Example]:
        before: dict[str, list[Example]] = defaultdict(list)
        for row in bench.rows():
            before[row.column(self.column) or ""].append(row)
        masses = _masses(before)
        after: Tiers = before
        if self.remedy != "none":
            factors = self._factors(masses, bench)
            after = _weighted(before, factors) if self.through == "weights" else _resampled(before, factors, bench)
        was, now = _shares(masses), _shares(_masses(after))
        for tier in sorted(before, key=lambda tier: -was[tier])[:_TIERS_NOTED]:
            bench.note(f"Share of “{tier}”", f"{was[tier]:.1%} before, {now[tier]:.1%} after")
        return [row for rows in after.values() for row in rows]

    def _factors(self, masses: Mapping[str, float], bench: Bench) -> dict[str, float]:
        """What each tier's rows are multiplied by."""
        if self.remedy == "equal":
            factors = {tier: 1 / mass if mass else 0.0 for tier, mass in masses.items()}
        else:
            factors = self._weaknesses(list(masses), bench)
        total = sum(factors[tier] * mass for tier, mass in masses.items())
        if not total:
            bench.note("Left as it was", "No tier would have any weight.")
            return dict.fromkeys(masses, 1.0)
        scale = sum(masses.values()) / total
        return {tier: factor * scale for tier, factor in factors.items()}

    def _weaknesses(self, tiers: Sequence[str], bench: Bench) -> dict[str, float]:
        accuracies = bench.baseline(self.column)
        for tier in tiers:
            if not 0 <= round(accuracies.get(tier, 0), 9) <= 1:
                raise Refusal(
                    f"Weakness needs a reward from 0 to 1, but the starting model scored {accuracies[tier]:g} on "
                    f"“{tier}”. Balance the tiers equally instead.",
                    "remedy",
                )
        if unknown := [tier for tier in tiers if tier not in accuracies]:
            bench.note("No held-out score, so taken as average", ", ".join(unknown[:_TIERS_NOTED]))
        average = fmean(accuracies.values() or [0])
        return {tier: max(round(1 - accuracies.get(tier, average), 9), 0) for tier in tiers}


def _weight(row: Example) -> float:
    weight = number_in(row, WEIGHT)
    return 1.0 if weight is None else max(weight, 0)


def _masses(tiers: Tiers) -> dict[str, float]:
    return {tier: sum(map(_weight, rows)) for tier, rows in tiers.items()}


def _shares(masses: Mapping[str, float]) -> dict[str, float]:
    total = sum(masses.values()) or 1
    return {tier: mass / total for tier, mass in masses.items()}


def _weighted(tiers: Tiers, factors: Mapping[str, float]) -> Tiers:
    """A tier with no weight is dropped, since it would cost a pass and teach nothing."""
    return {
        tier: [changed(row, without=(), **{WEIGHT: _weight(row) * factors[tier]}) for row in rows if factors[tier]]
        for tier, rows in tiers.items()
    }


def _resampled(tiers: Tiers, factors: Mapping[str, float], bench: Bench) -> Tiers:
    """No row is taken again until all of its tier have been. Running totals are rounded, so that no row is lost."""
    ends = map(round, accumulate((len(rows) * factors[tier] for tier, rows in tiers.items()), initial=0.0))
    drawn = {}
    for (tier, rows), (start, end) in zip(tiers.items(), pairwise(ends), strict=True):
        times, extra = divmod(end - start, len(rows))
        drawn[tier] = list(rows) * times + bench.random.sample(rows, extra)
    return drawn
