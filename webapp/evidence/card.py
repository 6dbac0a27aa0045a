"""A model card in the Hugging Face Hub's form."""

import json
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import ModelCardData

from webapp.evidence.dossier import Dossier
from webapp.evidence.findings import Findings
from webapp.evidence.markdown import bullets, plain, table
from webapp.evidence.public import public_model
from webapp.models import Run
from webapp.templatetags.evidence import with_interval

_USUAL_LIMIT = "Only what is listed here was measured. The licences of the base model and of the data still apply."


def card_text(dossier: Dossier, *, merged: bool, name: str, has_own_code: bool = False) -> str:
    findings = Findings(dossier)
    parts = [
        f"---\n{_metadata(dossier, merged).to_yaml()}\n---",
        f"# {plain(name.rpartition('/')[2] or dossier.title)}",
        plain(_introduction(dossier, merged)),
        *_results(findings),
        *_usage(dossier.run, merged, name, has_own_code),
        *_training(dossier),
        "## Limits",
        bullets([*findings.cautions, _USUAL_LIMIT]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _metadata(dossier: Dossier, merged: bool) -> ModelCardData:
    runs = [run for run, _ in dossier.course]
    hubs = (run.dataset_version.hub for run in runs)
    is_on_hub = not Path(dossier.origin).is_absolute()
    adapts_it = not merged and all(run.spec.tuning == "lora" for run in runs)
    tunings = ["lora"] * (not merged) + ["qlora"] * (dossier.run.spec.quantisation != "none")
    return ModelCardData(
        base_model=dossier.origin if is_on_hub else None,
        base_model_relation=("adapter" if adapts_it else "finetune") if is_on_hub else None,
        datasets=list(dict.fromkeys(hub["name"] for hub in hubs if hub)) or None,
        library_name="transformers" if merged else "peft",
        pipeline_tag="text-classification" if dossier.run.objective.makes == "reward" else "text-generation",
        tags=["gradeloop", "trl", dossier.run.objective.kind.replace("_", "-"), *tunings],
    )


def _introduction(dossier: Dossier, merged: bool) -> str:
    run = dossier.run
    form = "A reward model" if run.objective.makes == "reward" else "Whole weights" if merged else "A LoRA adapter"
    said = (
        f"{form}, trained from {dossier.start_name} in Gradeloop: {run.method_title} on "
        f"{run.dataset_version.dataset.name}, to step {dossier.step:,}."
    )
    if run.model_run is None:
        return said
    return f"{said} That model was itself trained from {dossier.origin_name}.{'' if merged else _base_needed(dossier)}"


def _base_needed(dossier: Dossier) -> str:
    """An adapter includes the earlier adapters, back to the last whole weights."""
    run = dossier.run
    while run.model_run and run.model_run.spec.tuning == "lora":
        run = run.model_run
    base = public_model(run.definition["model"])
    includes = "" if run == dossier.run else " It includes the adapters that it was trained on."
    return f"{includes} Load it on the whole weights of {base}."


def _results(findings: Findings) -> Iterator[str]:
    yield "## Results"
    yield plain(f"{findings.headline} {findings.figures}")
    if findings.evaluations:
        rows = [
            (each.examples, each.reward, each.sampling, each.scored, with_interval(each.summary.mean))
            for each in findings.evaluations
        ]
        yield table(["Evaluated on", "Reward", "Answers", "Examples scored", "Mean (95% interval)"], rows)
    yield from map(plain, findings.preferences)
    yield "An export's `evidence.html` has the curves, every setting, the audit and agreement with experts."


def _usage(run: Run, merged: bool, name: str, has_own_code: bool) -> Iterator[str]:
    source = json.dumps(name if "/" in name else "path/to/this/folder").replace("`", "")
    task = "SequenceClassification" if run.objective.makes == "reward" else "CausalLM"
    loader = f"AutoModelFor{task}" if merged else f"AutoPeftModelFor{task}"
    trust = ", trust_remote_code=True" * has_own_code
    lines = [
        *([] if merged else [f"from peft import {loader}"]),
        f"from transformers import {f'{loader}, AutoTokenizer' if merged else 'AutoTokenizer, GenerationConfig'}",
        "",
        f"model = {loader}.from_pretrained({source}{trust})",
        f"tokenizer = AutoTokenizer.from_pretrained({source}{trust})",
        # PEFT does not read an adapter's stop tokens.
        *([] if merged else [f"model.generation_config = GenerationConfig.from_pretrained({source})"]),
    ]
    yield "## Use"
    if has_own_code:
        yield "Loading this model runs Python code that comes with it or with its base. Read that code first."
    yield "\n".join(["```python", *lines, "```"])


def _training(dossier: Dossier) -> Iterator[str]:
    run, data = dossier.run, dossier.run.dataset_version
    rows = [("Earlier", f"{each.name} ({each.objective.title}), to step {step:,}") for each, step in dossier.earlier]
    counts = f"{data.train_count:,} training and {data.held_out_count:,} held-out examples"
    rows.append(("Data", f"{data} ({data.digest[:12]}): {counts}"))
    for used in dossier.rewards:
        terms = ", ".join(term.name for term in used.spec.terms)
        role = used.steps if run.is_steered else "for evaluation only"
        rows.append(("Reward", f"{used.version} ({used.version.digest[:12]}), {role}: {terms}"))
        rows += [("Rubric", rubric.name or "From a file") for rubric in used.rubrics]
        rows += [("Judge", str(judge)) for judge in used.judges]
    rows += [("Teacher", teacher) for teacher in dossier.teachers]
    tuning = _tuning(dossier)
    rows.append(("Tuning", f"{tuning}, at a learning rate of {run.spec.learning_rate:g}, with seed {run.spec.seed}"))
    rows += dict.fromkeys(("Packages", setup["Packages"]) for setup in dossier.setups if "Packages" in setup)
    yield "## Training"
    yield table(["", ""], rows)


def _tuning(dossier: Dossier) -> str:
    spec = dossier.run.spec
    tuning = f"LoRA of rank {spec.lora_rank}" if spec.tuning == "lora" else "All weights"
    if spec.quantisation != "none":
        tuning = f"Q{tuning} ({spec.quantisation})"
    if not spec.layers:
        return tuning
    numbered = (setup["Trained layers"] for setup in dossier.setups if "Trained layers" in setup)
    return f"{tuning} in the layers {next(numbered, spec.layers)}"
