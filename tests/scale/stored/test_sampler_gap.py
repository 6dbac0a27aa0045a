import random

import pytest

from jobs.announcing import send_next
from jobs.cli.foreground import Reporter
from tests.support import records
from tests.support.processes import refreshed
from tests.support.slack import slack_webhook
from webapp.actions.gap_alerts import watch_gap
from webapp.models import StepMetrics
from webapp.statistics.sampler_gap import A_STEP_BEHIND, SAME_WEIGHTS, excess
from workers.events import Started

GROWS = [0.01] * 10 + [0.08] * 8


def first_alert(gaps, limits=SAME_WEIGHTS):
    steps = range(1, len(gaps) + 1)
    return next((n for n in steps if excess(gaps[: min(n, 10)], gaps[max(n - 10, 0) : n], limits)), None)


def noisy(levels, seed, spread=0.25):
    chance = random.Random(seed)
    return [level * chance.lognormvariate(0, spread) for level in levels]


@pytest.mark.parametrize("level", [1e-6, 0.005, 0.03, 0.05])
def test_noise_about_a_small_gap_is_quiet(level):
    assert [first_alert(noisy([level] * 2000, seed)) for seed in range(5)] == [None] * 5


def test_lone_spikes_and_growth_that_stays_tiny_are_quiet():
    assert first_alert(([0.01] * 12 + [2.0, 2.0]) * 10) is None
    assert first_alert([0.0001 * step for step in range(1, 400)]) is None


def test_the_lag_of_overlap_is_quiet_though_it_would_not_be_without_overlap():
    lag = noisy([0.0] + [0.02] * 15 + [0.15] * 20 + [0.04] * 200, seed=0)
    assert first_alert(lag, A_STEP_BEHIND) is None
    assert first_alert(lag) is not None


def test_growth_fires_whether_slow_or_sudden_and_so_does_a_large_start():
    slow = noisy([0.01 + 0.0001 * step for step in range(1000)], seed=0)  # It passes 0.05 at step 400.
    assert 300 < first_alert(slow) < 500
    assert first_alert([0.01] * 50 + [0.4] * 5) == 53
    assert first_alert([0.4] * 5) == 3
    assert first_alert([0.05] * 50 + [0.3] * 20, A_STEP_BEHIND) == 58


def started(**settings):
    return records.claimed(records.make_run(name="Sums", steps=1000, **settings))


def do(attempt, gaps):
    """None is a step whose groups all tied."""
    for step, gap in enumerate(gaps, start=refreshed(attempt.run).step + 1):
        records.report(attempt, records.step_done(step, **{} if gap is None else {"sampler_gap": gap}))


def test_the_alert_is_shown_and_told_once_and_clears(researcher, configure, capsys):
    with slack_webhook() as slack:
        configure(webhook_url=slack.url)
        attempt = started()
        reporter = Reporter(attempt.run)

        def page_after(gaps):
            do(attempt, gaps)
            reporter.news()
            return researcher.get(attempt.run.get_absolute_url()).text

        quiet = page_after(GROWS[:-1])
        assert "Sampler gap" in quiet  # The chart.
        assert "gap-alert" not in quiet
        alerted = page_after([None, 0.08])
        assert all(words in alerted for words in ("The sampler gap has grown", "up from 0.010", "Stop and resume"))
        assert "gap-alert" in page_after([0.045, 0.055] * 6)
        assert "gap-alert" not in page_after([0.01] * 8)
        while send_next():
            pass
    (message,) = (body["text"] for body in slack.received)
    assert message.startswith("Sampler alert on run “Sums”. The sampler gap has grown. By step 19")
    raised, cleared = capsys.readouterr().err.splitlines()
    assert raised.startswith("Alert: The sampler gap has grown. By step 19")
    assert cleared == "The sampler gap had recovered by step 39."


def test_steps_done_again_neither_clear_an_alert_nor_raise_it_anew(db):
    attempt = started()
    for redone in (GROWS, [*GROWS, *[0.01] * 8], [*GROWS, *[0.01] * 8]):
        records.report(attempt, Started(from_step=0, setup={}))
        do(attempt, redone)
    assert list(attempt.run.gap_alerts.values_list("step", "recovered_step")) == [(18, 26)]
    do(attempt, [0.4] * 3)
    assert attempt.run.gap_alerts.standing().step == 29


def test_a_run_that_samples_a_step_behind_has_its_own_limits_and_advice(db):
    attempt = started(overlap="step")
    do(attempt, [0.2] * 3 + [0.9] * 3)
    (alert,) = attempt.run.gap_alerts.all()
    assert (alert.step, alert.headline) == (6, "The sampler gap is large")
    assert "“Overlap” set to scoring" in alert.advice


def test_a_step_costs_three_queries_in_a_long_run_and_none_without_a_gap(db, django_assert_num_queries):
    run = started().run
    values = {"sampler_gap": 0.01}
    StepMetrics.objects.bulk_create(
        StepMetrics(run=run, step=step, sequence=step, seconds=1, values=values) for step in range(1, 1001)
    )
    with django_assert_num_queries(0):
        watch_gap(run, records.step_done(1000))
    with django_assert_num_queries(3):
        watch_gap(run, records.step_done(1000, **values))
