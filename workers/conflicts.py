"""Settings of a run that are each valid, and cannot work together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import ValidationError
from pydantic_core import InitErrorDetails

if TYPE_CHECKING:
    from workers.spec import RunSpec


def refuse_conflicts(spec: RunSpec) -> None:
    """Raises a ValidationError, which unlike a ValueError can put each fault at its field."""
    faults = [
        InitErrorDetails(type="value_error", loc=(name,), input=getattr(spec, name), ctx={"error": ValueError(message)})
        for name, message in _conflicts(spec)
    ]
    if faults:
        raise ValidationError.from_exception_data(type(spec).__name__, faults)


def _conflicts(spec: RunSpec) -> Iterator[tuple[str, str]]:
    for method in spec.methods():
        yield from method.conflicts(spec)
    if spec.used("quantisation") != "none":
        if spec.used("tuning") == "full":
            yield "quantisation", "Weights in four bits cannot be trained. Choose LoRA, or no quantisation."
        if spec.used("parallelism") == "fsdp":
            advice = "Set “Across devices” to data, or choose no quantisation."
            yield "quantisation", f"fsdp cannot divide weights that are held in four bits. {advice}"
    if spec.used("sampler_devices"):
        if spec.used("sampler") == "transformers":
            advice = "Set the sampler to vllm or auto, or set this to 0."
            yield "sampler_devices", f"The transformers sampler runs on the devices that train. {advice}"
        if spec.used("vllm_sleep"):
            advice = "Turn this off, or set “Devices for a vLLM server” to 0."
            yield "vllm_sleep", f"A vLLM server has devices of its own, and does not sleep. {advice}"
