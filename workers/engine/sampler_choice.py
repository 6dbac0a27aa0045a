"""Chooses between vLLM and transformers for sampling."""

from dataclasses import dataclass
from importlib.util import find_spec

import torch
from transformers import PreTrainedModel

from workers.engine.architectures import longrope_threshold
from workers.engine.loading import context_length
from workers.failure import RunFailure
from workers.spec import RunSpec

VLLM_HOTTEST = 2
_TERMS_TOKENS = 1024
_WITHOUT_A_SERVER = "Clone it with “Devices for a vLLM server” at 0 and the sampler set to auto."
_FULL_SIZE_COPY = (
    "vLLM holds its own copy of the model at full size, so four bits save memory only in the trainer. "
    "If that copy does not fit, clone the run with the sampler set to transformers."
)


@dataclass(frozen=True)
class SamplerChoice:
    vllm_length: int | None = None  # The longest sequence that vLLM is to allow. None is transformers.
    notice: str = ""


def choose_sampler(
    spec: RunSpec, model: PreTrainedModel, longest_prompt: int, *, terms_ask_policy: bool = False
) -> SamplerChoice:
    has_server = bool(spec.used("sampler_devices"))
    if spec.sampler == "transformers" or (spec.sampler == "auto" and not (has_server or torch.cuda.is_available())):
        return SamplerChoice()
    needed = longest_prompt + spec.max_new_tokens
    if obstacle := _vllm_obstacle(model, needed, _hottest(spec)):
        if has_server:  # Falling back would leave its devices idle for the whole run.
            raise RunFailure(f"The run asks for a server of vLLM, {obstacle}.", _WITHOUT_A_SERVER)
        if spec.sampler == "vllm":
            raise RunFailure(f"The run asks for vLLM, {obstacle}.", "Clone it with the sampler set to auto.")
        return SamplerChoice(notice=f"Sampling is slow without vLLM, {obstacle}.")
    if has_server and not _can_send_weights():
        reason = "A vLLM server takes its weights from an NVIDIA GPU, and this worker has none that torch can use."
        raise RunFailure(reason, _WITHOUT_A_SERVER)
    # vLLM reserves memory by length, so it gets what this run needs, with room for prompts that went unmeasured.
    room = longest_prompt + spec.extra_context
    if terms_ask_policy:  # Such a term may put a whole reply into a prompt of its own.
        room += spec.max_new_tokens + _TERMS_TOKENS
    limits = (needed + room, context_length(model), longrope_threshold(model))
    notice = _FULL_SIZE_COPY if spec.used("quantisation") != "none" else ""
    return SamplerChoice(min(limit for limit in limits if limit), notice)


def _can_send_weights() -> bool:
    """TRL sends them by NCCL alone."""
    return torch.cuda.is_available()


def _hottest(spec: RunSpec) -> float:
    """An objective that only samples has temperatures of its own."""
    own = [
        getattr(spec.objective, name) for name in ("temperature", "top_temperature") if hasattr(spec.objective, name)
    ]
    return float(max(own, default=spec.used("temperature")))


def _vllm_obstacle(model: PreTrainedModel, needed: int, temperature: float) -> str | None:
    if find_spec("vllm") is None:
        return "which is not installed on this worker (it comes with Gradeloop's `gpu` extra)"
    if temperature > VLLM_HOTTEST:
        return f"which takes no temperature over {VLLM_HOTTEST}"
    if type(model).__name__ not in (model.config.architectures or ()):
        return "which would load this model as another class, that cannot take the trained weights"
    threshold = longrope_threshold(model)
    if threshold and needed > threshold:
        # It would use the long-context frequencies at every length, where transformers does so only past this one.
        return f"which computes this model differently from the trainer once sequences can pass {threshold:,} tokens"
    return None
