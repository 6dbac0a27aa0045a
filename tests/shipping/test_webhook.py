import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from jobs import webhook
from jobs.announcing import send_next
from tests.support import pipelines, records
from tests.support.audited import Audited
from tests.support.evaluations import finished_evaluation
from tests.support.processes import GRADELOOP, gradeloop, on_test_database, refreshed, wait_for
from tests.support.run_files import write_run_file
from tests.support.slack import HANG, SECRET, slack_webhook
from webapp.actions import announcements
from webapp.actions.advancing import advance
from webapp.actions.attempts import end_attempt
from webapp.actions.outbox import claim_announcement
from webapp.actions.runs import resume_run, stop_run
from webapp.actions.steering import pause_for_experts
from webapp.models import Announcement, Outcome, Role, StageState

pytestmark = pytest.mark.django_db


@pytest.fixture
def slack(configure):
    with slack_webhook() as server:
        configure(webhook_url=server.url)
        yield server


def ended(outcome=Outcome.SUCCEEDED, name="Sums", reason=""):
    run = records.make_run(name=name)
    end_attempt(records.claimed(run), outcome, reason)
    return refreshed(run)


def delivered(slack):
    while send_next():
        pass
    return [body["text"] for body in slack.received]


def make_due():
    Announcement.objects.update(due_at=timezone.now() - timedelta(hours=1))


def test_a_finished_run_is_told_once_with_its_scores_and_a_link(slack, configure):
    configure(public_url="https://loop.example.org/")
    run = records.make_run(name="Sums")
    attempt = records.claimed(run)
    records.report(attempt, records.evaluated(0, 0.25), records.step_done(1), records.evaluated(1, 0.75))
    end_attempt(attempt, Outcome.SUCCEEDED)
    assert slack.received == []
    assert delivered(slack) == [
        "Run “Sums” finished. It took 1 step. The held-out score went from 0.25 to 0.75. "
        f"<https://loop.example.org/runs/{run.pk}/|Open in Gradeloop>"
    ]
    make_due()
    assert not send_next()


def test_a_failure_and_a_wait_are_told_but_a_stop_and_a_retry_are_not(slack):
    run = ended(Outcome.FAILED, reason="The disk is full.")
    resume_run(run)
    end_attempt(records.claimed(run), Outcome.INTERRUPTED)
    pause_for_experts(run, "Labels are due.")
    stop_run(run)
    assert delivered(slack) == [
        "Run “Sums” failed. The disk is full.",
        "Run “Sums” is waiting for experts. Labels are due.",
    ]


def test_an_evaluation_links_to_its_own_page(slack):
    evaluation = finished_evaluation([[1.0]])
    told = Announcement.objects.get()
    assert (told.text.split()[0], told.path) == ("Evaluation", f"/evaluations/{evaluation.pk}/")


def test_an_audit_alert_is_told_once(slack):
    audited = Audited()
    audited.steps(2, truth=0)
    audited.steps(1, truth=0)
    (text,) = delivered(slack)
    assert text.startswith("Audit alert on run")
    assert "The judge is kinder than the experts" in text


def test_a_pipeline_speaks_for_its_runs(slack):
    pipeline = pipelines.launch("some/model", {"stages": [{"kind": "train", "name": "learn"}], **pipelines.NO_SCORE})
    advance(pipeline.pk)
    run = records.make_run()
    pipeline.stages.update(run=run, state=StageState.RUNNING)
    pause_for_experts(run, "Labels are due.")
    advance(pipeline.pk)
    advance(pipeline.pk)
    resume_run(run)
    end_attempt(records.claimed(run), Outcome.FAILED, "The disk is full.")
    advance(pipeline.pk)
    assert delivered(slack) == [
        "Pipeline “Riddles” is waiting for experts at “learn, round 1”.",
        "Pipeline “Riddles” failed. “learn” failed. The disk is full.",
    ]


def test_a_name_cannot_mention_a_channel_or_make_a_link(slack):
    ended(name="<!channel> & <https://a.example|b>\n@here [c](www.d.example)")
    (text,) = delivered(slack)
    assert not any(markup in text for markup in ("<", ">", "\n", "@here", "](", "://", "www."))
    shown = "&lt;!channel&gt; &amp; &lt;https://a.example|b&gt; @here [c](www.d.example)"
    assert shown in text.replace("\u200b", "")


def test_nothing_is_stored_without_a_webhook():
    assert ended().state == "succeeded"
    assert not Announcement.objects.exists()


