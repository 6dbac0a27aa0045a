"""What follows a step must not grow with the run."""

import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs import ingest
from jobs.ingest import Ingest
from jobs.pacing import Pace
from tests.support import records, review
from tests.support.audited import Audited, label_truly, report_step
from webapp.actions import tallies
from webapp.actions.alerts import check_audit
from webapp.actions.filling import fill_queues
from webapp.actions.labels import withdraw_label
from webapp.actions.queues import create_queue
from webapp.models import Audit, Label, StepTally
from webapp.review.questions import Questions
from workers.events import Finished, Started

pytestmark = pytest.mark.django_db


def test_a_late_step_takes_as_many_queries_as_an_early_one():
    run = review.make_rubric_run(steps=40)
    attempt, counts = records.claimed(run), {}
    queue = create_queue(run, "Sums", Questions(criteria=True), [], None, budget=40, audit_share=1)
    for step in range(1, 31):
        report_step(attempt, step)
        with CaptureQueriesContext(connection) as captured:
            fill_queues(run.pk)
            if step in (2, 3, 29, 30):
                check_audit(run.pk)
        counts[step] = len(captured)
    assert queue.items.count() == 30
    assert counts[30] == counts[3]


def test_a_remembered_audit_equals_one_worked_out_from_nothing():
    audited = Audited()
    unlabelled = audited.steps(2, labelled=False, truth=0)
    audited.steps(3)
    records.report(audited.attempt, Started(from_step=3, setup={}))
    audited.step = 3
    audited.steps(3, truth=0)
    label_truly(unlabelled)
    withdraw_label(Label.objects.first())
    remembered = audited.curves()
    tallies._remembered.clear()
    StepTally.objects.all().delete()
    assert audited.curves() == remembered
    # Six steps of four items, less the one that was withdrawn.
    assert remembered[0].total("labels") == 23


def test_a_check_loads_no_tally_that_it_has_seen():
    audited = Audited()
    audited.steps(2)
    with CaptureQueriesContext(connection) as captured:
        assert audited.windows()[0].labels == 8
    assert not [query for query in captured if "webapp_steptally" in query["sql"]]


def test_checks_that_are_put_off_are_made_when_the_run_ends(monkeypatch):
    monkeypatch.setattr(ingest, "AUDIT_SHARE_OF_TIME", 1e-9)
    audited = Audited()
    audited.steps(1)
    audited.attempt.refresh_from_db()
    audited.run.folder.attempt_path(1).mkdir(parents=True)
    journal, reader = audited.run.folder.events(1), Ingest(audited.attempt, audited.attempt)
    for step in range(1, 6):
        journal.append(records.step_done(step, records.group_record(review.judged("Right"))))
        reader.catch_up()
    assert Audit.objects.get().curves[0].windows[0].last == 3
    journal.append(Finished(outcome="succeeded"))
    reader.catch_up()
    assert Audit.objects.get().curves[0].windows[0].last == 5


def test_work_rests_in_proportion_to_its_usual_length(monkeypatch):
    now, pace = [0.0], Pace(share=0.1)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    for seconds in (60, 2):  # The first had a backlog.
        assert pace.is_due
        with pace.turn():
            now[0] += seconds
    now[0] += 17
    assert not pace.is_due
    now[0] += 1
    assert pace.is_due
