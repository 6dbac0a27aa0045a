"""Metrics are sent to the real trackers, with local stores, and read back with their own readers."""

import json
import sys
import threading

import pytest
from django.conf import settings

from benchmarks.warm_engine import warm_engine
from jobs import mirroring
from jobs.dispatch import train_next
from jobs.mirroring import Mirror
from tests.support import records
from tests.support.examples import SMALL_RUN
from tests.support.pages import form_values
from tests.support.processes import refreshed
from tests.support.slack import SECRET
from webapp.actions.attempts import end_attempt
from webapp.actions.runs import launch_run
from webapp.models import Outcome, Run
from workers.engine.mirror import mirror as send_feed
from workers.events import Started
from workers.mirroring import Ending, MirrorFiles, Opening, Point
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db

FIRST_TRY = [records.evaluated(0, 0.25), *(records.step_done(at, reward=at / 8) for at in (1, 2, 3))]
# From the checkpoint at step 2. Step 3 comes out differently.
SECOND_TRY = [records.step_done(3, reward=0.875), records.step_done(4, reward=1.0), records.evaluated(4, 0.75)]


@pytest.fixture(autouse=True)
def _local_trackers(monkeypatch, tmp_path):
    for name, value in {
        "TENSORBOARD_LOGGING_DIR": tmp_path / "boards",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_API_KEY": SECRET * 4,
        "WANDB_LOG_MODEL": "end",
        **dict.fromkeys(["WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"], tmp_path),
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }.items():
        monkeypatch.setenv(name, str(value))


def mirrored_attempt(run, from_step, events, outcome):
    attempt = records.claimed(run)
    run.folder.attempt_path(attempt.number).mkdir(parents=True)
    mirror = Mirror(attempt)
    mirror.start()
    for event in [Started(from_step=from_step, setup={}), *events]:
        records.report(attempt, event)
        mirror.hear(event)
    mirror.finish(outcome, lambda: None, lambda: False)
    end_attempt(attempt, outcome)
    return refreshed(run)


def resumed(tracker):
    run = records.make_run(name="Sums / again", report_to=tracker)
    mirrored_attempt(run, 0, FIRST_TRY, Outcome.INTERRUPTED)
    assert mirrored_attempt(run, 2, SECOND_TRY, Outcome.SUCCEEDED).notices == []
    return run


def board(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    read = EventAccumulator(str(folder)).Reload()
    return {tag: [(each.step, each.value) for each in read.Scalars(tag)] for tag in read.Tags()["scalars"]}


def test_tensorboard_shows_a_redone_step_once_with_its_new_value(tmp_path):
    folder = records.make_run().folder
    for number, (from_step, rewards) in enumerate([(0, {1: 0.125, 2: 0.25}), (1, {1: 0.125, 2: 0.5, 3: 1})], start=1):
        folder.attempt_path(number).mkdir(parents=True)
        files = MirrorFiles(folder, number)
        files.feed.append(Opening(name=f"../Name {number}", key="abcd" * 8, settings={}, from_step=from_step))
        for step, reward in rewards.items():
            values = {"term:../a": reward, "held_out_loss": 2.0, "unscored": None}
            files.feed.append(Point(step=step, held_out=False, values=values))
        files.feed.append(Ending(outcome="succeeded"))
        send_feed("tensorboard", files)
    (only,) = (tmp_path / "boards").iterdir()
    assert only.name == "Name-1-abcdabcd"
    assert board(only) == {"train/term/___a": [(1, 0.125), (2, 0.5), (3, 1)], "eval/loss": [(1, 2), (2, 2), (3, 2)]}


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("recipe", "metric"), [("grpo", "reward"), ("sft", "loss")])
def test_a_real_run_is_mirrored_at_its_own_steps(tiny_model, tmp_path, recipe, metric):
    chosen = {"model": str(tiny_model), "recipe": recipe, "report_to": "tensorboard", "updates_per_step": 2}
    spec = RunSpec.model_validate(SMALL_RUN | chosen)
    dataset = records.make_dataset([row | {"completion": row["answer"]} for row in records.ROWS])
    run = launch_run(spec, dataset, records.make_reward(), wake=False)
    with warm_engine():
        train_next(threading.Event())
    assert (refreshed(run).state, run.notices) == ("succeeded", [])
    shown = board(*(tmp_path / "boards").iterdir())
    assert shown[f"train/{metric}"] == [(row.step, pytest.approx(row.values[metric])) for row in run.metrics.all()]
    assert shown["eval/reward"] == [(row.step, pytest.approx(row.reward)) for row in run.held_out_scores.all()]
    assert [step for step, _ in shown["eval/reward"]] == [0, run.step]


