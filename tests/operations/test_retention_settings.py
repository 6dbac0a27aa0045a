import time
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from rewards.judges import cache
from rewards.judges.types import Reply
from tests.support import records, uploads
from tests.support.compared import evaluated_run
from tests.support.evaluations import finished_evaluation
from tests.support.exports import save_checkpoints
from tests.support.purging import broken_pages
from tests.support.review import label, make_queue, queued
from webapp.actions.alerts import check_audit
from webapp.actions.attempts import end_attempt
from webapp.actions.changes import record_change
from webapp.actions.retention import apply_retention
from webapp.models import Attempt, Audit, Change, Chat, Export, Outcome, Rollout, Run, Stream, Upload
from webapp.queries.answer_sets import answer_set
from workers.records import write_trace

pytestmark = pytest.mark.django_db

LONG_AGO = timezone.now() - timedelta(days=31)


def old_run():
    """Of four steps, with held-out answers after 0, 2 and 4."""
    run = evaluated_run({0: [0.0, 0.0], 2: [1.0, 0.0], 4: [1.0, 1.0]})
    for step in range(1, 5):
        write_trace(run.folder.trace_path(step), [])
    run.attempts.update(ended_at=LONG_AGO)
    return run


def traces(run):
    return sorted(path.name.removesuffix(".jsonl.gz") for path in (run.folder.path / "trace").iterdir())


def test_nothing_of_a_users_is_deleted_by_default():
    run = old_run()
    record_change(None, "Launched a run")
    QuerySet(Change).update(at=LONG_AGO - timedelta(days=5000))
    apply_retention()
    assert (run.groups.count(), len(traces(run)), Change.objects.count()) == (4, 7, 1)


def test_a_folder_that_cannot_be_pruned_holds_up_no_other(configure, monkeypatch):
    configure(keep_rollouts_days=30)
    runs, tried = [old_run(), old_run()], []

    def prune(run):
        tried.append(run)
        raise PermissionError

    monkeypatch.setattr("webapp.actions.retention.prune_run", prune)
    apply_retention()
    assert set(tried) == set(runs)


def test_an_old_run_keeps_what_experts_were_asked_about_and_what_comparisons_need(researcher, configure):
    configure(keep_rollouts_days=30)
    run = old_run()
    queue = make_queue(run)
    first, _, third, _ = Rollout.objects.filter(group__run=run).order_by("group__step")
    label(queued(queue, first, stream=Stream.AUDIT, probability=1), "ada", correct=False)
    queued(queue, third)
    check_audit(run.pk)
    curves = Audit.objects.get().definition
    run.folder.attempt_path(1).mkdir(parents=True)
    for step in (1, 2):
        run.folder.events(1).append(records.step_done(step))
    run.attempts.update(events_read=1)

    apply_retention()
    check_audit(run.pk)

    assert list(run.groups.values_list("step", flat=True)) == [1, 3]
    assert traces(run) == ["held-out-0", "held-out-4"]
    assert [len(event.groups) for _, event in run.folder.events(1).read()] == [0, 1]
    assert (run.metrics.count(), Audit.objects.get().definition) == (4, curves)
    assert answer_set(f"run:{run.pk}@4").rewards() == {0: [1.0], 1: [1.0]}
    assert "under the" in researcher.get(run.get_absolute_url()).text
    assert "Old ones were deleted" in researcher.get(f"/runs/{run.pk}/rollouts/?from_step=4").text
    assert broken_pages(researcher, run.get_absolute_url(), most=30)[0] == {}
    apply_retention()
    assert Change.objects.filter(action__startswith="Pruned").count() == 1


def test_recent_runs_live_runs_and_evaluations_are_spared(configure):
    configure(keep_rollouts_days=30)
    finished_evaluation([[1.0], [0.0]])
    resumed, recent = old_run(), old_run()
    Attempt.objects.update(ended_at=LONG_AGO)
    recent.attempts.update(ended_at=LONG_AGO + timedelta(days=2))
    Run.objects.filter(pk=resumed.pk).update(state="queued")
    apply_retention()
    assert Rollout.objects.count() == 2 + 4 + 4


def test_an_old_export_goes_unless_it_is_the_only_copy_of_its_weights(configure):
    configure(keep_exports_days=30)
    attempt = records.claimed(records.make_run())
    run = save_checkpoints(attempt, 2)
    end_attempt(attempt, Outcome.SUCCEEDED)
    made = [(2, "merged", LONG_AGO), (2, "adapter", timezone.now()), (1, "merged", LONG_AGO)]
    exports = [Export.objects.create(run=run, step=step, form=form, finished_at=at) for step, form, at in made]
    for export in exports:
        export.path.mkdir()
    apply_retention()
    assert set(Export.objects.all()) == set(exports[1:])
    assert [export.path.exists() for export in exports] == [False, True, True]


def test_old_verdicts_chats_and_audit_lines_go_but_the_record_of_a_purge_stays(configure, monkeypatch):
    configure(keep_verdicts_days=30, keep_chats_days=30, keep_audit_log_days=30)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", LONG_AGO.timestamp)
        cache.keep({b"stale": Reply(text="No"), b"used": Reply(text="Yes")})
    cache.recall([b"used"])
    Chat.objects.bulk_create([Chat(title="Old", used_at=LONG_AGO), Chat(title="New")])
    for action in ("Launched a run", "Purged an example"):
        record_change(None, action)
    QuerySet(Change).update(at=LONG_AGO)
    record_change(None, "Stopped a run")

    apply_retention()

    assert cache.known([b"stale", b"used"]) == {b"used"}
    assert [chat.title for chat in Chat.objects.all()] == ["New"]
    assert [line.action for line in Change.objects.all()] == ["Stopped a run", "Purged an example"]


def test_expired_sessions_and_abandoned_uploads_go_with_no_setting(researcher):
    uploads.upload(researcher, "prompt,answer\nWhy?,So\n")
    folder = Upload.objects.get().folder
    Upload.objects.update(created_at=LONG_AGO)
    Session.objects.create(session_key="expired", session_data="", expire_date=LONG_AGO)
    apply_retention()
    assert (folder.exists(), Upload.objects.count()) == (False, 0)
    assert list(Session.objects.values_list("pk", flat=True)) == [researcher.session.session_key]


def test_the_storage_page_shows_the_settings(researcher, configure):
    configure(keep_exports_days=14)
    page = researcher.get("/storage/")
    assert "14 days" in page.text
    assert "GRADELOOP_KEEP_EXPORTS_DAYS" in page.text
