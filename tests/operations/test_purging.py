import gzip
import json
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from jobs import purging
from jobs.reconciler import reconcile
from rewards.additions import AdditionLog, Additions
from rewards.refusals import Refusal
from tests.support import pipelines, records
from tests.support.errands import run_errands
from tests.support.pages import downloaded
from tests.support.purging import clear_home, confirm, files_with, prepared, purged, tables_with
from tests.support.review import label, make_queue, queued
from tests.support.sensitive import AT, MARKER, OTHERS, ROWS, SECRET, prompts_of, reported_run, sensitive_dataset
from webapp import artefacts
from webapp.actions import purged_rows
from webapp.actions.attempts import end_attempt
from webapp.actions.items import add_texts
from webapp.actions.pipelines import stop_pipeline
from webapp.actions.runs import resume_run
from webapp.models import (
    Change,
    Errand,
    Label,
    Outcome,
    Purge,
    Role,
    Rollout,
    Stream,
)
from webapp.purging.passages import Passages
from workers.events import Added, AdditionRecord
from workers.folder import CheckpointState
from workers.records import read_trace

pytestmark = pytest.mark.django_db(transaction=True)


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