def test_a_database_error_in_the_outbox_does_not_undo_the_change(slack, monkeypatch):
    monkeypatch.setattr(announcements, "Now", lambda: None)  # The column refuses NULL.
    assert ended().state == "succeeded"
    assert not Announcement.objects.exists()


def test_a_passing_fault_is_tried_again_ever_later_and_then_given_up(slack):
    slack.answers += [(500, "rollup_error", {})] * 6
    ended()
    waits = []
    while send_next():
        told = Announcement.objects.get()
        assert not send_next()
        waits.append(told.due_at)
        make_due()
    assert waits[:5] == sorted(waits[:5])
    assert waits[4] - waits[0] > timedelta(minutes=29)
    assert (told.state, told.error, len(slack.received)) == ("failed", "It answered 500 (rollup_error).", 6)


def test_retry_after_holds_back_every_message(slack):
    slack.answers.append((429, "rate_limited", {"Retry-After": "50"}))
    began = timezone.now()
    ended(name="First"), ended(name="Second")
    assert len(delivered(slack)) == 1
    assert all(each.due_at > began + timedelta(seconds=49) for each in Announcement.objects.all())
    make_due()
    assert [text.split()[1] for text in delivered(slack)] == ["“First”", "“First”", "“Second”"]


@pytest.mark.parametrize(
    ("answer", "state", "error"),
    [
        ((410, "channel_is_archived", {}), "failed", "It answered 410 (channel_is_archived)."),
        ((404, f"Cannot POST /services/T000/B000/{SECRET}", {}), "failed", "It answered 404."),
        ((307, "", {"Location": "/elsewhere"}), "failed", "It answered 307, a redirect, which is not followed."),
        (HANG, "pending", "It did not answer within 0.2 seconds."),
    ],
)
def test_an_admin_sees_why_a_test_failed_and_never_the_address(
    slack, client, caplog, monkeypatch, answer, state, error
):
    if answer == HANG:
        monkeypatch.setattr(webhook, "_SECONDS_ALLOWED", 0.2)
    slack.answers.append(answer)
    caplog.set_level("INFO")  # As `celery --loglevel` would.
    client.force_login(records.make_user("ada", Role.ADMIN))
    page = client.post("/integrations/test/")["Location"]
    assert send_next()
    assert wait_for(lambda: slack.received) == [
        {"text": "This is a test from Gradeloop, sent by ada.", "unfurl_links": False}
    ]
    shown = client.get(page).text
    assert (Announcement.objects.get().state, error in shown) == (state, True)
    assert SECRET not in shown + caplog.text


def test_a_test_without_a_webhook_says_what_to_set(client):
    client.force_login(records.make_user("ada", Role.ADMIN))
    assert "No webhook is set" in client.post("/integrations/test/", follow=True).text


def test_a_dead_senders_message_is_sent_by_another_but_not_once_it_is_stale(slack):
    ended(name="Old"), ended(name="New")
    Announcement.objects.filter(text__contains="Old").update(created_at=timezone.now() - timedelta(days=2))
    assert "New" in claim_announcement().text
    assert delivered(slack) == []
    make_due()
    assert delivered(slack) == ["Run “New” finished. It took 0 steps."]


@pytest.mark.django_db(transaction=True)
def test_workers_that_race_send_each_message_once(slack):
    Announcement.objects.bulk_create(Announcement(text=str(number), due_at=timezone.now()) for number in range(8))
    make_due()
    together = threading.Barrier(4)

    def work(_):
        together.wait()
        delivered(slack)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(delivered(slack)) == list("01234567")


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_webhook_that_hangs_does_not_affect_a_run_and_a_worker_sends_it_later(slack, tiny_model, tmp_path, start):
    slack.answers.append(HANG)
    environment = on_test_database(GRADELOOP_WEBHOOK_URL=slack.url)
    finished = gradeloop("train", write_run_file(tmp_path, tiny_model, steps=1, name="Tiny"), env=environment)
    assert (finished.returncode, json.loads(finished.stdout)["state"]) == (0, "succeeded")
    assert SECRET not in finished.stdout + finished.stderr
    assert len(slack.received) == 1, finished.stderr
    assert Announcement.objects.get().state == "pending"

    make_due()
    start([GRADELOOP, "worker"], environment)
    wait_for(lambda: Announcement.objects.get().state == "sent")
    assert slack.received[1]["text"].startswith("Run “Tiny” finished. It took 1 step.")
