import gzip
import json
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection
from django.test import Client
from django.utils import timezone

from jobs import inference, purging
from jobs.reconciler import reconcile
from jobs.summaries import store_summaries
from rewards.additions import AdditionLog, Additions
from rewards.refusals import Refusal
from rewards.types import Completion
from tests.support import pipelines, records, uploads
from tests.support.errands import run_errands
from tests.support.evaluations import finished_evaluation
from tests.support.examples import SMALL_RUN
from tests.support.judge_server import judge_server, verdict
from tests.support.pages import downloaded
from tests.support.playground import InThisProcess, setup_of
from tests.support.purging import broken_pages, clear_home, confirm, files_with, prepared, purged, tables_with
from tests.support.review import label, make_expert, make_queue, queued
from tests.support.steering import supervised
from webapp import artefacts
from webapp.actions import purged_rows
from webapp.actions.assignments import next_assignment, save_draft
from webapp.actions.attempts import end_attempt
from webapp.actions.cases import save_case
from webapp.actions.chats import start_chat
from webapp.actions.diagnostics import launch_blind_spot_probe
from webapp.actions.forks import fork_run
from webapp.actions.items import add_texts
from webapp.actions.judges import save_endpoint
from webapp.actions.pipelines import stop_pipeline
from webapp.actions.repairs import start_repair
from webapp.actions.replays import start_replay
from webapp.actions.runs import launch_run, resume_run, stop_run
from webapp.actions.steering import switch_reward
from webapp.candidates import candidate_at
from webapp.models import (
    Change,
    DatasetVersion,
    Errand,
    Evaluation,
    Label,
    Outcome,
    Purge,
    Role,
    Rollout,
    Run,
    Stock,
    Stream,
)
from webapp.purging.passages import Passages
from webapp.queries.cases import Subject
from webapp.queries.chat_setups import Source
from webapp.queries.repair_cases import disagreements, prompted_terms
from webapp.queries.repair_labels import run_labels
from webapp.repairs.evidence import HELD_OUT_SHARE, prompt_key
from workers.events import Added, AdditionRecord
from workers.examples import ExampleFile
from workers.folder import CheckpointState
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.records import read_trace
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db(transaction=True)

MARKER = "Zq7xMarker"
SECRET = {
    "prompt": f'Is "{MARKER}" ill,\nor well?',
    "answer": f"{MARKER} is ill",
    "rubric": [{"text": f"Names {MARKER}", "points": 1}],
    "ward": f"ward-{MARKER}",
}
OTHERS = [
    {"prompt": f"What is {n} + 1?", "answer": str(n + 1), "rubric": [{"text": "Gives a sum", "points": 1}], "ward": "a"}
    for n in range(5)
]
ROWS = [*OTHERS[:2], SECRET, *OTHERS[2:]]
AT = 2


@pytest.fixture
def admin(client):
    clear_home()
    if connection.vendor == "sqlite":  # As most builds have it. Debian's overwrites what is deleted.
        connection.cursor().execute("PRAGMA secure_delete=OFF")
    client.force_login(records.make_user("boss", Role.ADMIN))
    return client


def sensitive_dataset(rows=ROWS, name="Wards", **options):
    return records.make_dataset(rows, name, held_out_percent=0, **options)


def reported_run(dataset, outcome=Outcome.SUCCEEDED):
    """With one step that has a group for each example."""
    run = launch_run(RunSpec(model="some/model", **SMALL_RUN), dataset, records.make_reward(), wake=False)
    groups = [
        records.group_record(prompt=each.prompt[-1].content, reference=each.reference).model_copy(
            update={"example_index": index}
        )
        for index, each in enumerate(run.examples("train"))
    ]
    attempt = records.claimed(run)
    records.report(attempt, records.step_done(1, *groups))
    if outcome:
        end_attempt(attempt, outcome)
    return Run.objects.get(pk=run.pk)


def prompts_of(version):
    return [each.prompt[-1].content for each in ExampleFile(DatasetVersion.objects.get(pk=version.pk).path("train"))]


