"""The list of runs and a sweep, in Chromium. No worker runs: the test reports the runs' results."""

# ruff: noqa: F811 - the fixtures are imported.
import re

import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.sweeps import play
from tests.system.test_browser import web  # noqa: F401
from webapp.models import Sweep

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_polling_and_searching_keep_ticks_focus_and_typing(page, web):
    first, second = records.make_run(name="First try"), records.make_run(name="Second try")
    records.make_run(name="Other")
    play(first, [0.1, 0.4], {0: 0.1, 2: 0.3})
    attempt = play(second, [0.2], outcome=None)
    web()
    web.visit("/runs/")
    tick, search = page.locator(f"#tick-{first.pk}"), page.get_by_role("searchbox")

    tick.check()
    records.report(attempt, records.step_done(2))
    expect(page.get_by_text("2 / 4")).to_be_visible()
    expect(tick).to_be_checked()
    expect(tick).to_be_focused()

    search.press_sequentially("second")
    expect(page.locator("tbody tr")).to_have_count(1)
    records.report(attempt, records.step_done(3))
    expect(page.get_by_text("3 / 4")).to_be_visible()
    expect(search).to_have_value("second")
    expect(search).to_be_focused()

    page.locator(f"#tick-{second.pk}").check()
    follow(page, "Held out")
    expect(page.locator('[aria-sort="descending"]')).to_have_text("Held out")
    expect(page.locator("#ticked-count")).to_have_text("2 ticked, 1 not shown here.")
    press(page, "Compare")
    expect(page).to_have_url(re.compile(rf"/runs/compare/\?run={first.pk}&run={second.pk}$"))


def test_a_sweep_is_launched_from_a_run_and_its_page_follows_it(page, web):
    run = records.make_run()
    web()
    web.visit(run.get_absolute_url())
    follow(page, "Sweep")
    page.get_by_label("Setting 1", exact=True).select_option("loss.clip_high")
    expect(page.get_by_text("It is now 0.2.")).to_be_visible()
    page.get_by_label("Values of setting 1").fill("0.2, 0.28")
    page.get_by_label("Seeds").fill("0, 1")
    expect(page.locator("#plan")).to_contain_text("4 runs, 16 steps in all")
    press(page, "Launch sweep")
    expect(page.get_by_text("4 queued")).to_be_visible()

    for one, final in zip(Sweep.objects.get().runs.order_by("pk"), (0.2, 0.9, 0.4), strict=False):
        play(one, [0.1, 0.2, 0.3, final], {0: 0.1, 4: final})
    expect(page.locator("#combinations")).to_contain_text("0.30 ± 0.14")
    expect(page.locator("#sweep-charts canvas")).to_have_count(2)
    press(page, "Stop all")
    expect(page.get_by_text("Left out: 1 stopped")).to_be_visible()
