"""What can be asked for answers: a run's checkpoint, any other model, or a registered endpoint.

Forms and the API name one by a key: `run:12` (its latest weights), `run:12@30` (a checkpoint), `run:12@0` (the model
that it started from), `endpoint:NAME`, or a model's hub name or folder.
"""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from webapp.model_names import model_for_page
from webapp.models import Checkpoint, JudgeEndpoint, Run, RunState
from webapp.queries.judges import judge_for_page

_OF_A_RUN = re.compile(r"run:([0-9]{1,9})(?:@([0-9]{1,9}))?")
_ENDPOINT = "endpoint:"
_RUNS_OFFERED = 50


@dataclass(frozen=True)
class Candidate:
    key: str
    label: str
    model: str  # A hub name or a folder. For an endpoint, its name for the model.
    run: Run | None = None  # The run that trained it.
    step: int | None = None
    endpoint: Judge | None = None
    start_of: Run | None = None  # The run that began from it, where it was named as `run:12@0`.

    @property
    def revision(self) -> str:
        """The hub's commit, where the model's name alone would give a later one."""
        return revision_of(self.start_of) if self.start_of else ""


def revision_of(run: Run) -> str:
    """That of the model which it loaded. Empty before it has begun, and for weights that are not the hub's."""
    if attempt := run.attempts.exclude(setup=[]).last():
        return str(dict(attempt.setup).get("Model revision", ""))
    return revision_of(run.parent) if run.parent else ""


def candidate_for_page(key: str) -> Candidate:
    """Raises a Refusal for one that does not exist, or that a page may not name."""
    key = key.strip()
    if found := _OF_A_RUN.fullmatch(key):
        run = Run.objects.filter(pk=found[1]).first()
        if run is None:
            raise Refusal(f"There is no run {found[1]}.", field="model")
        return candidate_of(run, None if found[2] is None else int(found[2]))
    if key.startswith(_ENDPOINT):
        return served_candidate(judge_for_page(Judge(kind="endpoint", name=key.removeprefix(_ENDPOINT))))
    return candidate_at(model_for_page(key))


def candidate_of(run: Run, step: int | None = None) -> Candidate:
    """With no step, its latest weights."""
    if run.objective.makes != "model":
        raise Refusal(f"“{run.name}” ({run.objective.title}) makes no model that can answer.", field="model")
    if step == 0:
        return replace(candidate_at(run.definition["model"]), start_of=run)
    kept = run.folder.checkpoint_steps()
    if not kept:
        raise Refusal(f"“{run.name}” has no checkpoint.", field="model")
    if step is not None and step not in kept:
        steps = ", ".join(f"{step:,}" for step in kept)
        raise Refusal(f"“{run.name}” has no checkpoint at step {step:,}. It has {steps}.", field="model")
    step = step or kept[-1]
    is_output = run.state == RunState.SUCCEEDED and step == kept[-1]
    return _trained(run, step, str(run.folder.output_path() if is_output else run.folder.checkpoint_path(step)))


def candidate_at(model: str) -> Candidate:
    if run := Run.that_trained(model):
        return _trained(run, Run.step_in(model) or run.last_step, model)
    return Candidate(model, _without_folders(model), model)


def served_candidate(endpoint: Judge) -> Candidate:
    model = _without_folders(endpoint.model)  # A server often knows its model by the folder that it loaded.
    label = f"{model} at {endpoint.name}" if endpoint.name else model
    return Candidate(f"{_ENDPOINT}{endpoint.name}", label, endpoint.model, endpoint=endpoint)


def _without_folders(model: str) -> str:
    return PurePath(model).name if model.startswith(("/", "./", "../", "~")) else model


def _trained(run: Run, step: int, model: str) -> Candidate:
    return Candidate(f"run:{run.pk}@{step}", f"{run.name} at step {step:,}", model, run, step)


def offered_candidates(*, endpoints: bool = True) -> list[tuple[str, list[tuple[str, str]]]]:
    """Grouped choices of a key and a label: the latest runs' checkpoints with their base models, then endpoints."""
    with_checkpoints = Run.objects.filter(archived=False, pk__in=Checkpoint.objects.values("run"))
    trained = with_checkpoints.filter(evaluation=None).prefetch_related("checkpoints")[:_RUNS_OFFERED]
    groups = [(f"{run.name} (run {run.pk})", _choices(run)) for run in trained if run.objective.makes == "model"]
    served = JudgeEndpoint.objects.filter(archived=False) if endpoints else ()
    choices = [(f"{_ENDPOINT}{endpoint.name}", f"{endpoint.model} at {endpoint.name}") for endpoint in served]
    return [*groups, *([("Endpoints", choices)] if choices else [])]


def _choices(run: Run) -> list[tuple[str, str]]:
    steps = sorted((checkpoint.step for checkpoint in run.checkpoints.all()), reverse=True)
    checkpoints = [(f"run:{run.pk}@{step}", f"{run.name} at step {step:,}") for step in steps]
    return [*checkpoints, (f"run:{run.pk}@0", f"{run.model_name}, before training")]
