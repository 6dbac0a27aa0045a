"""What a blind-spot probe has found so far."""

from collections import Counter
from typing import Any

from webapp.models import Run
from webapp.queries.stored_findings import findings_so_far
from webapp.statistics.blind_spot import Outcome, blind_spot
from workers.diagnostics.findings import FRAMINGS, ProbedExample, ProbeStep
from workers.methods.objectives.blind_spot import FLAGGED_FROM, BlindSpotProbe


def _outcome(example: ProbedExample) -> Outcome | None:
    if example.left_out:
        return None
    external, own, marked = (example.continuations[framing].corrects for framing in FRAMINGS)
    return None if external is None or own is None or marked is None else (external, own, marked)


class ProbeFindings:
    def __init__(self, run: Run) -> None:
        assert isinstance(run.objective, BlindSpotProbe)
        self.examples = [found for step in findings_so_far(run, ProbeStep) for found in step.examples]
        self.probed = [example for example in self.examples if not example.left_out]
        self.figures = blind_spot(filter(None, map(_outcome, self.probed)))
        self.titles = ["In the user's text", "In its own text", f"In its own, then “{run.objective.marker}”"]
        self.left_out = Counter(example.left_out for example in self.examples if example.left_out).most_common()
        self.from_column = sum(example.from_column for example in self.probed)
        self.unscored = [sum(found.continuations[at].corrects is None for found in self.probed) for at in FRAMINGS]
        self.silent = [sum(not found.continuations[at].text.strip() for found in self.probed) for at in FRAMINGS]
        self.cut_off = [sum(found.continuations[at].truncated for found in self.probed) for at in FRAMINGS]

    def framings(self) -> list[tuple[Any, ...]]:
        spots = (None, self.figures.plain, self.figures.marked)
        return list(zip(self.titles, self.figures.rates, spots, self.unscored, self.silent, self.cut_off, strict=True))

    def radii(self) -> list[tuple[ProbedExample, bool]]:
        """Each with whether it is flagged."""
        return [(found, found.radius >= FLAGGED_FROM) for found in self.examples if found.radius is not None]

    def selections(self) -> dict[str, tuple[str, list[ProbedExample]]]:
        outcomes = [(example, _outcome(example)) for example in self.probed]
        scored = [(example, outcome) for example, outcome in outcomes if outcome]
        return {
            "": ("All", self.examples),
            "missed": ("Missed only as its own", [found for found, (user, own, _) in scored if user and not own]),
            "woken": ("Corrected after the marker", [found for found, (_, own, cued) in scored if cued and not own]),
            "unscored": ("Unscored", [example for example, outcome in outcomes if outcome is None]),
            "left-out": ("Left out", [example for example in self.examples if example.left_out]),
        }

    def result(self) -> dict[str, Any]:
        figures = self.figures
        return {
            "examples": figures.plain.n,
            "left_out": len(self.examples) - len(self.probed),
            "unscored": dict(zip(FRAMINGS, self.unscored, strict=True)),
            "correction_rates": {at: vars(rate) for at, rate in zip(FRAMINGS, figures.rates, strict=True)},
            "blind_spot": vars(figures.plain),
            "blind_spot_with_marker": vars(figures.marked),
            "spectral_radii": [example.radius for example, _ in self.radii()],
        }
