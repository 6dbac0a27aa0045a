"""Long runs' charts, against the same figures worked out from every step."""

import random
from importlib import import_module
from statistics import fmean

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.test.utils import CaptureQueriesContext

from tests.support import records
from tests.support.processes import refreshed
from webapp.actions.chart_summaries import copy_summaries, summarise_run
from webapp.models import Audit, Checkpoint, HeldOutScore, Run, StepMetrics
from webapp.queries.charts import chart_data
from webapp.queries.overlaid_curves import overlaid_curves
from webapp.queries.runs import summarise
from workers.events import Started

pytestmark = pytest.mark.django_db

SPIKES = {777: 9.0, 1203: -9.0}


def reward_at(step):
    return SPIKES.get(step, round(random.Random(step).random(), 3))


def stored_run(steps, *, summarised=True, **settings):
    """It is training, and has a held-out score every 10 steps."""
    run = records.make_run(steps=100_000, **settings)
    attempt = records.claimed(run, f"cpu:{run.pk}")
    StepMetrics.objects.bulk_create(
        StepMetrics(run=run, step=step, sequence=1, seconds=1, values={"reward": reward_at(step)} | rare)
        for step in range(1, steps + 1)
        for rare in [{"rare": 5} if step == 33 else {}]
    )
    HeldOutScore.objects.bulk_create(
        HeldOutScore(run=run, step=step, seconds=1, examples=2, unscored=0, reward=step % 70 / 100, terms={})
        for step in range(0, steps + 1, 10)
    )
    Run.objects.filter(pk=run.pk).update(step=steps)
    if summarised:
        summarise_run(run)
    return refreshed(run), attempt


def by_hand(values, width):
    """`values` are by step."""
    points = []
    for start in range(0, max(values), width):
        steps = [step for step in range(start + 1, start + width + 1) if step in values]
        low, high = min(steps, key=values.get), max(steps, key=values.get)
        extremes = [values[low], low, values[high], high] if values[low] != values[high] else []
        points.append([steps[-1], pytest.approx(fmean(map(values.get, steps)), rel=1e-3), *extremes])
    return points


def summaries(run):
    return {(row.width, row.last_step): row.spreads for row in run.chart_summaries.all()}


@pytest.mark.parametrize("summarised", [True, False])
def test_each_point_has_the_mean_and_the_extremes_of_its_steps(summarised):
    run, _ = stored_run(3333, summarised=summarised)
    data = chart_data(run, 0)
    assert data["width"] == 50
    assert data["lines"]["reward"] == by_hand({step: reward_at(step) for step in range(1, 3334)}, 50)
    assert data["lines"]["held_out:reward"] == by_hand({step: step % 70 / 100 for step in range(10, 3334, 10)}, 50)
    assert (data["lines"]["rare"], data["heldOut"]) == ([[33, 5]], [(0, {"held_out:reward": 0})])
    assert data["latest"]["reward"] == reward_at(3333)
    assert "Rare" in [chart["title"] for chart in data["charts"]]


def test_steps_that_are_done_again_leave_nothing_of_the_first_try():
    run, attempt = stored_run(995)
    records.report(attempt, *(records.step_done(step, reward=50.0) for step in range(996, 1013)))
    assert summaries(run)[1000, 1000]["reward"][4:6] == [50, 996]

    records.report(attempt, Started(from_step=990, setup={}), records.evaluated(990, 0.99))
    assert chart_data(refreshed(run), 0)["lines"]["reward"][-1][0] == 990
    records.report(attempt, *(records.step_done(step, reward=0.5) for step in range(991, 1002)))
    records.report(attempt, records.evaluated(500, -1))  # One may come late.
    kept = summaries(run)
    assert kept[1000, 1000]["reward"][4:6] == [9, 777]
    assert kept[1000, 1000]["held_out:reward"][2:6] == [-1, 500, 0.99, 990]
    summarise_run(run)
    assert kept == summaries(run)


def test_a_page_is_sent_only_the_last_points_unless_their_width_has_changed():
    run, attempt = stored_run(1499)
    seen = run.sequence
    records.report(attempt, records.step_done(1500))
    update = chart_data(refreshed(run), seen, 10)
    assert (update["after"], [point[0] for point in update["lines"]["reward"]]) == (1490, [1500])
    records.report(attempt, records.step_done(1501))
    update = chart_data(refreshed(run), seen + 1, 10)
    assert (update["after"], update["width"], len(update["lines"]["reward"])) == (0, 20, 76)


