"""What a run can be exported as, and what an export holds."""

from dataclasses import dataclass
from pathlib import Path

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.artefacts.named_models import fetch_outline
from webapp.evidence.documents import evidence_report, model_card
from webapp.models import Export, ExportForm, Run
from webapp.models.exports import export_name
from webapp.serving_lines import loading_lines, vllm_line
from workers.exporting import ExportContents, Precision
from workers.failure import RunFailure
from workers.lineage import lineage


@dataclass(frozen=True)
class Base:
    """The whole weights that a run's adapter is added to, under any adapters that it was trained on."""

    name: str  # A hub name, or a folder beside the adapter's.
    on_hub: bool
    joined: int  # How many earlier adapters the exported one includes.
    run: Run | None = None  # The run that made those weights.
    step: int | None = None


@dataclass(frozen=True)
class Usage:
    vllm: str | None  # None for an adapter of a higher rank than vLLM serves.
    transformers: str


def forms_offered(run: Run) -> list[ExportForm]:
    if not run.objective.trains:
        return []
    # A reward model's adapter lacks some of the layers that were new in its run.
    has_adapter = run.objective.makes == "model" and run.spec.tuning == "lora"
    return [ExportForm.ADAPTER, ExportForm.MERGED] if has_adapter else [ExportForm.MERGED]


def base_of(run: Run) -> Base:
    try:
        chain = lineage(fetch_outline(run.spec.model))
    except RunFailure as failure:
        raise Refusal(failure.reason) from None
    joined = len(chain.adapters)
    if not Path(chain.base).is_absolute():
        return Base(chain.base, on_hub=True, joined=joined)
    # With "./", it cannot be taken for a stranger's model of the same name on the hub.
    if earlier := Run.that_trained(chain.base):
        step = Run.step_in(chain.base) or earlier.last_step
        return Base(f"./{export_name(earlier.name, step, ExportForm.MERGED)}", False, joined, earlier, step)
    return Base(f"./{Path(chain.base).name}", on_hub=False, joined=joined)


def precision_of(run: Run) -> Precision:
    """As it trained, which “auto” leaves to the machine that took it."""
    attempt = run.attempts.exclude(setup=[]).last()
    if attempt is None and run.parent:
        return precision_of(run.parent)
    precision = dict(attempt.setup if attempt else []).get("Precision", run.spec.precision)
    return "bfloat16" if precision == "bfloat16" else "float32"


def usage_of(export: Export) -> Usage:
    """For one that is finished."""
    contents, thinking = ExportContents.model_validate(export.contents), export.run.spec.thinking
    is_reward = export.run.objective.makes == "reward"
    return Usage(
        vllm_line(export.name, contents, thinking=thinking, is_reward=is_reward),
        loading_lines(export.name, contents, thinking=thinking, is_reward=is_reward),
    )


def documents_of(export: Export, repository: str = "", *, has_own_code: bool = False) -> dict[str, bytes]:
    """As of now, since evaluations and labels go on arriving after an export is made."""
    merged = export.form == ExportForm.MERGED
    card = model_card(export.run, export.step, merged=merged, name=repository, has_own_code=has_own_code)
    return {"README.md": card.encode(), "evidence.html": evidence_report(export.run, export.step).encode()}


def files_of(export: Export, repository: str = "") -> dict[str, Path | bytes]:
    """Raises a Refusal for one that is not finished. It fetches none of them."""
    if not export.is_ready:
        lack = "Its files have been removed from the disk" if export.finished_at else "It is not finished"
        raise Refusal(f"This export cannot be downloaded. {lack}.")
    found = artefacts.files_under(export.path)
    files: dict[str, Path | bytes] = {file.relative_to(export.path).as_posix(): file for file in found}
    return files | documents_of(export, repository)