def quoting(request):
    """A judge that repeats the question, as real ones do."""
    return verdict(True, f"It is about {MARKER}." if request.criteria == [f"Names {MARKER}"] else "It adds up.")


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_the_page_says_what_would_go_and_removes_nothing_without_the_words(admin):
    dataset = sensitive_dataset()
    sensitive_dataset([OTHERS[0], {"prompt": f"Think first. {SECRET['prompt'].upper()} Be brief."}], "Templated")
    run = reported_run(dataset)
    label(queued(make_queue(run), Rollout.objects.get(group__example_index=AT)), "ada", correct=True)
    purge = prepared(admin, dataset, "train", AT)

    page = admin.post(purge.get_absolute_url(), {"words": "yes"})
    run_errands()

    assert [(str(version), part.first) for version, part in page.context["versions"]] == [
        ("Wards v1", [("train", AT)]),
        ("Templated v1", [("train", 1)]),
    ]
    assert dict(purge.extent.counts).items() >= {"Stored rollouts": 1, "Labels, with their earlier edits": 1}.items()
    assert all(words in page.text for words in ("Nothing was purged", "Trained weights", "Backups", "pushed"))
    assert (Label.objects.count(), prompts_of(dataset)[AT]) == (1, SECRET["prompt"])


def test_only_an_admin_purges_and_the_audit_log_keeps_who_and_when(admin):
    dataset, researcher = sensitive_dataset(), Client()
    researcher.force_login(records.make_user("rita", Role.RESEARCHER))
    assert confirm(researcher, prepared(admin, dataset, "train", AT)).status_code == 403
    assert "Purge" not in researcher.get(dataset.get_absolute_url()).text

    purged(admin, dataset, "train", AT)

    (line,) = Change.objects.filter(action__icontains="purge")
    assert (line.user.username, line.action, line.subject) == (
        "boss",
        "Purged an example",
        "Training example 3 of Wards v1",
    )


def test_it_is_refused_while_a_run_or_a_pipeline_uses_the_example(admin):
    run = reported_run(sensitive_dataset(), outcome=None)
    pipeline = pipelines.launch("some/model", {"stages": [{"kind": "draw", "count": 2}], **pipelines.NO_SCORE}, ROWS)
    Errand.objects.update(state="running", lease_expires_at=timezone.now() + timedelta(hours=1))
    purge = prepared(admin, run.dataset_version, "train", AT)

    page = confirm(admin, purge).text
    assert f"(run {run.pk}) is running. Stop it first." in page
    assert "The pipeline “Riddles” is running" in page
    assert not Purge.objects.under_way()

    stop_pipeline(pipeline)
    end_attempt(run.attempts.get(), Outcome.FAILED)
    confirm(admin, purge)
    with pytest.raises(Refusal, match="is purging"):
        resume_run(run)


def test_a_purged_version_points_to_its_successor_and_is_exported_without_the_stand_in(admin):
    dataset = sensitive_dataset()
    purged(admin, dataset, "train", AT)
    with pytest.raises(Refusal, match="Use Wards v2, which is without them"):
        reported_run(dataset)
    exported = downloaded(admin.get(f"/datasets/{dataset.dataset_id}/v1/train.jsonl"))
    assert len(exported.splitlines()) == 5
    assert b"Purged" not in exported
    assert prompts_of(sensitive_dataset(name="Again", reuse=True))[AT] == SECRET["prompt"]


def test_what_examples_share_is_no_copy(admin):
    shared = "You are a careful nurse on the night shift."

    def asking(system, question):
        return {"messages": [{"role": "system", "content": system}, {"role": "user", "content": question}]}

    asked = "Please summarise these notes for me."
    rows = [asking(f"Notes on {MARKER}", asked), asking("Notes on nobody", asked), asking(shared, "Hello")]
    dataset, other = sensitive_dataset(rows), sensitive_dataset([asking(shared, "Goodbye")], "Other")
    queue = make_queue(guidelines=f"{asked} {shared}")
    for row in rows:
        add_texts(queue, row["messages"], ["An answer"], Stream.IMPORTED)

    purged(admin, dataset, "train", 0)
    purged(admin, dataset, "train", 2)

    assert [item.prompt for item in queue.items.all()] == [rows[1]["messages"]]
    assert (prompts_of(dataset.dataset.versions.first()), prompts_of(other)) == ([asked], ["Goodbye"])
    queue.refresh_from_db()
    assert queue.guidelines == f"{asked} {shared}"


