"""Real training, where each piece of work is done in another home."""

import itertools
import os
import shutil
import threading
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection
from django.utils import timezone

from jobs.stages import following
from jobs.storing import courier
from jobs.storing.adopting import store_home
from jobs.storing.requests import request_here
from rewards.judges import cache
from rewards.judges.types import Reply
from tests.support import pipelines, records
from tests.support.exports import exported, unpacked
from tests.support.playground import InThisProcess, playground_reply
from tests.support.processes import wait_for
from tests.support.purging import files_with, purged
from tests.support.steering import ALWAYS, supervised
from tests.support.stored_runs import (
    EVERY_STEP,
    WEIGHTS,
    assert_same,
    finished,
    steps,
    stopped_at,
    stored_steps,
    weights,
)
from webapp import artefacts
from webapp.actions.checkpoints import delete_checkpoint, set_pinned
from webapp.actions.diagnostics import launch_weight_geometry
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.exports import delete_export
from webapp.actions.forks import fork_run
from webapp.actions.retention import apply_retention
from webapp.actions.runs import launch_run, resume_run, stop_run
from webapp.actions.steering import switch_reward
from webapp.candidates import candidate_of
from webapp.erasing import erase_in_other_homes
from webapp.models import Role, Run, StoredFile
from webapp.queries.findings import findings_of
from webapp.queries.logs import attempt_logs
from workers.methods.objectives.weight_geometry import WeightGeometry
from workers.spec import RunSpec

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_a_run_and_its_fork_go_on_in_other_homes_to_the_same_weights(folder_store, move_to, tiny_model):
    run, other = records.make_run(tiny_model, **EVERY_STEP), records.make_reward(name="Other")
    move_to("first")
    supervised(run, {1: lambda: switch_reward(run, other, None), 2: lambda: stop_run(run)})
    move_to("web")
    set_pinned(run, 2, pinned=True)
    fork = fork_run(run, 2, other, None, wake=False)
    assert not list(move_to("web").rglob(WEIGHTS))
    move_to("second")
    finished(run)
    assert steps(run) == stored_steps(folder_store, run) == [2, 4]
    assert [row.step for row in run.metrics.all()] == [1, 2, 3, 4]
    assert (run.reward_version_at(1) != other, run.reward_version_at(2)) == (True, other)

    move_to("web")
    set_pinned(run, 2, pinned=False)
    delete_checkpoint(run, 2)
    artefacts.sweep()
    move_to("first")
    finished(fork)
    assert not run.folder.checkpoint_path(2).exists()
    assert stored_steps(folder_store, run) == [4]
    move_to("web")
    assert_same(weights(run, 4), weights(fork, 4))
    assert [log.attempt.number for log in attempt_logs(run)] == [2, 1]


def test_what_an_attempt_never_stored_does_not_come_back_from_its_home(folder_store, move_to, tiny_model):
    run = records.make_run(tiny_model, **EVERY_STEP)
    move_to("first")
    stopped_at(1, run)
    shutil.copytree(run.folder.checkpoint_path(1), run.folder.checkpoint_path(3))
    run.folder.trace_path(2).write_text("From an attempt that died")
    move_to("web")
    launch_evaluation(candidate_of(run), run.dataset_version, run.reward_version, wake=False, max_new_tokens=4)
    move_to("second")
    resume_run(run)
    stopped_at(2, run)
    redone = run.folder.trace_path(2).read_bytes()
    move_to("first")
    (artefacts.fetch(run.folder.checkpoint_path(2)) / WEIGHTS).write_bytes(b"This copy has rotted")
    assert [row.step for row in finished(run).metrics.all()] == [1, 2, 3, 4]
    assert run.notices == []
    assert steps(run) == stored_steps(folder_store, run) == [1, 4]  # The evaluation has yet to use the first.
    move_to("web")
    assert artefacts.fetch(run.folder.trace_path(2)).read_bytes() == redone


def test_a_checkpoint_damaged_in_the_store_gives_way_to_the_one_before(folder_store, move_to, tiny_model):
    run = stopped_at(2, records.make_run(tiny_model, **EVERY_STEP | {"checkpoints_kept": 2}))
    (stored,) = folder_store.glob(f"runs/*/checkpoints/step-2/{WEIGHTS}.*")
    stored.write_bytes(bytes(stored.stat().st_size))
    move_to("second")
    (notice,) = finished(run).notices
    assert "step 2 is damaged" in notice
    assert steps(run) == [3, 4]


def test_models_trained_on_models_are_used_wherever_their_homes_have_gone(
    folder_store, move_to, tiny_model, tmp_path, monkeypatch
):
    def lose_home_for(name):
        shutil.rmtree(settings.ENV.home)
        move_to(name)

    model = shutil.copytree(tiny_model, settings.ENV.folder("models") / "own")
    store_home(print)
    first = records.make_run(model, steps=1, learning_rate=0.01)
    lose_home_for("a")
    finished(first)
    lose_home_for("b")
    second = records.make_run(first.output_path, steps=1, learning_rate=0.01)
    lose_home_for("c")
    finished(second)
    lose_home_for("d")
    evaluation = launch_evaluation(candidate_of(second), first.dataset_version, first.reward_version, max_new_tokens=4)
    geometry = launch_weight_geometry(
        candidate_of(first), candidate_of(second), first.dataset_version, WeightGeometry()
    )
    lose_home_for("e")
    finished(evaluation.run), finished(geometry)
    lose_home_for("f")
    assert findings_of(geometry).weights.modules
    ask = InThisProcess.ask
    monkeypatch.setattr(InThisProcess, "ask", lambda self, request, *rest: ask(self, request_here(request), *rest))
    reply = playground_reply(f"run:{second.pk}", "What is 1 + 1?")
    lose_home_for("g")
    export = exported(second, "merged")
    lose_home_for("h")
    whole = unpacked(export, settings.ENV.folder("models"))
    assert playground_reply(whole, "What is 1 + 1?") == reply
    delete_export(export)
    artefacts.sweep()
    assert not [file for file in folder_store.glob("exports/**/*") if file.is_file()]


