"""Writes a checkpoint as files for plain transformers, PEFT and vLLM. Only what loading needs is taken from it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import torch
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, GenerationConfig, PreTrainedModel
from transformers.utils import TRANSFORMERS_DYNAMIC_MODULE_NAME

from workers.durable import flush_draft
from workers.engine.chat import Chat
from workers.engine.classifier_loading import load_classifier
from workers.engine.loading import load_lineage, load_outline, loading_options
from workers.engine.merging import merge_adapter
from workers.engine.stacking import write_as_one_adapter
from workers.exporting import ExportContents, ExportOrder, Report
from workers.failure import RunFailure
from workers.folder import link_or_copy
from workers.lineage import ADAPTER_CONFIG, Lineage, lineage

_SHARD = "5GB"
_SPARE_BYTES = 100 * 2**20  # The database and any run under way share the disk.
_OF_THIS_MACHINE = ("name_or_path", "_name_or_path", "is_local", "local_files_only")


def write_export(order: ExportOrder, report: Report) -> ExportContents:
    target, chain = order.target, lineage(str(order.checkpoint))
    is_reward = order.spec.objective.makes == "reward"
    kind = AutoModelForSequenceClassification if is_reward else AutoModelForCausalLM
    target.mkdir(parents=True)
    report("Reading the checkpoint")
    outline, tokenizer = load_outline(str(order.checkpoint), kind)
    # Weights that are trained, and a reward model's, are always held in float32.
    dtype = order.precision if chain.adapters and not is_reward else "float32"
    contents = ExportContents(dtype=dtype, has_template=bool(tokenizer.chat_template))

    contents.has_own_code = any(
        type(part).__module__.startswith(TRANSFORMERS_DYNAMIC_MODULE_NAME) for part in (outline, tokenizer)
    )
    if not chain.adapters:
        _copy_whole(order.checkpoint, target, report)
    elif order.merged:
        _require_room(target, outline.num_parameters() * getattr(torch, dtype).itemsize)
        report("Merging the adapter into its base model")
        merged = _merged_classifier(order, chain) if is_reward else load_lineage(chain, getattr(torch, dtype))[0]
        report("Writing the weights")
        merged.save_pretrained(target, max_shard_size=_SHARD)
    else:
        report("Writing the adapter")
        contents.rank = _write_adapter(chain, order)
        contents.base, contents.revision = order.base_name, chain.revision

    tokenizer.save_pretrained(target)
    if not is_reward:
        # Training drew from the model's own distribution, so the base's penalties and cut-offs are left behind.
        stops = sorted(Chat(_with_own_stops(outline, chain), tokenizer).stop_ids)
        pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        GenerationConfig(bos_token_id=tokenizer.bos_token_id, eos_token_id=stops, pad_token_id=pad).save_pretrained(
            target
        )
    for name in ("config.json", "tokenizer_config.json"):
        _tidy(target / name, generates=not is_reward)
    flush_draft(target)
    return contents


def _copy_whole(checkpoint: Path, target: Path, report: Report) -> None:
    weights = list(checkpoint.glob("model*.safetensors*"))
    report("Copying the weights")
    for file in weights:
        try:
            (target / file.name).hardlink_to(file)
        except OSError:
            _require_room(target, file.stat().st_size)
            shutil.copyfile(file, target / file.name)
    for file in (checkpoint / "config.json", *checkpoint.glob("*.py")):  # A model may have code of its own.
        shutil.copyfile(file, target / file.name)


def _merged_classifier(order: ExportOrder, chain: Lineage) -> PreTrainedModel:
    """Its new layers start as they did in the run, since the adapter does not hold them all."""
    classifier, _ = load_classifier(order.spec, chain.revision)
    if order.spec.quantisation != "none":  # Into the rounded weights, as in the run's own reward model.
        from workers.engine.four_bit import unquantise

        unquantise(classifier.model)
    model = merge_adapter(classifier.model, order.checkpoint, seed=0)
    if model.config.get_text_config().pad_token_id is None:  # It could not read a batch.
        padding = classifier.tokenizer.pad_token or classifier.tokenizer.eos_token
        model.config.get_text_config().pad_token_id = classifier.tokenizer.convert_tokens_to_ids(padding)
    return model


def _write_adapter(chain: Lineage, order: ExportOrder) -> int:
    """Returns its rank."""
    target, config_path = order.target, order.target / ADAPTER_CONFIG
    _require_room(target, sum(file.stat().st_size for part in chain.adapters for file in part.glob("*.safetensors")))
    if len(chain.adapters) == 1:
        link_or_copy(order.checkpoint / SAFETENSORS_WEIGHTS_NAME, target / SAFETENSORS_WEIGHTS_NAME)
        shutil.copyfile(order.checkpoint / ADAPTER_CONFIG, config_path)
    elif not write_as_one_adapter(replace(chain, base=order.base_name), target):
        reason = "It was trained on an adapter that is not plain LoRA, so the two cannot become one adapter."
        raise RunFailure(f"{reason} Export the whole model instead.", "")
    config = json.loads(config_path.read_bytes())
    config |= {"base_model_name_or_path": order.base_name, "revision": chain.revision, "inference_mode": True}
    config_path.write_text(json.dumps(config, indent=2), "utf-8")
    return int(config["r"])


def _with_own_stops(outline: PreTrainedModel, chain: Lineage) -> PreTrainedModel:
    try:
        revision = loading_options(chain)["revision"]
        outline.generation_config = GenerationConfig.from_pretrained(chain.base, revision=revision)
    except OSError:  # It has none, so its config's stop tokens stand.
        pass
    return outline


def _tidy(path: Path, *, generates: bool) -> None:
    """Takes out where it was loaded from, and turns on again the cache that training turned off."""
    if not path.is_file():
        return
    values = {
        name: value
        for name, value in json.loads(path.read_bytes()).items()
        if name not in _OF_THIS_MACHINE and not (name.endswith("_file") and str(value).startswith("/"))
    }
    if generates and "use_cache" in values:
        values["use_cache"] = True
    path.write_text(json.dumps(values, indent=2), "utf-8")


def _require_room(folder: Path, size: int) -> None:
    if (free := shutil.disk_usage(folder).free) < size + _SPARE_BYTES:
        needs = f"It needs {(size + _SPARE_BYTES) / 2**20:,.0f} MB of disk, and {free / 2**20:,.0f} MB is free."
        raise RunFailure(f"{needs} The Storage page shows what can be deleted.", "")
