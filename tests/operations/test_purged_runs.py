"""Purging what real runs and pipelines have made."""

import pytest
from django.conf import settings

from jobs import inference
from jobs.summaries import store_summaries
from rewards.types import Completion
from tests.support import pipelines, records, uploads
from tests.support.errands import run_errands
from tests.support.evaluations import finished_evaluation
from tests.support.examples import SMALL_RUN
from tests.support.judge_server import judge_server, verdict
from tests.support.playground import InThisProcess, setup_of
from tests.support.purging import broken_pages, files_with, purged, tables_with
from tests.support.review import label, make_expert, make_queue, queued
from tests.support.sensitive import AT, MARKER, OTHERS, ROWS, SECRET, prompts_of, reported_run, sensitive_dataset
from tests.support.steering import supervised
from webapp.actions.assignments import next_assignment, save_draft
from webapp.actions.cases import save_case
from webapp.actions.chats import start_chat
from webapp.actions.diagnostics import launch_blind_spot_probe
from webapp.actions.forks import fork_run
from webapp.actions.judges import save_endpoint
from webapp.actions.repairs import start_repair
from webapp.actions.replays import start_replay
from webapp.actions.runs import launch_run, resume_run, stop_run
from webapp.actions.steering import switch_reward
from webapp.candidates import candidate_at
from webapp.models import (
    DatasetVersion,
    Errand,
    Evaluation,
    Label,
    Rollout,
    Stock,
    Stream,
)
from webapp.queries.cases import Subject
from webapp.queries.chat_setups import Source
from webapp.queries.repair_cases import disagreements, prompted_terms
from webapp.queries.repair_labels import run_labels
from webapp.repairs.evidence import HELD_OUT_SHARE, prompt_key
from workers.examples import ExampleFile
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.records import read_trace
from workers.spec import RunSpec

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def quoting(request):
    """A judge that repeats the question, as real ones do."""
    return verdict(True, f"It is about {MARKER}." if request.criteria == [f"Names {MARKER}"] else "It adds up.")


