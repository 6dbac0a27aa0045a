"""How a pipeline waits, fails, stops and goes on. Most of these start from stored pairs, and so need no model."""

import shutil
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.errands import perform_next_stage
from jobs.reconciler import reconcile
from rewards.refusals import Refusal
from tests.support import records
from tests.support.pipelines import (
    NO_SCORE,
    PAIRS,
    REVIEW,
    as_a_worker,
    by_experts,
    label,
    launch,
    rows_of,
    stage,
    work,
)
from webapp.actions.attempts import end_attempt
from webapp.actions.errands import claim_errand
from webapp.actions.pipelines import amend_pipeline, go_on_early, resume_pipeline, stop_pipeline
from webapp.actions.runs import resume_run, stop_run
from webapp.actions.stage_work import StageLost, finish_stage
from webapp.models import DeviceLease, Errand, Outcome, Queue, Role, Run, Stage
from webapp.queries.rounds import pipeline_result
from workers.staging.file import spec_from

pytestmark = pytest.mark.django_db(transaction=True)


def reviewing(rounds=1, **settings):
    return work(launch("a/model", {"stages": [REVIEW], "rounds": rounds, **NO_SCORE, **settings}, PAIRS))


def test_a_waiting_stage_holds_nothing_and_goes_on_when_its_budget_is_met():
    records.make_user("ada", Role.EXPERT)
    pipeline = reviewing(experts=["ada"])
    queue = stage(pipeline, "review").queue
    assert (pipeline.state, queue.budget, [each.username for each in queue.experts.all()]) == ("waiting", 3, ["ada"])
    assert not DeviceLease.objects.exists()
    assert not any(errand.is_pending for errand in Errand.objects.all())

    *most, last = queue.items.all()
    label(most)
    assert as_a_worker(pipeline) == "waiting"
    label([last])
    assert as_a_worker(pipeline) == "succeeded"
    assert [row.fields["chosen"] for row in by_experts(stage(pipeline, "review"))] == ["2"] * 3
    assert pipeline_result(pipeline)["labels"] == 3


def test_told_to_go_on_it_uses_the_labels_it_has_and_a_second_click_spares_the_next_round():
    pipeline = reviewing(rounds=2)
    first = stage(pipeline, "review")
    label(first.queue.items.all()[:1])
    go_on_early(first)
    assert as_a_worker(pipeline) == "waiting"
    go_on_early(first)
    assert as_a_worker(pipeline) == "waiting"

    first, second = pipeline.stages.all()
    assert len(by_experts(first)) == 1
    assert Queue.objects.get(stage=first).archived
    labelled = first.queue.items.first().prompt
    assert labelled not in [item.prompt for item in second.queue.items.all()]


def test_a_prompt_whose_label_came_too_late_to_be_used_is_asked_again():
    pipeline = reviewing(rounds=2)
    first = stage(pipeline, "review")
    go_on_early(first)
    perform_next_stage(threading.Event())
    Stage.objects.filter(round=2).update(started_at=timezone.now() + timedelta(hours=1))  # As after hours of training.
    label(first.queue.items.all())
    assert as_a_worker(pipeline) == "waiting"
    asked = [[item.prompt for item in each.queue.items.all()] for each in pipeline.stages.all()]
    assert asked[0] == asked[1]


def test_labels_given_while_it_is_stopped_count_once_it_resumes():
    pipeline = reviewing()
    stop_pipeline(pipeline)
    label(stage(pipeline, "review").queue.items.all())
    assert as_a_worker(pipeline) == "stopped"
    resume_pipeline(pipeline)
    assert as_a_worker(pipeline) == "succeeded"
    with pytest.raises(Refusal, match="no stage left"):
        resume_pipeline(pipeline)


def test_a_stage_whose_worker_died_is_performed_again_and_the_old_worker_can_write_nothing():
    pipeline = launch("a/model", {"stages": [{"kind": "draw", "count": 2}], **NO_SCORE})
    dead = claim_errand(["perform_stage"])
    Errand.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    reconcile()
    alive = claim_errand(["perform_stage"])
    with pytest.raises(StageLost):
        finish_stage(stage(pipeline, "draw"), dead)
    finish_stage(stage(pipeline, "draw"), alive, [("By", "the second")])
    assert stage(pipeline, "draw").facts == [["By", "the second"]]


def test_a_stages_run_and_its_pipeline_stop_and_resume_together():
    pipeline = launch("a/model", {"stages": [{"recipe": "dpo"}], **NO_SCORE}, PAIRS)
    assert as_a_worker(pipeline) == "running"
    run = Run.objects.get()
    stop_run(run)
    assert as_a_worker(pipeline) == "stopped"
    resume_run(run)
    assert as_a_worker(pipeline) == "running"

    end_attempt(records.claimed(run), Outcome.FAILED, "It ran out of memory.", "Use less.")
    assert as_a_worker(pipeline) == "failed"
    assert pipeline.reason == "“dpo” failed. It ran out of memory.\nUse less."
    resume_run(run)
    assert as_a_worker(pipeline) == "running"
    stop_pipeline(pipeline)
    assert Run.objects.get().state == "stopped"


