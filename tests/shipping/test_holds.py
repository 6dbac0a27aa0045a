"""A checkpoint is spared for as long as something needs it, and no longer."""

import pytest
from django.db import transaction

from jobs.ingest import Ingest
from rewards.refusals import Refusal
from tests.support import pipelines, records
from tests.support.exports import save_checkpoints
from tests.support.objectives import ROWS, finished_run, queued_run
from webapp.actions.archiving import set_archived
from webapp.actions.checkpoints import delete_checkpoint, settle_holds
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.exports import cancel_delivery, start_export
from webapp.actions.forks import fork_run
from webapp.actions.pipelines import stop_pipeline
from webapp.actions.runs import resume_run, stop_run
from webapp.candidates import candidate_of
from webapp.models import Pipeline, Run
from webapp.queries.checkpoints import kept_checkpoints
from workers.events import Started

pytestmark = pytest.mark.django_db


@pytest.fixture
def attempt():
    return records.claimed(records.make_run(steps=20, checkpoints_kept=1), "a device")


@pytest.fixture
def run(attempt, monkeypatch):
    monkeypatch.setattr("webapp.preflight.check_model_folder", lambda *_, **__: None)  # Its weights are not real.
    return save_checkpoints(attempt, 1)


def kept_after_the_next(attempt):
    """The steps on the disk, with the reasons that the page gives."""
    settle_holds(attempt.run)
    run = save_checkpoints(attempt, attempt.run.folder.checkpoint_steps()[-1] + 1)
    kept = {kept.step: kept.reasons for kept in reversed(kept_checkpoints(run))}
    assert list(kept) == run.folder.checkpoint_steps()
    return kept


def stopped_evaluation(run):
    evaluation = launch_evaluation(candidate_of(run, 1), run.dataset_version, run.reward_version, wake=False)
    stop_run(evaluation.run)
    return Run.objects.get(pk=evaluation.pk)


def test_a_stopped_evaluation_keeps_its_checkpoint_until_it_is_archived(attempt, run):
    evaluation = stopped_evaluation(run)
    assert kept_after_the_next(attempt) == {1: ["In use"], 2: ["Latest"]}
    with pytest.raises(Refusal, match="Resume that, or archive it"):
        delete_checkpoint(run, 1)
    set_archived(evaluation, archived=True)
    assert kept_after_the_next(attempt) == {3: ["Latest"]}


def test_an_archived_evaluation_that_is_resumed_holds_its_checkpoint_again(attempt, run):
    evaluation = stopped_evaluation(run)
    set_archived(evaluation, archived=True)
    settle_holds(run)
    assert run.folder.holds() == []
    resume_run(evaluation)
    assert save_checkpoints(attempt, 2).folder.checkpoint_steps() == [1, 2]


def test_a_worker_drops_the_hold_of_a_launch_that_was_undone_and_restores_one_that_is_missing(attempt, run):
    waiting, holds = queued_run("sft", model=run.folder.checkpoint_path(1)), run.folder.holds_path(1)
    (holds / waiting.key.hex).rename(holds / "started-by-hand")
    with transaction.atomic():
        queued_run("sft", model=run.folder.checkpoint_path(1))
        transaction.set_rollback(True)
    assert len(run.folder.holds()) == 2

    run.folder.attempt_path(1).mkdir(parents=True)
    run.folder.events(1).append(Started(from_step=1, setup={}))
    attempt.events_read = 0
    run.attempts.update(events_read=0)
    Ingest(attempt, attempt).catch_up()
    assert {hold.name for hold in run.folder.holds()} == {waiting.key.hex, "started-by-hand"}


def test_a_teacher_goes_once_its_student_has_finished(attempt, run):
    finished_run("distillation", objective={"teacher": str(run.folder.checkpoint_path(1))})
    assert kept_after_the_next(attempt) == {2: ["Latest"]}


@pytest.mark.parametrize(("tuning", "once_archived"), [("lora", [1, 3]), ("full", [3])])
def test_only_an_adapter_needs_its_base_once_it_is_archived(attempt, run, tuning, once_archived):
    later = finished_run("sft", model=run.folder.checkpoint_path(1), tuning=tuning)
    assert list(kept_after_the_next(attempt)) == [1, 2]
    set_archived(later, archived=True)
    assert list(kept_after_the_next(attempt)) == once_archived


def test_a_fork_holds_what_its_parent_began_from_while_it_waits(run):
    parent = finished_run("sft", model=run.folder.checkpoint_path(1))
    fork = fork_run(parent, parent.step, None, None, steps=9, wake=False)
    assert (run.folder.holds_path(1) / fork.key.hex).exists()


def test_a_pipeline_keeps_a_model_that_only_a_later_stage_will_load(attempt, run, tiny_model):
    stages = [
        {"name": "first", "kind": "train", "recipe": "sft"},
        {"name": "second", "kind": "train", "recipe": "sft", "model": "earlier"},
    ]
    settings = {"models": {"earlier": str(run.folder.checkpoint_path(1))}, "stages": stages, **pipelines.NO_SCORE}
    pipeline = pipelines.launch(tiny_model, settings, ROWS)
    assert save_checkpoints(attempt, 2).folder.checkpoint_steps() == [1, 2]
    with pytest.raises(Refusal, match="The pipeline “Riddles” has yet to finish"):
        delete_checkpoint(run, 1)
    stop_pipeline(pipeline)
    assert kept_after_the_next(attempt) == {1: ["In use"], 3: ["Latest"]}
    Pipeline.objects.update(archived=True)
    assert kept_after_the_next(attempt) == {4: ["Latest"]}


def test_a_cancelled_export_is_given_as_the_reason_for_keeping_its_checkpoint(attempt, run):
    cancel_delivery(start_export(run, 1, "adapter", None))
    assert kept_after_the_next(attempt) == {1: ["Export unfinished"], 2: ["Latest"]}
