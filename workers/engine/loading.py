"""Loads the model and its tokenizer, and says plainly why when that cannot be done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, LocalEntryNotFoundError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import cached_file

from rewards.remote_code import HOW_TO_ALLOW, is_for_lack_of_trust, remote_code_allowed
from workers.engine.failures import causes, first_line, resource_failure
from workers.engine.quantising import quantise, require_bitsandbytes
from workers.failure import RunFailure
from workers.lineage import Lineage, lineage
from workers.spec import STARTER_MODEL, RunSpec

_CHOOSE_ANOTHER = f"Choose a text-generation model, such as {STARTER_MODEL}."


def uses_bfloat16(spec: RunSpec) -> bool:
    if spec.precision == "auto":
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return spec.precision == "bfloat16"


def autocast(spec: RunSpec) -> torch.autocast:
    return torch.autocast("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16, enabled=uses_bfloat16(spec))


def load_model(spec: RunSpec, trained_from: str | None) -> tuple[PreTrainedModel, PreTrainedTokenizerBase, str | None]:
    """Also returns a hub model's revision. A resumed run passes it back, in case the hub's copy has since changed."""
    # Weights that are trained stay in float32 under autocast: a small update rounds to nothing in bfloat16.
    dtype = torch.bfloat16 if uses_bfloat16(spec) and spec.tuning == "lora" else torch.float32
    made_of = lineage(spec.model)
    if spec.used("quantisation") != "none":  # Before the weights are fetched.
        require_bitsandbytes()
    model, revision = load_lineage(replace(made_of, revision=trained_from or made_of.revision), dtype)
    tokenizer = load_tokenizer(replace(made_of, revision=revision))
    if not tokenizer.encode("a", add_special_tokens=False):
        raise RunFailure(f"“{spec.model}” has no tokenizer.", "Save the tokenizer's files beside the model's.")
    if tokenizer.eos_token_id is None:
        raise RunFailure(f"“{spec.model}” has no end-of-text token, so it cannot end an answer.", _CHOOSE_ANOTHER)
    return on_device(model, spec), tokenizer, revision


def on_device(model: PreTrainedModel, spec: RunSpec) -> PreTrainedModel:
    """Quantised on the way, if the run asks for that."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if spec.used("quantisation") != "none":
        quantise(model, device)
    return model.to(device)


def load_lineage(made_of: Lineage, dtype: torch.dtype) -> tuple[PreTrainedModel, str | None]:
    """The base with its adapters merged in, on the CPU, and the base's revision."""
    with explaining(made_of.base):
        revision = made_of.revision or latest_revision(made_of.base)
        model, report = AutoModelForCausalLM.from_pretrained(
            made_of.base, dtype=dtype, use_safetensors=True, output_loading_info=True, **loading_options(made_of)
        )
    if missing := sorted(report["missing_keys"]):
        reason = f"“{made_of.base}” lacks weights that generating text needs, such as {missing[0]}."
        raise RunFailure(reason, _CHOOSE_ANOTHER)
    for position, adapter in enumerate(made_of.adapters):
        model = _merged(model, adapter, seed=position)
    return model, revision


def load_tokenizer(made_of: Lineage) -> PreTrainedTokenizerBase:
    with explaining(made_of.base):
        if made_of.tokenizer_folder:
            return AutoTokenizer.from_pretrained(made_of.tokenizer_folder, trust_remote_code=remote_code_allowed())
        return AutoTokenizer.from_pretrained(made_of.base, **loading_options(made_of))


def loading_options(made_of: Lineage) -> dict[str, Any]:
    is_pinned = made_of.revision and made_of.revision != latest_revision(made_of.base)
    return {"trust_remote_code": remote_code_allowed(), "revision": made_of.revision if is_pinned else None}


def latest_revision(name: str) -> str | None:
    # The hub's cache keeps each revision in a folder named for its commit.
    return None if Path(name).is_dir() else Path(cached_file(name, "config.json")).parent.name


def _merged(model: PreTrainedModel, adapter: Path, seed: int) -> PreTrainedModel:
    from workers.engine.merging import merge_adapter  # PEFT is slow to import, and sampling may not need it.

    try:
        if not (adapter / "adapter_model.safetensors").is_file():
            raise ValueError("It has no adapter_model.safetensors.")
        return merge_adapter(model, adapter, seed)
    except Exception as error:
        reason = f"The adapter in {adapter} could not be merged into its model: {first_line(error)}"
        raise resource_failure(error) or RunFailure(reason, "Name a LoRA adapter that PEFT saved.") from error


def load_outline(name: str, kind: Any = AutoModelForCausalLM) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The model's layers with no weights in them, which takes no memory and downloads only its small files."""
    return bare_outline(name, kind), load_tokenizer(lineage(name))


def bare_outline(name: str, kind: Any) -> PreTrainedModel:
    made_of = lineage(name)
    with explaining(made_of.base):
        config = AutoConfig.from_pretrained(made_of.base, **loading_options(made_of))
        with torch.device("meta"):
            return kind.from_config(config, trust_remote_code=remote_code_allowed())


def context_length(model: PreTrainedModel) -> int | None:
    """How many tokens the model can attend to; None for one with no such limit."""
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


@contextmanager
def explaining(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise resource_failure(error) or _loading_failure(name, error) from error


def _loading_failure(name: str, error: Exception) -> RunFailure:
    token_advice = "check that HF_TOKEN is that account's" if os.environ.get("HF_TOKEN") else "set HF_TOKEN"
    chain = list(causes(error))
    if Path(name).is_absolute() and not Path(name, "config.json").is_file():
        return RunFailure(
            f"There is no model in the folder {name}: it has no config.json.",
            "Name a folder that `save_pretrained` wrote and that the worker can read.",
        )
    if any(isinstance(cause, GatedRepoError) for cause in chain):
        return RunFailure(
            f"The model “{name}” is gated, and this worker has no access to it.",
            f"Accept its terms on Hugging Face, {token_advice} where the worker runs, restart it, and resume.",
        )
    if any(map(is_for_lack_of_trust, chain)):
        return RunFailure(f"“{name}” needs code of its own, which is not allowed.", f"{_CHOOSE_ANOTHER} {HOW_TO_ALLOW}")
    if "safetensors" in str(error) and isinstance(error, OSError):
        return RunFailure(
            f"“{name}” has no weights in the safetensors format, which is the only one that is safe to load.",
            "Save the model again with `save_pretrained`, or choose another.",
        )
    refused = (cause for cause in chain if isinstance(cause, HfHubHTTPError))
    if any(cause.response.status_code in (401, 403, 404) for cause in refused) or any(
        isinstance(cause, HFValidationError) for cause in chain
    ):
        return RunFailure(
            f"No model named “{name}” was found on Hugging Face.",
            f"Check the spelling: names look like {STARTER_MODEL}. For a private model, {token_advice}.",
        )
    if any(isinstance(cause, LocalEntryNotFoundError | HfHubHTTPError) for cause in chain):
        return RunFailure(
            f"The model “{name}” is not on this machine, and could not be fetched from Hugging Face.",
            "Check the name and the worker's connection, or download the model and name its folder.",
        )
    return RunFailure(
        f"The model “{name}” could not be loaded: {first_line(error)}",
        f"Choose a text-generation model that transformers supports, such as {STARTER_MODEL}.",
    )
