import pytest
from playwright.sync_api import expect

from tests.scale.stored.test_chart_summaries import stored_run
from tests.support import records
from tests.support.browsing import press
from tests.support.processes import GRADELOOP, free_port, on_test_database, wait_until_healthy
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import Role
from workers.events import Started

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

DRAWN = "Object.fromEntries([...charts].map(([metric, chart]) => [metric, JSON.stringify(chart.drawn)]))"


def test_a_long_run_is_zoomed_to_its_spike_and_stays_as_a_reload_would_draw_it(page, start):
    (run, attempt), port = stored_run(1495), free_port()
    start([GRADELOOP, "web", "--port", str(port)], on_test_database())
    site = f"http://127.0.0.1:{port}"
    wait_until_healthy(site)
    page.goto(f"{site}/sign-in/{issue_sign_in_link(records.make_user('rae', Role.RESEARCHER))}/")
    page.goto(site + run.get_absolute_url())
    reward, detail = page.locator('.chart[data-metric="reward"]'), page.locator("#chart-detail")

    def point_at(step):
        reward.scroll_into_view_if_needed()
        box = reward.locator(".u-over").bounding_box()
        page.mouse.move(box["x"] + page.evaluate(f"charts.get('reward').plot.valToPos({step}, 'x')"), box["y"] + 30)

    def reach(step, *events):
        records.report(attempt, *events)
        expect(page.locator("#run-step")).to_contain_text(f"Step {step:,} of")

    def assert_equal_after_a_reload():
        live = page.evaluate(DRAWN)
        page.reload()
        assert page.evaluate(DRAWN) == live

    point_at(780)
    expect(reward.locator(".stretch-reading")).to_contain_text("highest 9 at 777")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#held-groups")).to_contain_text("777")
    point_at(700)
    page.mouse.down()
    point_at(900)
    page.mouse.up()
    expect(page.locator("#zoom-out")).to_be_visible()
    assert [777, 9] in page.evaluate("charts.get('reward').drawn[0].map(({step, value}) => [step, value])")
    assert "step=777" in page.url  # The drag opened no step.
    press(page, "Show all steps")

    for step in range(1496, 1504):
        reach(step, records.step_done(step, reward=0.7, late=1), records.evaluated(step, step / 2000))
    expect(detail).to_contain_text("every 20 steps")
    expect(reward).to_have_attribute("data-points", "76")
    reach(1504, records.step_done(1504))
    assert_equal_after_a_reload()

    reach(1491, Started(from_step=1490, setup={}), records.evaluated(1490, 0.9), records.step_done(1491, reward=3))
    expect(detail).to_contain_text("every 10 steps")
    expect(page.locator('.chart[data-metric="late"]')).to_have_count(0)
    reach(1492, records.evaluated(1491, 0.1), records.step_done(1492))
    assert_equal_after_a_reload()
