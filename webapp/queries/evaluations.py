"""Lists of evaluations, and how far one has got."""

from dataclasses import dataclass
from statistics import median

from django.db.models import Avg, Count, Q, QuerySet
from django.db.models.fields.json import KeyTransform

from webapp.candidates import revision_of
from webapp.models import DeviceLease, Evaluation, Run, RunState
from webapp.queries.evaluation_answers import answers_of
from webapp.queries.run_queue import lack_of_devices

_STEPS_FOR_PACE = 5
_ANSWERS_FOR_A_PAGE = 1_000
_RUNS_TRIED = 20


@dataclass(frozen=True)
class Progress:
    answers: int
    unscored: int
    mean: float | None
    seconds_left: float | None
    device_busy: bool
    lack_of_devices: str = ""


def whole_evaluations() -> QuerySet[Evaluation]:
    related = ("run__dataset_version__dataset", "run__reward_version__reward", "run__created_by", "source")
    return Evaluation.objects.select_related(*related)


def evaluation_list(*, archived: bool) -> QuerySet[Evaluation]:
    """With only the few stored figures that a row shows."""
    shown = {name: KeyTransform(name, "summary") for name in ("mean", "unscored", "skipped")}
    copies = {f"{kind}_copies": KeyTransform(kind, "overlap") for kind in ("exact", "near")}
    return whole_evaluations().filter(run__archived=archived).defer("summary", "overlap").annotate(**shown, **copies)


def evaluations_of(run: Run) -> QuerySet[Evaluation]:
    """Of its checkpoints, and of the model that it began from on any dataset that it or they were given."""
    datasets = {run.dataset_version_id, *run.evaluations.values_list("run__dataset_version", flat=True)}
    of_its_start = Q(run__definition__model=run.definition["model"], run__dataset_version__in=datasets)
    return evaluation_list(archived=False).filter(Q(source=run) | of_its_start)


def key_to_ask_again(evaluation: Evaluation) -> str:
    """A base model's name alone would lose the revision and the hidden reference that it took from a run."""
    asked, spec = evaluation.settings, evaluation.run.spec
    if not (evaluation.source_id or asked.endpoint) and (asked.revision or spec.hidden_reference):
        began_from_it = Run.objects.filter(definition__model=spec.model, evaluation=None, pk__lt=evaluation.pk)
        for run in began_from_it[:_RUNS_TRIED]:
            is_alike = (revision_of(run), run.spec.hidden_reference) == (asked.revision, spec.hidden_reference)
            if is_alike and run.objective.makes == "model":
                return f"run:{run.pk}@0"
    return evaluation.model_key


def progress_of(evaluation: Evaluation) -> Progress:
    run = evaluation.run
    found = answers_of(evaluation).aggregate(answers=Count("pk"), scored=Count("reward"), mean=Avg("reward"))
    seconds = list(run.metrics.reverse().values_list("seconds", flat=True)[:_STEPS_FOR_PACE])
    is_paced = seconds and run.state == RunState.RUNNING
    return Progress(
        answers=found["answers"],
        unscored=found["answers"] - found["scored"],
        mean=found["mean"],
        seconds_left=median(seconds) * (run.last_step - run.step) if is_paced else None,
        device_busy=run.state == RunState.QUEUED and DeviceLease.objects.exclude(attempt__run=run).exists(),
        lack_of_devices=lack_of_devices(run),
    )


def has_figures(evaluation: Evaluation) -> bool:
    """Whether a page can show them now: they are stored, or few enough answers to work them out while it waits."""
    is_small = evaluation.examples_done * evaluation.settings.samples <= _ANSWERS_FOR_A_PAGE
    return evaluation.is_summarised or (evaluation.run.has_ended and is_small)
