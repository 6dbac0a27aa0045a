"""Carries on the long run of `large_home` with made-up steps, and times what a worker does with each."""

import json
import time
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from benchmarks.large_home import LargeHome
from benchmarks.large_queue import large_queue
from benchmarks.large_rows import Author
from jobs import ingest
from jobs.pacing import AUDIT_SHARE_OF_TIME
from webapp.actions.alerts import check_audit
from webapp.actions.attempts import claim_run, end_attempt, renew_lease
from webapp.actions.sampling import follow_budget
from webapp.models import Filling, Outcome, Queue, Run, RunState
from workers.events import GroupRecord, StepDone

_STEPS, _GROUPS, _CHECK_EVERY = 200, 4, 50


def ingest_late_steps(home: LargeHome) -> dict[str, Any]:
    """The audit is timed apart, since a worker spaces its checks by the clock and these steps take no time."""
    run, queue, author = home.run, large_queue(home), Author()
    first, last, items = run.step + 1, run.step + _STEPS, queue.items.count()
    Run.objects.filter(pk=run.pk).update(definition=run.definition | {"steps": last}, state=RunState.QUEUED)
    Queue.objects.filter(pk=queue.pk).update(budget=F("budget") * last / run.step)
    attempt = claim_run("benchmark", "benchmark-device", run.pk)
    assert attempt
    run.folder.attempt_path(attempt.number).mkdir(parents=True)
    _follow_the_new_budget(queue)
    check_audit(run.pk)

    journal, reader = run.folder.events(attempt.number), ingest.Ingest(attempt, attempt)
    times, queries, checks = [], [], []
    for step in range(first, last + 1):
        journal.append(_made_up(author, step, last))
        renew_lease(attempt)
        with patch.object(ingest, "check_audit"), CaptureQueriesContext(connection) as captured:
            began = time.perf_counter()
            reader.catch_up()
            times.append(1000 * (time.perf_counter() - began))
        queries.append(len(captured))
        connection.queries_log.clear()
        if (step - run.step) % _CHECK_EVERY == 0:
            began = time.perf_counter()
            check_audit(run.pk)
            checks.append(time.perf_counter() - began)
    end_attempt(attempt, Outcome.SUCCEEDED)
    return {
        "steps": run.step,
        "items": items,
        "items_added": queue.items.count() - items,
        "ingest_median_ms": round(median(times), 1),
        "ingest_mean_ms": round(fmean(times), 1),
        "queries_median": median(queries),
        "audit_check_ms": round(1000 * median(checks), 1),
        "seconds_between_checks": round(median(checks) / AUDIT_SHARE_OF_TIME),
    }


def _follow_the_new_budget(queue: Queue) -> None:
    """A new plan would have every old step drawn again, which is no cost of a step. The old ones are passed over."""
    queue.refresh_from_db()
    run, filling = Run.objects.get(queues=queue), Filling.objects.get(queue=queue)
    follow_budget(queue, run, filling)
    Filling.objects.filter(queue=queue).update(audited_to=F("audit_reached"))


def _made_up(author: Author, step: int, steps: int) -> StepDone:
    groups = []
    for _ in range(_GROUPS):
        group, rollouts = author.group(1.0)
        for rollout in rollouts:
            rollout["terms"] = {term.pop("name"): term for term in json.loads(rollout["terms"])}
        kept = {"kept_because": "random", "kept_probability": 1.0}
        groups.append(
            GroupRecord.model_validate(group | kept | {"prompt": json.loads(group["prompt"]), "rollouts": rollouts})
        )
    return StepDone(step=step, seconds=3.0, metrics=author.metrics(step, steps), groups=groups)
