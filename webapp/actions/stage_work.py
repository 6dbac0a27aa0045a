"""What the errand that performs a stage writes. Each write checks that the errand still holds the stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.utils import timezone

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from webapp.actions.datasets import save_version
from webapp.actions.items import add_questions
from webapp.actions.pipeline_states import locked
from webapp.actions.queues import archive_queue, create_queue
from webapp.actions.rewards import save_reward
from webapp.actions.runs import launch_run
from webapp.models import Dataset, DatasetVersion, Errand, Queue, RewardVersion, Stage, StageState, User
from webapp.preflight import check_reward
from webapp.queries.assignments import open_items
from webapp.queries.names import free_name
from webapp.review.questions import Questions
from webapp.text import storable
from workers.judgements import Asking, Question
from workers.spec import RunSpec


class StageLost(Exception):
    """The pipeline was stopped, or another errand has the stage. This one must write nothing more."""


@contextmanager
def _holding(stage: Stage, errand: Errand) -> Iterator[Stage]:
    with locked(stage.pipeline_id) as pipeline:
        held = pipeline.stages.filter(
            pk=stage.pk, state=StageState.WORKING, errand=errand, errand__claims=errand.claims
        )
        if not (pipeline.is_live and (current := held.first())):
            raise StageLost(str(stage))
        yield current
        current.save()


def start_stage_run(
    stage: Stage, errand: Errand, spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None
) -> None:
    """A dataset that is not saved yet is kept out of sight, as one that only this run reads."""
    with _holding(stage, errand) as held:
        if dataset.pk is None:
            dataset = _save_dataset(held, dataset, f"{held.name}, input", archived=True)
        if reward and spec.objective.trains and not spec.objective.needs_reward:
            try:
                check_reward(spec, dataset, reward)
            except Refusal:  # It would only have been charted, and the pipeline's wiring did not promise that.
                reward = None
        held.run = launch_run(spec, dataset, reward, _titled(held, str(held)), held.pipeline.created_by)
        held.state = StageState.RUNNING


def open_stage_queue(stage: Stage, errand: Errand, questions: Mapping[str, Question], asking: Asking) -> None:
    """`questions` are by their keys. Experts and guidelines carry over from the stage's queue of the round before."""
    with _holding(stage, errand) as held:
        pipeline = held.pipeline
        earlier = Queue.objects.filter(stage__pipeline=pipeline, stage__position=held.position).first()
        active = User.objects.filter(is_active=True)
        experts = list(active.filter(pk__in=earlier.experts.all()) if earlier else ())
        experts = experts or list(active.filter(username__in=pipeline.spec.experts))
        guidelines = asking.guidelines
        if earlier and getattr(earlier.stage.method, "guidelines", "") == guidelines:
            guidelines = earlier.guidelines
        overlap = min(asking.overlap, max(len(experts), 1))
        held.queue = create_queue(
            None,
            f"{pipeline.dataset_version.dataset.name[:60]}: {held}",  # Experts read it, so it names no model.
            _questions(asking, max(len(question.replies) for question in questions.values())),
            experts,
            pipeline.created_by,
            guidelines=guidelines,
            overlap=overlap,
            budget=len(questions) * overlap,
            audit_share=0,
        )
        items = add_questions(held.queue, list(questions.values()))
        held.asked = {key: item.pk for key, item in zip(questions, items, strict=True)}
        held.state = StageState.WAITING


def wait_for_experts(stage: Stage, errand: Errand) -> None:
    with _holding(stage, errand) as held:
        held.state = StageState.WAITING


def finish_stage(
    stage: Stage,
    errand: Errand,
    facts: Sequence[tuple[str, Any]] = (),
    *,
    dataset: DatasetVersion | None = None,
    reward: RewardSpec | None = None,
    score: dict[str, Any] | None = None,
    skipped_because: str = "",
) -> None:
    with _holding(stage, errand) as held:
        if dataset and dataset.pk is None:
            dataset = _save_dataset(held, dataset, held.name, archived=False)
        if reward:
            earlier = held.pipeline.stages.filter(position=held.position, reward_version__isnull=False).last()
            into = earlier.reward_version.reward if earlier and earlier.reward_version else None
            name = into.name if into else _titled(held, held.name)
            held.reward_version = save_reward(reward, name, held.pipeline.created_by, into=into)
        if held.queue and open_items(held.queue).exists():  # Nobody should label what will not be used.
            archive_queue(held.queue, archived=True)
        held.dataset_version, held.facts, held.score = (
            dataset,
            storable([list(fact) for fact in facts]),
            storable(score),
        )
        held.state = StageState.SKIPPED if skipped_because else StageState.DONE
        held.reason, held.ended_at = skipped_because, timezone.now()


def _save_dataset(stage: Stage, version: DatasetVersion, name: str, *, archived: bool) -> DatasetVersion:
    """A stage has one dataset, with a version for each round."""
    pipeline = stage.pipeline
    earlier = pipeline.stages.filter(position=stage.position, dataset_version__dataset__pipeline=pipeline).last()
    if earlier and earlier.dataset_version and not archived:
        into = earlier.dataset_version.dataset
    else:
        into = Dataset.objects.create(
            name=free_name(Dataset, _titled(stage, name)),
            created_by=pipeline.created_by,
            pipeline=pipeline,
            archived=archived,
        )
    return save_version(version, into.name, pipeline.created_by, into)


def _titled(stage: Stage, part: str) -> str:
    return f"{stage.pipeline.name[: 118 - len(part)]}: {part}"


def _questions(asking: Asking, replies: int) -> Questions:
    if replies == 1:
        return Questions(correctness=True, show_reference=asking.show_reference)
    unit = "pair" if replies == 2 else "group"
    return Questions.model_validate(
        {"unit": unit, "each_correct": asking.task != "prefer", "show_reference": asking.show_reference}
    )