def test_nothing_is_left_of_an_example_that_was_trained_on_judged_labelled_and_repaired(admin, tiny_model, monkeypatch):
    monkeypatch.setattr(inference.PROCESS, "ask", InThisProcess().ask)
    held_out = uploads.json_lines([{**OTHERS[0], "prompt": "What is 8 + 1?"}, SECRET])
    rows = uploads.json_lines([*ROWS, {"answer": f"No prompt, but {MARKER}"}])
    uploads.save(admin, uploads.upload(admin, rows, "wards.jsonl", held_out=held_out))
    uploads.upload(admin, uploads.json_lines([SECRET]), "never-imported.jsonl")
    dataset, ada = DatasetVersion.objects.get(), make_expert()
    secret = ExampleFile(dataset.path("train"))[AT]
    assert (dataset.train_count, dataset.held_out_count, secret.reference) == (6, 2, SECRET["answer"])
    assert int(prompt_key(secret.prompt)[:8], 16) >= HELD_OUT_SHARE * 16**8, "A repair must be able to learn from it."
    with judge_server(quoting) as server:
        save_endpoint(server.judge(name="House"))
        rubric = {"kind": "rubric", "judge": {"name": "House", "model": "test-judge"}}
        reward = records.make_reward(rubric, {"kind": "regex", "pattern": "[a-m]"})
        settings_of_run = SMALL_RUN | {
            "steps": 5,
            "prompts_per_step": 6,
            "samples_per_prompt": 2,
            "overlap": "step",
            "groups_kept": 6,
        }
        run = launch_run(RunSpec(model=str(tiny_model), **settings_of_run), dataset, reward, wake=False)
        supervised(run, {2: lambda: stop_run(run)})

        queue = make_queue(run, [ada], {"criteria": True})
        for rollout in Rollout.objects.filter(group__run=run, group__split="train", group__step=1):
            item = queued(queue, rollout, stream=Stream.AUDIT, probability=1)
            is_secret = rollout.group.example_index == AT
            for met in (1, 0):  # The second supersedes the first.
                label(item, ada, verdicts=(met,), note=f"{MARKER} is not named" if is_secret else "No sum")
        queued(queue, Rollout.objects.filter(group__step=2, group__example_index=AT, group__split="train").first())
        save_draft(next_assignment(queue, ada), {"note": [f"I know {MARKER}"]}, None)
        cases = [each.key for each in disagreements(prompted_terms(reward.spec), run_labels(run))]
        repair = start_repair(run, "corrections", None, cases=cases)
        start_replay(run, repair.new_version, 1, 2, None)
        run_errands()
        switch_reward(run, repair.new_version, None)
        resume_run(run)
        supervised(run, {3: lambda: stop_run(run)})
        stop_run(fork_run(run, 3, repair.new_version, None, wake=False))

        probe = BlindSpotProbe(split="train", wrong_column="ward")
        exact = records.make_reward({"kind": "exact_match"}, name="Exact")
        supervised(launch_blind_spot_probe(candidate_at(str(tiny_model)), dataset, exact, probe, max_new_tokens=2))
        evaluation = finished_evaluation([[1.0], [1.0], [0.0], [1.0], [1.0], [1.0]], dataset=dataset)
        store_summaries()
        start_chat(setup_of(tiny_model), "And now?", "", None, Source.at(dataset, "train", AT + 1))
        Errand.objects.filter(state="queued").update(state="cancelled")
        save_case(Subject("reward", None), secret, Completion("No"), ada, at_least=False, bound=0, judging={})
        (settings.ENV.folder(".backup") / "held").hardlink_to(dataset.path("train"))
        kept = set(Label.objects.exclude(item__group__example_index=AT).values_list("pk", flat=True))
        kept_rollouts = Rollout.objects.filter(group__run=run).exclude(group__prompt_text__contains=MARKER).count()

        assert tables_with(MARKER) >= {
            *("assignment", "chatturn", "group", "item", "label", "rewardversion", "rollout", "savedcase", "steptally")
        }
        assert files_with(MARKER) >= {
            *(".backup/held", "judge-cache.sqlite3", "uploads/N/train-N", "datasets/rejected/N.jsonl"),
            *("datasets/N/train.jsonl", "datasets/N/train.search", "datasets/N/held_out.jsonl"),
            *("runs/N/train.jsonl", "runs/N/held_out.jsonl", "runs/N/attempts/N/events.jsonl", "runs/N/rewards/N.json"),
            *("runs/N/trace/step-N.jsonl.gz", "runs/N/trace/held-out-N.jsonl.gz", "runs/N/findings/step-N.json"),
            "runs/N/checkpoints/step-N/next-step.json",
        }

        purged(admin, dataset, "train", AT)

        assert (tables_with(MARKER), files_with(MARKER)) == (set(), set())
        assert set(Label.objects.values_list("pk", flat=True)) == kept
        assert Rollout.objects.filter(group__run=run).count() == kept_rollouts
        assert sorted(group["example_index"] for group in read_trace(run.folder.trace_path(1))) == [0, 1, 3, 4, 5]
        assert sum(Stock.objects.values_list("items", flat=True)) == queue.items.count() >= len(kept) / 2 == 10
        assert prompts_of(dataset.dataset.versions.first()) == [row["prompt"] for row in OTHERS]
        store_summaries()
        summary = Evaluation.objects.get(pk=evaluation.pk).summary
        assert (summary["answers"], summary["skipped"]) == (5, 0)
        broken, opened = broken_pages(admin, "/runs/", "/evaluations/", "/queues/", "/datasets/", "/rewards/")
        assert broken == {}
        assert opened > 50

        resume_run(run)
        supervised(run)
    assert (run.state, run.step, run.attempts.last().reason) == ("succeeded", 5, "")
    assert not run.groups.filter(prompt_text__contains="Purged").exists()
    assert not [notice for notice in run.notices if "damaged" in notice]
    assert (tables_with(MARKER), files_with(MARKER)) == (set(), set())


def test_a_dataset_goes_with_all_that_a_pipeline_made_from_it(admin, guessing_model):
    rows = [{"prompt": f"{MARKER} {number}", "answer": "1"} for number in range(10)]
    stages = [{"kind": "draw", "count": 3}, {"kind": "sample", "samples": 2}]
    pipeline = pipelines.work(pipelines.launch(guessing_model, {"stages": stages, **pipelines.NO_SCORE}, rows))
    assert pipeline.state == "succeeded"
    other = reported_run(sensitive_dataset(OTHERS, "Sums"))

    purged(admin, pipeline.dataset_version)

    assert (tables_with(MARKER), files_with(MARKER)) == (set(), set())
    assert (other.groups.count(), prompts_of(other.dataset_version)) == (5, [row["prompt"] for row in OTHERS])
    assert broken_pages(admin, "/pipelines/", "/runs/", "/datasets/?archived")[0] == {}
