"""The smaller sizes that a run has had to take for lack of memory. They outlast the attempt, and change no update."""

from typing import Literal

from workers.folder import RunFolder
from workers.spec import RunSpec

Size = Literal["micro_batch_tokens", "sampling_batch"]

_LEAST: dict[Size, int] = {"micro_batch_tokens": 16, "sampling_batch": 1}
_UNITS: dict[Size, str] = {
    "micro_batch_tokens": "tokens per micro-batch",
    "sampling_batch": "rollouts per sampling batch",
}


class TooLargeToGoOn(Exception):
    """Memory ran out where the work cannot be done again, so the next attempt is to take a smaller size."""

    def __init__(self, size: Size, smaller: int) -> None:
        super().__init__(f"Out of memory. The next attempt takes {smaller:,} {_UNITS[size]}.")
        self.size = size
        self.smaller = smaller


def within_limits(folder: RunFolder, spec: RunSpec) -> RunSpec:
    recorded = folder.memory_limits()
    return spec.model_copy(
        update={size: min(recorded[size], getattr(spec, size)) for size in _LEAST if size in recorded}
    )


def halved(size: Size, in_use: int) -> int | None:
    """None where it can go no lower."""
    return max(in_use // 2, _LEAST[size]) if in_use > _LEAST[size] else None


def record_limits(folder: RunFolder, sizes: dict[Size, int]) -> str:
    """Returns the sentence to tell the user."""
    folder.write_memory_limits({**folder.memory_limits(), **{str(size): value for size, value in sizes.items()}})
    taken = " and ".join(f"{_UNITS[size]} lowered to {value:,}" for size, value in sizes.items())
    return f"The run ran out of memory, so it goes on with {taken}. Each step still covers the same batch."


def shrink_after_kill(folder: RunFolder, spec: RunSpec) -> str | None:
    """A killed engine cannot say what it was doing, so both sizes are halved. None where neither can go lower."""
    current = within_limits(folder, spec)
    used = (size for size in _LEAST if size not in spec.objective.ignores)
    smaller = {size: value for size in used if (value := halved(size, getattr(current, size)))}
    return record_limits(folder, smaller) if smaller else None
