import re

import pytest

from tests.support import records

pytestmark = pytest.mark.django_db

TIMED = {"seconds_sampling": 2.0, "seconds_scoring": 5.0, "seconds_updating": 2.4, "seconds_recording": 0.1}


def shown(researcher, *steps, **settings):
    run = records.make_run(steps=10, **settings)
    events = (records.step_done(step, seconds=10, **metrics) for step, metrics in enumerate(steps, start=1))
    records.report(records.claimed(run), *events)
    page = researcher.get(run.get_absolute_url()).text
    assert "Seconds scoring" not in page  # No part has a chart of its own.
    section = re.search(r'(?s)<section id="run-step-time".*?</section>', page)[0]
    return " ".join(re.sub("<.*?>", " ", section).split())


def test_parts_are_given_in_shares_and_seconds_over_the_steps_that_have_them(researcher):
    text = shown(researcher, {"seconds_sampling": 9.0}, TIMED, TIMED | {"seconds_sampling": 1.0})
    assert "10 s a step, over the last 2" in text
    assert "Sampling 15% 1.50 s Waiting for scores 50% 5.00 s Updating 24% 2.40 s Recording 1% 0.10 s" in text
    assert "Other work 10% 1.00 s" in text


@pytest.mark.parametrize(("overlap", "advice"), [("none", "to scoring"), ("scoring", "to step"), ("step", "faster")])
def test_a_device_that_waits_for_scores_is_offered_the_next_overlap(researcher, overlap, advice):
    assert advice in shown(researcher, TIMED, overlap=overlap)


def test_an_older_run_has_only_its_sampling_and_no_advice(researcher):
    assert shown(researcher, {"seconds_sampling": 7.0}).endswith("Sampling 70% 7.00 s Everything else 30% 3.00 s")


def test_a_run_that_times_no_part_shows_none(researcher):
    assert shown(researcher, {}) == ""
