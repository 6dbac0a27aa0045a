"""Launching evaluations, and reading what they found."""

from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Query
from pydantic import Field, create_model

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import evaluations as actions
from webapp.actions.archiving import set_archived
from webapp.actions.runs import resume_run, stop_run
from webapp.api.datasets import DATASETS
from webapp.api.errors import fields_named
from webapp.api.launching import VERSION_FIELDS, JobOut, Key, launched
from webapp.api.paging import Page, Paging, page_of
from webapp.api.parts import Id, OptionalName, Sent, found
from webapp.api.rewards import REWARDS
from webapp.api.rollouts import RolloutFilters, RolloutOut, page_of_rollouts
from webapp.api.routing import RuledRouter
from webapp.api.versions import Archiving
from webapp.candidates import candidate_for_page
from webapp.evaluating.summary import Length, Overlap, Summary
from webapp.models import Evaluation, Run, RunState
from webapp.queries.evaluation_summary import summary_of
from webapp.queries.overlap import training_overlap
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec

router = RuledRouter(tags=["evaluations"])

# The endpoint is not among them: only `model` chooses one, from those that are registered.
_OWN = {name: field for name, field in Assess.model_fields.items() if name not in ("kind", "endpoint")}
_OF_A_RUN = ("max_new_tokens", "thinking", "seed", "sampler", "precision", "sampling_batch", "vllm_memory_share")
_SETTINGS = _OWN | {name: RunSpec.model_fields[name] for name in (*_OF_A_RUN, "max_unscored_share")}

if TYPE_CHECKING:
    EvaluationSettings = Sent
else:
    EvaluationSettings = create_model(
        "EvaluationSettings", __base__=Sent, **{name: (field.annotation, field) for name, field in _SETTINGS.items()}
    )


class EvaluationIn(Sent):
    model: str = Field(
        max_length=500,
        description="`run:12` (its latest weights), `run:12@30` (a checkpoint), `run:12@0` (the model that it began "
        "from), `endpoint:NAME`, a hub name or a configured folder.",
        examples=["run:12"],
    )
    dataset_version_id: Id
    reward_version_id: Id
    name: OptionalName = ""
    settings: EvaluationSettings = Field(default_factory=EvaluationSettings)


class EvaluationOut(JobOut):
    model: str = Field(validation_alias="evaluation.candidate", description="What answered, as it was then called.")
    run_id: int | None = Field(validation_alias="evaluation.source_id", description="The run that trained it.")
    run_step: int | None = Field(validation_alias="evaluation.source_step")
    settings: dict[str, Any]

    @staticmethod
    def resolve_settings(run: Run) -> dict[str, Any]:
        stored = run.definition | run.definition["objective"]
        return {name: stored.get(name) for name in _SETTINGS}


class AnswerLengths(Length):
    """In tokens."""


class SummaryOut(Summary):
    length: AnswerLengths | None  # The schema has another Length, which is a reward's term.
    overlap: Overlap


class EvaluationFilter(Paging):
    run_id: Id | None = Field(None, description="Those of this run's checkpoints.")
    state: RunState | None = None
    dataset_version_id: Id | None = None
    reward_version_id: Id | None = None
    archived: bool = False


@router.get("/evaluations", response=Page[EvaluationOut])
@allow(RESEARCHERS)
def list_evaluations(request: SignedInRequest, wanted: Query[EvaluationFilter]) -> Any:
    equal = wanted.model_dump(include={"state", "archived", *VERSION_FIELDS.values()}, exclude_none=True)
    of_run = {} if wanted.run_id is None else {"evaluation__source": wanted.run_id}
    return page_of(request, _evaluations().filter(**equal, **of_run), wanted)


@router.post("/evaluations", response={201: EvaluationOut})
@allow(RESEARCHERS)
def launch_evaluation(request: SignedInRequest, response: HttpResponse, sent: EvaluationIn, key: Key = None) -> Any:
    """It queues for a device. A run's model keeps that run's `max_new_tokens` and `thinking`, unless they are given."""

    def launch() -> Run:
        dataset = found(DATASETS.all, sent.dataset_version_id, "dataset_version_id")
        reward = found(REWARDS.all, sent.reward_version_id, "reward_version_id")
        with fields_named({}, "model"):
            candidate = candidate_for_page(sent.model)
        run = candidate.start_of or candidate.run
        as_trained = run.spec.model_dump(include={"max_new_tokens", "thinking"}) if run else {}
        chosen = as_trained | sent.settings.model_dump(exclude_unset=True)
        with fields_named({name: f"settings.{name}" for name in _SETTINGS} | VERSION_FIELDS):
            return actions.launch_evaluation(candidate, dataset, reward, sent.name, request.user, **chosen).run

    return _found(launched(request, response, key, launch))


@router.get("/evaluations/{int:id}", response=EvaluationOut)
@allow(RESEARCHERS)
def get_evaluation(request: SignedInRequest, id: Id) -> Any:
    return _found(id)


@router.patch("/evaluations/{int:id}", response=EvaluationOut)
@allow(RESEARCHERS)
def archive_evaluation(request: SignedInRequest, id: Id, change: Archiving) -> Any:
    set_archived(_found(id), archived=change.archived)
    return _found(id)


@router.post("/evaluations/{int:id}/stop", response=EvaluationOut)
@allow(RESEARCHERS)
def stop_evaluation(request: SignedInRequest, id: Id) -> Any:
    stop_run(_found(id))
    return _found(id)


@router.post("/evaluations/{int:id}/resume", response=EvaluationOut)
@allow(RESEARCHERS)
def resume_evaluation(request: SignedInRequest, id: Id) -> Any:
    resume_run(_found(id))
    return _found(id)


@router.get("/evaluations/{int:id}/summary", response=SummaryOut)
@allow(RESEARCHERS)
def get_evaluation_summary(request: SignedInRequest, id: Id) -> Any:
    """The mean with its 95% interval, pass@k, slices and the rest. Until it has ended, of the answers so far."""
    evaluation = found(Evaluation.objects.select_related("run"), id)
    return summary_of(evaluation).model_dump() | {"overlap": training_overlap(evaluation)}


@router.get("/evaluations/{int:id}/answers", response=Page[RolloutOut])
@allow(RESEARCHERS)
def list_answers(request: SignedInRequest, id: Id, wanted: Query[RolloutFilters]) -> Any:
    return page_of_rollouts(request, _found(id), wanted)


def _evaluations() -> QuerySet[Run]:
    runs = Run.objects.filter(evaluation__isnull=False).select_related("evaluation", "created_by")
    return runs.defer("evaluation__summary", "evaluation__overlap").order_by("pk")


def _found(pk: int) -> Run:
    return found(_evaluations(), pk, noun="evaluation")