def test_what_a_model_wrote_for_it_goes_from_rows_events_and_checkpoints(admin):
    run, log = reported_run(sensitive_dataset()), AdditionLog()
    lesson = f"Never say that {MARKER} is unwell."
    made = [Additions(log, 1).propose(AT, "lesson", lesson), Additions(log, 1).propose(0, "requirement", "Be brief.")]
    for each in made:
        place = {"example_index": each.example, "version": 1, "step": 1, "held": False}
        run.additions.create(key=each.key, kind=each.kind, definition={"kind": each.kind, "text": each.text}, **place)
    run.folder.attempt_path(1).mkdir(parents=True)
    told = [AdditionRecord(addition=each, example_index=each.example, decision=None) for each in made]
    run.folder.events(1).append(Added(records=told))
    run.folder.checkpoint_path(1).mkdir(parents=True)
    run.folder.amend_checkpoint(CheckpointState(step=1, method_states={"additions": log.model_dump(mode="json")}))
    run.groups.filter(example_index=1).update(prompt_text=f"What is 1 + 1?\n\n{lesson}")

    purged(admin, run.dataset_version, "train", AT)

    assert (tables_with(MARKER), files_with(MARKER)) == (set(), set())
    assert run.groups.get(example_index=1).prompt_text == "What is 1 + 1?\n\n[purged]"
    left = AdditionLog.model_validate(run.folder.last_checkpoint().method_states["additions"])
    assert Additions(left, 2).proposed() == made[1:]
    assert run.additions.get().key == made[1].key


def test_a_quote_in_another_examples_records_is_cut_out_and_the_rest_stays(admin):
    run = reported_run(sensitive_dataset())
    note = f'Unlike “is  "{MARKER}" ILL, or well?”, this is easy.'
    kept = label(queued(make_queue(run), Rollout.objects.get(group__example_index=0)), "ada", correct=True, note=note)
    run.folder.trace_path(1).parent.mkdir(parents=True)
    group = {"example_index": 0, "rollouts": [{"text": note, "token_ids": [7]}, {"text": "Two", "token_ids": [8]}]}
    run.folder.trace_path(1).write_bytes(gzip.compress(json.dumps(group).encode() + b"\n"))

    purged(admin, run.dataset_version, "train", AT)

    left = "Unlike “[purged]”, this is easy."
    assert Label.objects.get(pk=kept.pk).answers.note == left
    (traced,) = read_trace(run.folder.trace_path(1))
    assert traced["rollouts"] == [{"text": left, "token_ids": []}, {"text": "Two", "token_ids": [8]}]


@pytest.mark.parametrize("count", [1, 200])
def test_passages_are_found_among_few_or_many_and_in_scripts_without_spaces(count):
    passages = Passages()
    for text in (
        *(f"Patient {number} has a rare disease" for number in range(count)),
        "患者は稀な病気にかかっています",
    ):
        passages.add(text)
    assert passages.redact("So patient 0 has a\nrare disease.") == "So [purged]."
    assert passages.redact("「患者は稀な病気にかかっています」") == "「[purged]」"
    assert not passages.are_in("Patient 999 has a rare disease")


@pytest.mark.parametrize(
    ("module", "step"),
    [(purged_rows, "redact_quotes"), (purging, "replace_versions"), (purging, "_remove_leftovers")],
)
def test_one_whose_worker_dies_is_finished_later_by_itself(admin, monkeypatch, module, step):
    run = reported_run(sensitive_dataset())
    confirm(admin, purge := prepared(admin, run.dataset_version, "train", AT))

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(module, step, die)
        for _ in range(3):  # An errand is given up after as many.
            with pytest.raises(SystemExit):
                run_errands()
            Errand.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
            reconcile()
    assert files_with(MARKER)
    assert "The purge is not finished" in admin.get(purge.get_absolute_url()).text

    Errand.objects.update(created_at=timezone.now() - timedelta(minutes=2))
    reconcile()
    run_errands()

    assert not Purge.objects.under_way()
    assert (tables_with(MARKER), files_with(MARKER)) == (set(), set())
    assert (run.groups.count(), run.dataset_version.dataset.versions.count()) == (5, 2)


def test_it_reaches_the_artefact_store(admin, configure, tmp_path):
    configure(artefact_url=f"file://{tmp_path}")
    run = reported_run(sensitive_dataset())
    run.folder.trace_path(1).parent.mkdir(parents=True)
    run.folder.trace_path(1).write_bytes(gzip.compress(json.dumps({"example_index": AT, "text": MARKER}).encode()))
    artefacts.publish(run.folder.path, run.dataset_version.folder)
    clear_home()  # Another host's worker is to purge.
    assert len(files_with(MARKER, tmp_path)) == 3

    purged(admin, run.dataset_version, "train", AT)

    assert (files_with(MARKER, tmp_path), files_with(MARKER)) == (set(), set())
    clear_home()
    assert prompts_of(run.dataset_version)[0] == OTHERS[0]["prompt"]
