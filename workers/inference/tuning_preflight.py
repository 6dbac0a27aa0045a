"""The checks before a launch on which layers it trains, and whether they can be quantised."""

from collections.abc import Callable

from transformers import PreTrainedModel

from workers.engine.layer_stack import layer_stack
from workers.engine.quantising import quantisable, require_bitsandbytes
from workers.failure import RunFailure
from workers.inference.requests import Finding
from workers.layers import layers_in_words
from workers.spec import RunSpec


def tuning_findings(spec: RunSpec, outline: PreTrainedModel) -> list[Finding]:
    """Memory can be estimated only if none is an error."""

    def layers() -> str:
        return f"The layers that it trains are {layers_in_words(spec.layers, len(layer_stack(outline)[1]))}."

    def quantisation() -> str:
        require_bitsandbytes()
        share = sum(quantisable(outline).values()) / outline.num_parameters()
        return f"{share:.0%} of the model's weights are held in four bits."

    findings = [_finding("Layers", layers)] if spec.used("layers") else []
    return findings + ([_finding("Quantisation", quantisation)] if spec.used("quantisation") != "none" else [])


def _finding(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject=subject, level="good", text=check())
    except RunFailure as failure:
        return Finding(subject=subject, level="error", text=str(failure))
