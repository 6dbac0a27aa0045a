"""The models that this process holds. Those with one base share its weights."""

import copy
import ctypes
import gc
import json
import os
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

import torch
from safetensors import SafetensorError, safe_open
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewards.loading_lock import LOADING
from rewards.local_models.files import folder_state
from workers.engine.loading import explaining, latest_revision, load_model, load_tokenizer, uses_bfloat16
from workers.inference.shelf import IDLE_SECONDS_VARIABLE, Shelf
from workers.lineage import ADAPTER_CONFIG, lineage
from workers.spec import RunSpec

_MODELS_HELD = 2


@dataclass(frozen=True)
class Held:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    base: PreTrainedModel  # Owns the weights. It lives for as long as a model stands on it.


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    # This process tells glibc to keep what is freed.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


_shelf: Shelf[Held] = Shelf(_MODELS_HELD, float(os.environ.get(IDLE_SECONDS_VARIABLE, 300)), _free_memory)
_bases: WeakValueDictionary[Hashable, PreTrainedModel] = WeakValueDictionary()


def borrowed_model(spec: RunSpec, report: Callable[[str], None], revision: str = "") -> AbstractContextManager[Held]:
    def load() -> Held:
        report(f"Loading {'the model' if Path(spec.model).is_absolute() else spec.model}")
        with LOADING:
            return _load(spec, revision)

    return _shelf.lend((_key(spec), revision), load, lambda: report("Waiting for another reply to end"))


def _key(spec: RunSpec) -> Hashable:
    files = folder_state(spec.model) if Path(spec.model).is_dir() else ""
    return spec.model, files, uses_bfloat16(spec) and spec.tuning == "lora", spec.used("quantisation")


def _load(spec: RunSpec, revision: str) -> Held:
    """The last adapter is left unmerged, which is how its run, and PEFT, compute with it."""
    made_of = lineage(spec.model)
    with explaining(made_of.base):
        made_of = replace(made_of, revision=revision or made_of.revision or latest_revision(made_of.base))
    if spec.used("quantisation") != "none":  # A run's preflight, which rounds its adapters with the rest.
        model, tokenizer, _ = load_model(spec, made_of.revision)
        return Held(model.eval(), tokenizer, model)
    adapter = made_of.adapters[-1] if made_of.adapters and _leaves_its_base_alone(made_of.adapters[-1]) else None
    beneath = spec.model_copy(update={"model": str([made_of.base, *made_of.adapters][-2])}) if adapter else spec
    key = _key(beneath), made_of.revision
    if (base := _bases.get(key)) is None:
        base = _bases[key] = load_model(beneath, made_of.revision)[0].requires_grad_(False)
    model = _with_the_same_weights(base)
    if adapter:
        from peft import PeftModel  # It is slow to import, and whole weights do not need it.

        with explaining(str(adapter)):
            model = PeftModel.from_pretrained(model, str(adapter), torch_device="cpu").get_base_model()
    return Held(model.eval(), load_tokenizer(made_of), base)


def _leaves_its_base_alone(adapter: Path) -> bool:
    """Some adapters bring whole layers, or start by changing the base's weights, as PiSSA does."""
    try:
        with safe_open(adapter / "adapter_model.safetensors", "pt") as weights:
            names = weights.keys()
    except (OSError, SafetensorError):  # Merging it will say what is wrong.
        return False
    config = json.loads((adapter / ADAPTER_CONFIG).read_bytes())
    starts_plainly = config.get("init_lora_weights", True) in (True, False, "gaussian")
    return starts_plainly and all(name.endswith((".lora_A.weight", ".lora_B.weight")) for name in names)


def _with_the_same_weights(base: PreTrainedModel) -> PreTrainedModel:
    """Layers and settings of its own, so that it can take an adapter and run while another copy does."""
    shared = {id(weights): torch.nn.Parameter(weights.data, requires_grad=False) for weights in base.parameters()}
    return copy.deepcopy(base, shared)
