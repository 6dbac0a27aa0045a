"""Loads a run's model, and checks its examples against it. Nothing here loads a trainer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from workers.engine.chat import Chat
from workers.engine.freezing import freeze_other_layers
from workers.engine.layer_stack import layer_stack
from workers.engine.loading import context_length, load_model, uses_bfloat16
from workers.engine.prompts import FittedExamples, fit_examples
from workers.events import Activity, Event, Notice
from workers.examples import ExampleFile
from workers.folder import RunFolder
from workers.hidden_audit import cannot_be_checked
from workers.layers import layers_in_words
from workers.spec import RunSpec

Report = Callable[[Event], object]


@dataclass(frozen=True)
class Loaded:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    chat: Chat
    revision: str | None


def load_for_run(folder: RunFolder, spec: RunSpec, report: Report, revision: str | None = None) -> Loaded:
    report(Activity(text=f"Loading {'the model' if Path(spec.model).is_absolute() else spec.model}"))
    model, tokenizer, revision = load_model(spec, folder.last_checkpoint().model_revision or revision)
    freeze_other_layers(model, spec)
    chat = Chat(model, tokenizer, spec.thinking)
    if not chat.has_template:
        report(Notice(text="This model has no chat template, so it is given prompts as plain text."))
    if os.environ.get("CUDA_VISIBLE_DEVICES") and not torch.cuda.is_available():
        report(Notice(text="torch cannot use this machine's GPU, so the run is on the CPU. Check the NVIDIA driver."))
    return Loaded(model, tokenizer, chat, revision)


def fit_training(folder: RunFolder, spec: RunSpec, loaded: Loaded, report: Report) -> FittedExamples:
    report(Activity(text="Checking that the prompts fit"))
    train = fit_split(folder.train_path, "training", spec, loaded, report)
    if cannot_be_checked(spec, train.examples):
        unread = f"The check “{spec.hidden_check}” cannot read the first answers in “{spec.hidden_reference}”"
        report(Notice(text=f"{unread}, so they audit nothing. Clone the run with another check."))
    return train


def fit_held_out(folder: RunFolder, spec: RunSpec, loaded: Loaded, report: Report) -> FittedExamples | None:
    if not (spec.evaluate and folder.held_out_path.exists()):
        return None
    return fit_split(folder.held_out_path, "held-out", spec, loaded, report)


def fit_split(path: Path, split: str, spec: RunSpec, loaded: Loaded, report: Report) -> FittedExamples:
    fitted = fit_examples(ExampleFile(path), split, loaded.chat, spec, context_length(loaded.model))
    if fitted.skipped:
        report(Notice(text=f"Skipped {fitted.skipped:,} of the {split} examples, as too long for the context."))
    return fitted


def describe_setup(
    spec: RunSpec, revision: str | None, *, sampler: str = "", trained: torch.nn.Module | None = None
) -> dict[str, str]:
    count = sum(weights.numel() for weights in trained.parameters() if weights.requires_grad) if trained else 0
    is_quantised = spec.used("quantisation") != "none"
    packages = ["gradeloop", "torch", "transformers", "trl", "peft", *["bitsandbytes"] * is_quantised]
    layers = layers_in_words(spec.layers, len(layer_stack(trained)[1])) if trained and spec.used("layers") else ""
    setup = {
        "Device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU",
        "Sampler": sampler,
        "Precision": "bfloat16" if uses_bfloat16(spec) else "float32",
        "Quantisation": f"{spec.quantisation} (QLoRA)" if is_quantised else "",
        "Trained layers": layers,
        "Trained parameters": f"{count:,}" if count else "",
        "Model revision": revision or "",
        "Packages": ", ".join(f"{package} {version(package)}" for package in packages),
    }
    return {label: value for label, value in setup.items() if value}