@pytest.mark.slow
def test_mlflow_carries_on_one_run_without_doubled_steps(tmp_path):
    client = pytest.importorskip("mlflow").MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    resumed("mlflow")
    (only,) = client.search_runs([client.get_experiment_by_name("gradeloop").experiment_id])
    assert (only.info.run_name, only.info.status, only.data.params["steps"]) == ("Sums / again", "FINISHED", "4")

    def history(name):
        return sorted((each.step, each.value) for each in client.get_metric_history(only.info.run_id, name))

    assert history("reward") == [(1, 0.125), (2, 0.25), (3, 0.375), (4, 1)]
    assert history("eval_reward") == history("eval_term/length") == [(0, 0.25), (4, 0.75)]


def wandb_records(path):
    from wandb.proto.wandb_internal_pb2 import Record

    # LevelDB's log: blocks of 32 KiB, each of chunks with a checksum, a length and a kind. Kinds 1 and 4 end a record.
    content, at, record = path.read_bytes(), 7, b""
    while at < len(content):
        if 32768 - at % 32768 < 7:
            at += 32768 - at % 32768
        end = at + 7 + int.from_bytes(content[at + 4 : at + 6], "little")
        record += content[at + 7 : end]
        if content[at + 6] in (1, 4):
            yield Record.FromString(record)
            record = b""
        at = end


@pytest.mark.slow
def test_wandb_gets_one_id_each_step_once_and_no_key_or_files(tmp_path):
    pytest.importorskip("wandb")
    run = resumed("wandb")
    logs = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))
    logged = [record for path in logs for record in wandb_records(path)]
    names = {(each.run.run_id, each.run.display_name) for each in logged if each.HasField("run")}
    assert names == {(run.key.hex, "Sums / again")}
    rows = [
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in each.history.item}
        for each in logged
    ]
    history = {
        name: [(row["train/global_step"], row[name]) for row in rows if name in row]
        for name in ("train/reward", "eval/reward")
    }
    assert history == {
        "train/reward": [(1, 0.125), (2, 0.25), (3, 0.375), (4, 1)],
        "eval/reward": [(0, 0.25), (4, 0.75)],
    }
    assert not any(each.HasField("artifact") or each.HasField("files") for each in logged)
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_tracker_that_fails_is_a_notice_that_keeps_its_address_to_itself(tiny_model, tmp_path, monkeypatch, capfd):
    (tmp_path / SECRET).touch()
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", str(tmp_path / SECRET))
    run = records.make_run(tiny_model, report_to="tensorboard", steps=1)
    with warm_engine():
        train_next(threading.Event())
    assert refreshed(run).state == "succeeded"
    assert run.notices == [
        "TensorBoard may lack this run's metrics: it failed (NotADirectoryError). "
        "Check TENSORBOARD_LOGGING_DIR on the worker."
    ]
    assert SECRET not in run.folder.log_path(1).read_text() + "".join(capfd.readouterr())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "cause"), [("_ENDING_SECONDS", "it did not answer in time"), ("_STALL_SECONDS", "it stopped answering")]
)
def test_a_tracker_that_hangs_is_given_up(monkeypatch, limit, cause):
    monkeypatch.setattr(mirroring, "mirror_command", lambda *_: [sys.executable, "-c", "import signal; signal.pause()"])
    monkeypatch.setattr(mirroring, limit, 0)
    run = mirrored_attempt(records.make_run(report_to="tensorboard"), 0, FIRST_TRY, Outcome.SUCCEEDED)
    assert (run.state, cause in run.notices[0]) == ("succeeded", True)


def test_a_missing_package_is_a_notice_on_a_run_from_the_form(researcher, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    chosen = {"dataset": records.make_dataset().pk, "reward": records.make_reward().pk, "report_to": "wandb"}
    researcher.post("/runs/new/", form_values(researcher.get("/runs/new/")) | chosen)
    run = mirrored_attempt(Run.objects.get(), 0, FIRST_TRY, Outcome.SUCCEEDED)
    assert "it is not installed on the worker" in researcher.get(run.get_absolute_url()).text


def test_a_run_with_no_tracker_starts_and_writes_nothing(configure, tmp_path):
    configure(home=tmp_path)
    run = mirrored_attempt(records.make_run(), 0, FIRST_TRY, Outcome.SUCCEEDED)
    assert (list(run.folder.path.rglob("mirror*")), (settings.ENV.home / "trackers").exists()) == ([], False)
