"""The pages of pipelines. Stages are moved by the actions that a worker uses, with no model behind them."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rewards.types import Example, Message
from tests.support import records
from tests.support.pages import submitted
from tests.support.pipelines import launch
from tests.support.review import label, make_expert
from webapp.actions.advancing import advance
from webapp.actions.attempts import end_attempt
from webapp.actions.queues import archive_queue
from webapp.actions.stage_work import finish_stage, open_stage_queue, start_stage_run
from webapp.actions.steering import pause_for_experts
from webapp.models import Outcome, Run, RunState, StageState
from workers.judgements import Asking, Question

pytestmark = pytest.mark.django_db

LOOP = [
    {"name": "sample", "kind": "sample", "data": "start"},
    {"name": "vote", "kind": "vote"},
    {"name": "review", "kind": "coact_review"},
    {"name": "train", "kind": "train", "recipe": "dpo", "data": ["vote", "review"]},
]
HTMX = {"HX-Request": "true"}


def looping(**settings):
    return launch("some/model", {"rounds": 3, "stages": LOOP, **settings})


def finish(pipeline, **outputs):
    stage = pipeline.stages.last()
    stage.state = StageState.WORKING
    stage.save()
    finish_stage(stage, stage.errand, **outputs)
    advance(pipeline.pk)
    return stage


def score(pipeline, reward, **by):
    return finish(pipeline, score={"reward": reward, "terms": {}, "examples": 8, "by": by})


def ask(pipeline, answered):
    """From the start of a round: opens a queue of three pairs."""
    finish(pipeline, dataset=pipeline.dataset_version, facts=[("Mean reward", 0.375), ("Prompts", 1200)])
    finish(pipeline)
    stage, prompt = pipeline.stages.last(), (Message(role="user", content="Riddle"),)
    questions = {reply: Question(Example(prompt=prompt), (reply, "0"), "random", "") for reply in "123"}
    open_stage_queue(stage, stage.errand, questions, Asking("correct_and_prefer", "", 1, False))
    stage.refresh_from_db()
    expert = make_expert(f"expert {stage.pk}")
    for item in stage.queue.items.all()[:answered]:
        label(item, expert, correct_replies=(True, False), ranks=(1, 2))
    advance(pipeline.pk)
    return stage


def start_training(pipeline):
    stage = pipeline.stages.last()
    pairs = records.make_dataset([{"prompt": "Riddle", "chosen": "1", "rejected": "2", "answer": "1"}], "Pairs", 0)
    start_stage_run(stage, stage.errand, stage.method.run_spec("some/model"), pairs, pipeline.reward_version)
    return pipeline.stages.last().run


def do_round(pipeline, labels, reward, **by):
    ask(pipeline, labels)
    finish(pipeline)
    run = start_training(pipeline)
    run.folder.checkpoint_path(7).mkdir(parents=True)
    Run.objects.filter(pk=run.pk).update(state=RunState.SUCCEEDED, step=7)
    finish(pipeline)
    score(pipeline, reward, **by)
    return run


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def part(client, page, name, query=""):
    text = client.get(page.get_absolute_url() + query).text
    return re.search(rf'(?s)<section id="{name}".*?</section>', text)[0]


def each(tag, markup):
    return [words(found) for found in re.findall(rf"(?s)<{tag}\b.*?</{tag}>", markup)]


def test_the_diagram_follows_each_wire_to_the_round_that_it_comes_from(researcher):
    pipeline = looping()
    score(pipeline, 0.25)
    do_round(pipeline, 2, 0.5)
    ask(pipeline, 1)

    now = part(researcher, pipeline, "diagram")
    assert each("li", now) == [
        "Riddles v1 Dataset 32 rows",
        "some/model Model Scored 0.25",
        "Exact v1 Reward",
        "sample Sample and score Done 32 rows "
        "Reads data from Riddles v1; model from train of round 1; reward from Exact v1.",
        "vote Vote on answers Done No rows Reads data from sample.",
        "review CoAct review Waiting for experts 1 of 3 labels Reads data from vote; model from train of round 1.",
        "train Train: DPO To come Reads data from vote; data from review; model from train of round 1.",
        "Held-out score Greedy answers, scored To come "
        "Reads data from Riddles v1; model from train; reward from Exact v1.",
    ]
    assert each("text", now) == ["next round", "data", "data", "data", "model", "from round 1"]
    first = each("li", part(researcher, pipeline, "diagram", "?round=1"))
    assert first[6] == "train Train: DPO Done 7 steps Reads data from vote; data from review; model from some/model."
    assert "Stages of round 3" in part(researcher, pipeline, "diagram", "?round=99")


def test_a_skipped_training_stage_is_not_drawn_as_the_source_of_the_model(researcher):
    pipeline = looping(score="never")
    for _ in LOOP:
        finish(pipeline, skipped_because="“sample” made no rows.")
    assert "model from some/model" in each("li", part(researcher, pipeline, "diagram"))[3]


def test_a_pipeline_that_had_nothing_to_train_on_says_what_to_do(researcher):
    pipeline = looping(score="never", rounds=1)
    for _ in LOOP:
        finish(pipeline, skipped_because="“sample” made no rows.")
    assert re.search("nothing to train on.*Clone it", words(part(researcher, pipeline, "standing")))


def test_each_round_has_its_scores_its_labels_so_far_and_its_model(researcher):
    pipeline = looping(rounds=2)
    score(pipeline, 0.25, **{"items": 0.5, "<b>": 0.0})
    do_round(pipeline, 2, 0.75, **{"items": 1.0, "<b>": 0.5})
    run = do_round(pipeline, 3, 0.5, items=0.5)

    assert each("tr", part(researcher, pipeline, "scores")) == [
        "Round Score <b> items Labels so far Model",
        "Start 0.25 0.00 0.50 0 As given",
        "1 Best 0.75 0.50 1.00 2 train",
        "2 0.50 – 0.50 5 train",
    ]
    assert "Succeeded Round 2 of 2 0.50 5" in each("tr", researcher.get("/pipelines/").text)[1]
    assert "every 2s" not in researcher.get(pipeline.get_absolute_url()).text
    form = researcher.get(html.unescape(re.search(r'href="([^"]+)"', part(researcher, pipeline, "trained"))[1]))
    assert submitted(form.text)["model"] == [str(run.folder.checkpoint_path(7))]


def test_one_round_with_no_experts_is_counted_in_stages_and_has_no_labels(researcher):
    pipeline = looping(rounds=1, stages=LOOP[:2])
    score(pipeline, 0.25)
    finish(pipeline, dataset=pipeline.dataset_version)
    assert "Stage 2 of 2 · vote" in words(part(researcher, pipeline, "standing"))
    assert each("tr", part(researcher, pipeline, "scores"))[:2] == ["Round Score Model", "Start 0.25 As given"]


def test_more_rounds_and_more_pipelines_cost_no_more_queries(researcher):
    def queries():
        with CaptureQueriesContext(connection) as made:
            researcher.get(pipeline.get_absolute_url(), headers=HTMX)
            researcher.get("/pipelines/", headers=HTMX)
        return len(made)

    pipeline = looping(rounds=4)
    score(pipeline, 0.25)
    do_round(pipeline, 1, 0.5)
    before = queries()
    do_round(pipeline, 1, 0.5)
    do_round(pipeline, 1, 0.5)
    looping()
    assert queries() == before


def test_a_wait_says_who_can_end_it_and_can_be_cut_short(researcher):
    pipeline = looping(score="never")
    stage = ask(pipeline, 2)
    standing = words(part(researcher, pipeline, "standing"))
    assert "Waiting for experts: 2 of 3 labels" in standing
    assert "Nobody is assigned" in standing
    assert "nobody is assigned" in researcher.get("/pipelines/").text

    stage.queue.experts.add(make_expert("ada"))
    archive_queue(stage.queue, archived=True)
    standing = part(researcher, pipeline, "standing")
    assert "Its queue is archived" in standing
    assert "Assigned to ada." in standing

    researcher.post(re.search(r'hx-post="([^"]+)"[^>]*hx-confirm[^>]*>Go on with 2 labels', standing)[1])
    stage.refresh_from_db()
    assert (stage.released, stage.state) == (True, StageState.WORKING)


def test_a_stages_run_is_followed_through_a_wait_a_pause_a_failure_and_a_retry(researcher):
    def standing():
        advance(pipeline.pk)
        return words(part(researcher, pipeline, "standing"))

    pipeline = looping(score="never", stages=[LOOP[0], {"name": "train", "kind": "train", "data": "start"}])
    finish(pipeline)
    run, other = start_training(pipeline), records.claimed(records.make_run())
    assert "Waiting for a device" in standing()
    pause_for_experts(run, "maria paused it.")
    assert "Its run is paused at step 0" in standing()

    researcher.post(f"/pipelines/{pipeline.pk}/resume/")
    end_attempt(other, Outcome.STOPPED)
    attempt = records.claimed(run)
    run.folder.log_path(1).parent.mkdir(parents=True, exist_ok=True)
    run.folder.log_path(1).write_text("Killed <here>")
    end_attempt(attempt, Outcome.FAILED, "It ran out of memory.")
    assert re.search("“train” failed.*out of memory.*Finished stages are not repeated.*Killed <here>", standing())
    assert "Retry stage" in researcher.get(pipeline.get_absolute_url()).text

    researcher.post(f"/pipelines/{pipeline.pk}/resume/")
    assert "Waiting for a worker" in standing()
    assert pipeline.stages.count() == 2

    records.claimed(run)
    researcher.post(f"/pipelines/{pipeline.pk}/stop/")
    assert "Stopping Saving a checkpoint" in standing()
    assert "every 2s" in researcher.get(pipeline.get_absolute_url()).text


def test_a_pipeline_is_archived_only_once_it_has_stopped(researcher):
    assert "No pipelines yet" in researcher.get("/pipelines/").text
    url = looping().get_absolute_url()
    assert "Stop the pipeline before" in researcher.post(f"{url}archive/", follow=True).text
    researcher.post(f"{url}stop/")
    researcher.post(f"{url}archive/", follow=True)
    assert [url in researcher.get(f"/pipelines/{tab}").text for tab in ("", "?archived")] == [False, True]
    researcher.post(f"{url}archive/", {"restore": ""})
    assert url in researcher.get("/pipelines/").text


def test_a_stages_page_has_its_figures_its_settings_and_what_it_read(researcher):
    pipeline = looping(score="never")
    ask(pipeline, 0)
    sample, vote, review = pipeline.stages.all()
    assert words(part(researcher, sample, "figures")) == "Figures Mean reward 0.375 Prompts 1,200"
    assert "Samples per prompt 8" in words(part(researcher, sample, "settings"))
    assert words(part(researcher, vote, "reads")) == "What it reads Data 32 rows from sample, round 1"
    assert review.queue.get_absolute_url() in part(researcher, review, "made")
    assert researcher.get(f"/pipelines/{looping().pk}/stages/{vote.pk}/").status_code == 404
