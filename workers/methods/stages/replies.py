"""What a row says of its reply, whether a stage wrote it or it is a spreadsheet's text."""

from rewards.types import Example
from workers.rows import CUT_OFF, REWARD, number_in

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_ROUNDING = 1e-9  # A weighted mean of full marks can fall just short of 1.


def reward_in(row: Example) -> float | None:
    """None for a reply that was not scored, which is neither a pass nor a failure."""
    return _amount(row, REWARD)


def is_cut_off(row: Example) -> bool:
    return bool(_amount(row, CUT_OFF))


def reaches(reward: float, threshold: float) -> bool:
    return reward >= threshold - _ROUNDING


def _amount(row: Example, column: str) -> float | None:
    return _TRUTHS.get((row.column(column) or "").strip().casefold(), number_in(row, column))
