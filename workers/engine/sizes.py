"""The sizes that bound memory and leave the update alone. Work that runs out of memory is done again with half."""

import gc
from collections.abc import Callable
from typing import TypeVar

import torch

from workers.engine.failures import is_out_of_memory
from workers.engine.ranks import current_ranks
from workers.events import Event, Notice
from workers.folder import RunFolder
from workers.memory_limits import Size, TooLargeToGoOn, halved, record_limits
from workers.spec import RunSpec

Result = TypeVar("Result")
Lowered = Callable[[dict[Size, int]], None]


class Sizes:
    def __init__(self, spec: RunSpec) -> None:
        self.lowered: Lowered = lambda _sizes: None
        self.can_retry = True  # Not where a rank's work is interlocked with the others'.
        self._values: dict[Size, int] = {
            "micro_batch_tokens": spec.micro_batch_tokens,
            "sampling_batch": spec.sampling_batch,
        }
        self._agreed = dict(self._values)
        self._ranks = current_ranks()
        self._ranks.offer(self._lower_to)

    def record_in(self, folder: RunFolder, report: Callable[[Event], object]) -> None:
        def lowered(sizes: dict[Size, int]) -> None:
            report(Notice(text=record_limits(folder, sizes)))

        self.lowered = lowered

    def fit(self, size: Size, work: Callable[[int], Result]) -> Result:
        """`work` must begin by dropping whatever an earlier try left."""
        while True:
            try:
                return work(self._values[size])
            except Exception as error:
                if not is_out_of_memory(error) or (smaller := halved(size, self._values[size])) is None:
                    raise
                if not self.can_retry:
                    raise TooLargeToGoOn(size, smaller) from error
                self._values[size] = smaller
            gc.collect()  # Only now has the traceback let go of the tensors.
            torch.cuda.empty_cache()

    def agree(self) -> None:
        """The leader's, after work that fitted: every rank takes the smallest that any needed."""
        each = self._ranks.ask_all(self._lower_to, {})
        least = {size: min(values[size] for values in each) for size in self._values}
        if smaller := {size: value for size, value in least.items() if value < self._agreed[size]}:
            self._ranks.ask_all(self._lower_to, smaller)
            self._agreed = least
            self.lowered(smaller)

    def _lower_to(self, smaller: dict[Size, int]) -> dict[Size, int]:
        self._values |= smaller
        return self._values