def test_a_failed_stage_is_retried_without_repeating_finished_ones(guessing_model, tmp_path):
    model = shutil.copytree(guessing_model, tmp_path / "model")
    weights = (model / "model.safetensors").rename(tmp_path / "aside")
    pipeline = work(launch(model, {"stages": [{"kind": "draw", "count": 2}, {"kind": "sample"}], **NO_SCORE}))
    drawn = stage(pipeline, "draw")
    assert (pipeline.state, drawn.state, stage(pipeline, "sample").state) == ("failed", "done", "failed")

    weights.rename(model / "model.safetensors")
    resume_pipeline(pipeline)
    assert work(pipeline).state == "succeeded"
    assert stage(pipeline, "draw").ended_at == drawn.ended_at
    assert Run.objects.get().attempts.count() == 2

    sampled = stage(pipeline, "sample").dataset_version
    assert sampled.provenance["versions"] == [drawn.dataset_version_id]
    for row in rows_of(sampled):
        digest, number = row.fields["came_from"][0].split()[1::2]
        assert drawn.dataset_version.digest.startswith(digest)
        assert rows_of(drawn.dataset_version)[int(number) - 1].prompt == row.prompt
        assert row.fields["reward"] == (row.fields["completion"] == row.reference)


def test_a_failed_stage_can_be_given_other_settings(guessing_model):
    def settings(warmup_steps, name="dpo"):
        stages = [{"kind": "draw"}, {"recipe": "dpo", "name": name, "warmup_steps": warmup_steps}]
        return {"model": str(guessing_model), "max_new_tokens": 4, "stages": stages, **NO_SCORE}

    pipeline = work(launch(guessing_model, settings(500), PAIRS))
    assert "Warm-up must end before the run does" in pipeline.reason
    with pytest.raises(Refusal, match="cannot be added, removed, renamed or moved"):
        amend_pipeline(pipeline, spec_from(settings(0, "other"), "test"))
    amend_pipeline(pipeline, spec_from(settings(0), "test"))
    assert as_a_worker(pipeline) == "running"
    assert (Run.objects.get().spec.warmup_steps, pipeline.stages.count()) == (0, 2)


def test_it_ends_when_the_held_out_score_stalls_and_can_be_given_more_rounds(guessing_model):
    train = {"recipe": "sft", "learning_rate": 1e-9, "evaluate": False, "prompts_per_step": 32}
    settings = {"stages": [train], "rounds": 5, "patience": 2, "score_by": "tier"}
    pipeline = work(launch(guessing_model, settings))
    result = pipeline_result(pipeline)
    assert (result["state"], [each["round"] for each in result["rounds"]]) == ("succeeded", [0, 1, 2])
    assert "stalled for 2 rounds" in pipeline.reason
    # Its greedy answer is always 1.
    assert result["rounds"][2]["score"]["by"] == {"easy": 1, "medium": 0, "hard": 0}
    assert stage(pipeline, "sft", 2).run.spec.model == stage(pipeline, "sft", 1).model_path

    amend_pipeline(pipeline, pipeline.spec.model_copy(update={"patience": 0}))
    assert (as_a_worker(pipeline), pipeline.stages.last().round) == ("running", 3)


def test_with_nothing_to_train_on_it_fails_and_names_where_the_rows_ran_out():
    rows = [{"prompt": f"Riddle {number // 2}", "completion": "Always the same"} for number in range(10)]
    pipeline = work(
        launch(
            "a/model", {"stages": [{"kind": "vote"}, {"kind": "draw"}, {"recipe": "dpo"}], **NO_SCORE}, rows, rewards={}
        )
    )
    assert (pipeline.state, pipeline.reason) == (
        "failed",
        "No model was trained: “dpo” was skipped. “vote” made no rows.",
    )


def test_rounds_repeat_accumulate_and_read_what_a_later_stage_made_the_round_before():
    stages = [
        {"name": "pool", "kind": "draw", "count": 6, "once": True},
        {"name": "both", "kind": "draw", "count": 99, "data": ["seed", "buffer"]},
        {"name": "buffer", "kind": "draw", "count": 2, "data": "pool", "accumulate": True},
    ]
    seed = records.make_dataset([{"prompt": "A seed"}], "Seed", held_out_percent=0)
    pipeline = work(launch("a/model", {"stages": stages, "rounds": 3, **NO_SCORE}, datasets={"seed": seed}))
    made = [(each.name, each.dataset_version.train_count) for each in pipeline.stages.all()]
    assert made == [("pool", 6), ("both", 1), ("buffer", 2), ("both", 3), ("buffer", 4), ("both", 5), ("buffer", 6)]
    buffer = stage(pipeline, "buffer", 3).dataset_version
    assert (buffer.number, len({row.prompt for row in rows_of(buffer)})) == (3, 6)


def test_no_stage_passes_on_or_trains_on_a_held_out_prompt():
    other = records.make_dataset(PAIRS, "Everything", held_out_percent=0)
    stages = [{"kind": "draw", "data": "other"}, {"recipe": "dpo", "data": "other"}]
    pipeline = launch("a/model", {"stages": stages, **NO_SCORE}, PAIRS, {"other": other})
    as_a_worker(pipeline)
    allowed = {row.prompt for row in rows_of(pipeline.dataset_version)}
    assert len(allowed) == 8
    for version in (stage(pipeline, "draw").dataset_version, Run.objects.get().dataset_version):
        assert ({row.prompt for row in rows_of(version)}, version.held_out_count) == (allowed, 2)


def test_a_run_whose_epochs_end_early_shows_the_steps_that_it_had(guessing_model):
    rows = [{"prompt": f"Other {number}", "completion": "1", "reward": int(number == 0)} for number in range(40)]
    mostly_wrong = records.make_dataset(rows, "Mostly wrong", held_out_percent=0)
    train = {"recipe": "rft", "objective": {"epochs": 2, "threshold": 0.5}, "evaluate": False}
    pipeline = launch(
        guessing_model, {"stages": [train | {"data": "other"}]}, datasets={"other": mostly_wrong}, rewards={}
    )
    assert work(pipeline).state == "succeeded"
    assert (Run.objects.get().step, Run.objects.get().spec.steps) == (2, 2)
