"""Turns an exception into a plain reason and what to change."""

from collections.abc import Iterator

from workers.failure import RunFailure, out_of_memory
from workers.full_disk import disk_is_full, says_disk_is_full

_TRAINING_STACK = frozenset({"torch", "transformers", "trl", "peft", "datasets", "accelerate"})
# torch on the CPU, and vLLM, raise only general exception types for a lack of memory.
_MEMORY_PHRASES = ("out of memory", "can't allocate memory", "cannot allocate memory", "bad_alloc")
_VLLM_MEMORY_PHRASES = ("no available memory for the cache", "available kv cache memory", "free memory on device")
_LOST_PHRASES = ("connection closed by peer", "connection reset by peer", "broken pipe", "remote process exited")


def describe_failure(error: BaseException) -> RunFailure:
    if isinstance(error, RunFailure):
        return error
    if known := resource_failure(error):
        return known
    if isinstance(error, ModuleNotFoundError) and error.name in _TRAINING_STACK:
        return RunFailure(
            f"This worker cannot train, because {error.name} is not installed.",
            "Install Gradeloop with its `train` extra there; `make install` does that.",
        )
    return RunFailure(
        f"The engine stopped on an unexpected error: {type(error).__name__}: {first_line(error)}",
        "The log has the details. Resume to try again from the last checkpoint.",
    )


def resource_failure(error: BaseException) -> RunFailure | None:
    """The failure for a lack of memory or disk anywhere among the error's causes."""
    for cause in causes(error):
        text = str(cause).lower()
        if any(phrase in text for phrase in _VLLM_MEMORY_PHRASES):
            return RunFailure(
                f"vLLM could not get the memory it needs: {first_line(cause)}",
                "Clone the run with another “GPU memory for vLLM”, a lower “Max new tokens”, or a smaller model.",
            )
        if isinstance(cause, MemoryError) or any(phrase in text for phrase in _MEMORY_PHRASES):
            return out_of_memory()
        if says_disk_is_full(cause):
            return disk_is_full()
    return None


def is_out_of_memory(error: BaseException) -> bool:
    """Of a kind that a smaller batch may cure."""
    failure = resource_failure(error)
    return failure is not None and failure.reason == out_of_memory().reason


def has_lost_a_rank(error: BaseException) -> bool:
    """gloo and NCCL have no exception type for it."""
    text = str(error).lower()
    is_collective = isinstance(error, RuntimeError) and ("gloo" in text or "nccl" in text)
    return is_collective and any(phrase in text for phrase in _LOST_PHRASES)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300]
