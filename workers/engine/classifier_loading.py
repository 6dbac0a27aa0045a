"""Loads a language model, an encoder or a classifier as a model that gives one score for a text."""

from dataclasses import replace

import torch
from transformers import AutoModelForSequenceClassification, set_seed

from rewards.local_models.loading import Loaded
from workers.engine.freezing import freeze_other_layers
from workers.engine.loading import explaining, latest_revision, load_lineage, load_tokenizer, loading_options, on_device
from workers.engine.quantising import require_bitsandbytes
from workers.failure import RunFailure
from workers.lineage import lineage
from workers.spec import RunSpec


def load_classifier(spec: RunSpec, trained_from: str | None) -> tuple[Loaded, str | None]:
    """Also returns a hub model's revision. Weights are float32, so that merging an adapter in loses nothing."""
    made_of = lineage(spec.model)
    made_of = replace(made_of, revision=trained_from or made_of.revision)
    if spec.quantisation != "none":
        require_bitsandbytes()
    set_seed(spec.seed)  # New layers start at random, and an adapter's checkpoint may not hold them all.
    with explaining(made_of.base):
        revision = made_of.revision or latest_revision(made_of.base)
        model, report = AutoModelForSequenceClassification.from_pretrained(
            made_of.base,
            num_labels=1,
            ignore_mismatched_sizes=True,  # A head with several labels gives way to a new one.
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **loading_options(made_of),
        )
    tokenizer = load_tokenizer(made_of)
    new = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if missing := sorted(key for key in new if key.startswith(f"{model.base_model_prefix}.") and "pooler" not in key):
        advice = "Choose a text-generation model, an encoder or a classifier."
        raise RunFailure(f"“{spec.model}” lacks weights that reading text needs, such as {missing[0]}.", advice)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise RunFailure(f"“{spec.model}” has no tokenizer.", "Save the tokenizer's files beside the model's.")
    if not (tokenizer.pad_token or tokenizer.eos_token):
        raise RunFailure(f"“{spec.model}” has no token to pad texts with.", "Give its tokenizer a `pad_token`.")
    if made_of.adapters:
        merged, _ = load_lineage(made_of, torch.float32)
        model.base_model.load_state_dict(merged.base_model.state_dict())
    model.config.use_cache = False
    head = (name for name, _ in model.named_parameters() if not name.startswith(f"{model.base_model_prefix}."))
    freeze_other_layers(on_device(model, spec), spec, spared={*head, *new})
    return Loaded(spec.model, model, tokenizer), revision
