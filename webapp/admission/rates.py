"""Counts requests in memory, so each web process counts for itself."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

_MOST_COUNTED = 50_000


class Rates:
    """A token bucket for each name: a minute's requests may come at once, and the allowance returns evenly."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._whole_at: OrderedDict[str, float] = OrderedDict()  # When each allowance is whole again.

    def wait_for(self, name: str, per_minute: int) -> int:
        """Seconds until there is room for a request, or 0 if there is now. 0 a minute is no limit."""
        if not per_minute:
            return 0
        used = self._whole_at.get(name, -math.inf) - self._clock()
        return math.ceil(round(max(0, used + 60 / per_minute - 60), 6))

    def count(self, name: str, per_minute: int) -> None:
        if per_minute:
            self._whole_at[name] = max(self._whole_at.pop(name, -math.inf), self._clock()) + 60 / per_minute
            if len(self._whole_at) > _MOST_COUNTED:
                self._whole_at.popitem(last=False)