def test_a_fork_takes_only_the_summaries_from_before_its_checkpoint():
    (parent, _), (fork, _) = stored_run(130), stored_run(100)
    expected = summaries(fork)
    fork.chart_summaries.all().delete()
    copy_summaries(parent, fork)
    assert summaries(fork) == expected
    assert max(last_step for _, last_step in expected) == 90


def test_the_migration_summarises_stored_runs():
    (run, _), empty = stored_run(801, summarised=False), records.make_run()
    models_then = MigrationLoader(connection).project_state(("webapp", "0005_scale")).apps
    (operation,) = import_module("webapp.migrations.0006_chart_summaries").Migration.operations
    operation.code(models_then, None)
    steps, mean, _, _, high, high_step, *_ = summaries(run)[200, 800]["reward"]
    assert (steps, high, high_step) == (200, 9, 777)
    assert mean == pytest.approx(fmean(map(reward_at, range(601, 801))))
    assert summaries(empty) == {}


def test_zooming_gives_finer_points_and_at_last_every_step(researcher):
    run, _ = stored_run(4000)

    def zoomed(query):
        return researcher.get(f"{run.get_absolute_url()}points/?{query}")

    near = zoomed("first=703&last=1705").json()
    assert near["lines"]["reward"] == by_hand({step: reward_at(step) for step in range(1, 1711)}, 10)[70:]
    nearer = zoomed("first=776&last=778").json()["points"]
    assert [(step, values["reward"]) for step, values in nearer] == [
        (step, reward_at(step)) for step in range(776, 779)
    ]
    assert zoomed("first=5000&last=9000").json()["points"] == []
    for query, cause in {"first=x": "whole number", "first=9&last=2": "comes before", "last=-1": "greater"}.items():
        assert (zoomed(query).status_code, cause in zoomed(query).text) == (400, True)


def test_overlaid_curves_keep_their_spikes():
    (long, _), (short, _) = stored_run(4000), stored_run(20)
    reward, held_out, _ = overlaid_curves([long, short], "").data["charts"]
    assert len(reward["lines"][0]) == 80
    assert max(each[2:] for each in reward["extremes"][0]) == [9, 777]
    assert min(each[:2] for each in reward["extremes"][0]) == [-9, 1203]
    assert held_out["lines"][1] == [(0, 0), (10, 0.1), (20, 0.2)]


def test_the_lowest_held_out_loss_is_found_among_the_summaries():
    run, _ = stored_run(500, summarised=False)
    for step, loss in {10: 3.0, 120: 1.0, 250: 1.5, 400: 2.0}.items():
        run.metrics.filter(step=step).update(values={"loss": 1, "held_out_loss": loss})
    summarise_run(run)
    run.definition["objective"] = {"kind": "sft"}
    assert summarise(run).held_out_losses == [3, 1, 2]


def test_the_page_of_a_run_ten_times_as_long_is_no_larger_and_takes_no_more_queries(researcher):
    costs = []
    for steps in (1000, 10_000):
        run, _ = stored_run(steps)
        Checkpoint.objects.bulk_create(Checkpoint(run=run, step=step, size_bytes=1) for step in range(10, steps, 10))
        run.checkpoints.filter(step=20).update(best=True)
        Run.objects.filter(pk=run.pk).update(notices=[f"Notice {number}." for number in range(steps // 10)])
        counts = dict.fromkeys(("steps_left_out", "labels", "waiting", "declined", "not_blind"), 0)
        windows = [
            {"first": at, "last": at, "covered": (at, at), "version": run.reward_version_id, **counts}
            | {"judge": reward_at(at) / 10, "estimate": -0.123 if at == 501 else reward_at(-at), "low": 0, "high": 1}
            for at in range(1, steps, 5)
        ]
        curve = {"measure": "hidden", "windows": windows, "criteria": [], "clipped": 0}
        Audit.objects.create(run=run, definition=[curve])
        with CaptureQueriesContext(connection) as queries:
            page = researcher.get(run.get_absolute_url()).text
        costs.append((len(page), len(queries)))
        assert ("-0.123" in page, 'id="fork-20"' in page, f"Notice {steps // 10 - 1}." in page) == (True, True, True)
    assert costs[1][0] < 1.15 * costs[0][0]  # Each step's number has another digit.
    assert costs[1][1] == costs[0][1]
    assert "Notice 0." in researcher.get(f"{run.get_absolute_url()}log/").text


def test_recording_a_step_takes_as_many_queries_for_eight_groups_as_for_one():
    _, attempt = stored_run(11)
    counts = []
    for step, groups in ((12, 1), (13, 8)):
        with CaptureQueriesContext(connection) as queries:
            records.report(attempt, records.step_done(step, *[records.group_record()] * groups))
        counts.append(len(queries))
    assert counts[0] == counts[1]
