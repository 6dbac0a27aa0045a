"""Where the time of a run's recent steps went."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from webapp.models import Run, StepMetrics
from workers.timing import PARTS, RECORDING, SAMPLING, SCORING

_RECENT_STEPS = 20
_MUCH_WAITING = 0.3
_MUCH_RECORDING = 0.1
_TOO_SMALL_TO_SHOW = 0.005


@dataclass(frozen=True)
class Part:
    label: str
    seconds: float
    share: float
    colour: int


@dataclass(frozen=True)
class StepTime:
    steps: int
    seconds: float
    parts: list[Part]
    advice: str

    @property
    def bar(self) -> list[tuple[Part, str, str]]:
        """Each part with its start and its width, as percentages of the bar."""
        widths = [max(part.share, _TOO_SMALL_TO_SHOW) for part in self.parts]
        whole = sum(widths)
        return [
            (part, f"{sum(widths[:at]) / whole:.2%}", f"{widths[at] / whole:.2%}") for at, part in enumerate(self.parts)
        ]


def step_time(run: Run, recent: Sequence[StepMetrics]) -> StepTime | None:
    """The mean of the recent steps that were timed as the latest was. None if its parts were not timed."""
    names = [name for name in PARTS if recent and name in recent[-1].values]
    if not names:
        return None
    timed = [row for row in recent[-_RECENT_STEPS:] if all(name in row.values for name in names)]
    means = {name: fmean(row.values[name] for row in timed) for name in names}
    seconds = fmean(row.seconds for row in timed)
    whole = max(seconds, sum(means.values()))
    if whole <= 0:
        return None
    parts = [Part(PARTS[name], mean, mean / whole, list(PARTS).index(name)) for name, mean in means.items()]
    if (rest := whole - sum(means.values())) >= _TOO_SMALL_TO_SHOW * whole:
        label = "Everything else" if names == [SAMPLING] else "Other work"
        parts.append(Part(label, rest, rest / whole, 5))
    return StepTime(len(timed), seconds, parts, _advice(run, {name: mean / whole for name, mean in means.items()}))


def _advice(run: Run, shares: dict[str, float]) -> str:
    if shares.get(SCORING, 0) >= _MUCH_WAITING:
        waiting = f"The device waits for scores {shares[SCORING]:.0%} of the time."
        if not run.is_steered or run.objective.has_second_role or run.spec.used("overlap") == "step":
            return f"{waiting} A faster reward, or more judge calls at once, would shorten the wait."
        if run.spec.used("overlap") == "none":
            return f"{waiting} Set “Overlap” to scoring in a clone, and replies are scored as they end."
        return f"{waiting} Set “Overlap” to step in a clone, and it samples the next step meanwhile."
    if shares.get(RECORDING, 0) >= _MUCH_RECORDING:
        return f"Recording takes {shares[RECORDING]:.0%} of the time. The disk that holds its folder may be slow."
    return ""