def test_each_stage_of_a_pipeline_may_be_done_by_another_host(folder_store, move_to, guessing_model, monkeypatch):
    hosts = itertools.count()

    def elsewhere(work):
        return lambda *arguments: move_to(f"host {next(hosts)}") and work(*arguments)

    for name in ("train_when_placed", "perform_next_stage"):
        monkeypatch.setattr(following, name, elsewhere(getattr(following, name)))
    pipeline = pipelines.work(pipelines.launch(guessing_model, pipelines.BRIEF_COACT), oracle=True)
    assert pipeline.state == "succeeded", pipeline.reason
    trained = [pipelines.stage(pipeline, "train", number).run for number in (1, 2)]
    assert trained[1].model_run == trained[0]


def test_training_goes_on_while_the_store_is_away_and_ends_once_it_is_back(bucket, move_to, tiny_model, monkeypatch):
    monkeypatch.setattr(courier, "_RETRY_SECONDS", 0.1)
    run, seen = records.make_run(tiny_model, **EVERY_STEP), []

    def mend_it_later():
        try:
            seen.append(wait_for(lambda: Run.objects.filter(step=4, activity__startswith="Waiting for the").first()))
            seen.append(steps(run))
        finally:
            bucket.cable.plug_in()
            connection.close()

    bucket.cable.unplug()
    (operator := threading.Thread(target=mend_it_later)).start()
    finished(run)
    operator.join()
    waiting, counted_meanwhile = seen
    assert (waiting.state, counted_meanwhile) == ("running", [])
    assert "cannot be written to" in waiting.notices[0]
    assert (steps(run), run.notices, run.attempt_number) == ([4], [], 1)
    traces = {f"runs/{run.key.hex}/trace/step-{step}.jsonl.gz" for step in (1, 2, 3, 4)}
    assert traces | {f"runs/{run.key.hex}/checkpoints/step-4/{WEIGHTS}"} <= bucket.names()


def test_an_old_copy_of_a_model_is_not_sent_over_a_newer_one(folder_store, move_to):
    def store_config(home, text, modified):
        move_to(home)
        (config := settings.ENV.folder("models/own") / "config.json").write_text(text)
        os.utime(config, (modified, modified))
        return store_home(print)

    assert [store_config(*each) for each in (("a", "first", 2000), ("b", "older", 1000), ("c", "newer", 3000))] == [
        1,
        0,
        1,
    ]


def test_a_run_from_before_the_store_waits_to_be_sent_there(move_to, configure, tiny_model, tmp_path):
    run = stopped_at(2, records.make_run(tiny_model, **EVERY_STEP))
    configure(artefact_url=f"file://{tmp_path}/store")
    erase_in_other_homes(run.folder.path)
    artefacts.sweep()
    resume_run(run)
    supervised(run)
    assert (run.state, run.step) == ("failed", 2)
    assert "The checkpoint at step 2 is not in the artefact store. Run `gradeloop store`" in run.reason
    assert store_home(print) == StoredFile.objects.count() > 0
    assert store_home(print) == 0
    move_to("worker")
    assert [row.step for row in finished(run).metrics.all()] == [1, 2, 3, 4]


@pytest.fixture
def spread_about(folder_store, move_to, tiny_model):
    """A run whose third example has been read in three homes. The fourth is where the deleting is done."""
    rows = [{"prompt": f"Is {name} ill?", "answer": "No"} for name in ("Al", "Bo", "Zq7xMarker", "Di")]
    dataset = records.make_dataset(rows, held_out_percent=0)
    spec = RunSpec(model=str(tiny_model), steps=2, prompts_per_step=4, samples_per_prompt=2, max_new_tokens=2)
    run = launch_run(spec, dataset, records.make_reward(ALWAYS), wake=False)
    move_to("first")
    stopped_at(1, run)
    move_to("second")
    finished(run)
    artefacts.fetch(move_to("web") / "runs")
    move_to("deleting")
    return run


def left_in_homes(move_to):
    left = {}
    for name in ("web", "first", "second", "deleting"):
        home = move_to(name)
        artefacts.sweep()
        left[name] = files_with("Zq7xMarker", home)
    return left


def test_a_purge_reaches_the_store_and_every_home(spread_about, folder_store, move_to, client):
    assert all(files_with("Zq7xMarker", folder_store.with_name(name)) for name in ("web", "first", "second", "store"))
    for name in ("first", "deleting"):
        move_to(name)
        cache.keep({b"key": Reply(text="Zq7xMarker is ill")})
    client.force_login(records.make_user("boss", Role.ADMIN))
    purged(client, spread_about.dataset_version, "train", 2)
    assert files_with("Zq7xMarker", folder_store) == set()
    assert not any(left_in_homes(move_to).values())
    assert weights(spread_about, 2)


def test_retention_reaches_the_store_and_every_home(spread_about, folder_store, move_to, configure):
    spread_about.attempts.update(ended_at=timezone.now() - timedelta(days=10))
    configure(keep_rollouts_days=7)
    apply_retention()
    left = {name for names in (*left_in_homes(move_to).values(), files_with("Zq7x", folder_store)) for name in names}
    assert {name for name in left if not name.startswith("datasets/")} == {"runs/N/train.jsonl"}
