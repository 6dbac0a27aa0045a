import re

import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import SIGN_IN_LINK, follow, press
from tests.support.processes import GRADELOOP, free_port, on_test_database, refreshed, wait_for, wait_until_healthy
from webapp.actions.accounts import issue_sign_in_link
from webapp.actions.attempts import end_attempt
from webapp.models import Outcome, Role, Run
from workers.events import Started

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def appearance(page):
    """The dashboard's text, and each chart's pixels."""
    page.mouse.move(0, 0)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    pictures = page.evaluate("[...document.querySelectorAll('.chart canvas')].map(canvas => canvas.toDataURL())")
    return page.locator("#dashboard").inner_text(), sorted(pictures)


def assert_a_reload_changes_nothing(page):
    before = appearance(page)
    page.reload()
    assert appearance(page) == before


def test_from_signing_in_to_a_stopped_and_resumed_run(page, start, tiny_model, tmp_path):
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    page.goto(server.printed(SIGN_IN_LINK))

    (tmp_path / "sums.csv").write_text("Ask;Answer\n" + "".join(f"What is {n} + 1?;{n + 1}\n" for n in range(20)))
    follow(page, "Datasets")
    follow(page, "Upload a dataset")
    page.get_by_label("Examples", exact=True).set_input_files(tmp_path / "sums.csv")
    press(page, "Upload and preview")
    page.get_by_label("Prompt", exact=True).select_option("Ask")
    expect(page.locator("#preview")).to_contain_text("What is 0 + 1?")
    press(page, "Import")
    expect(page.get_by_text("18 training and 2 held-out")).to_be_visible()

    follow(page, "Rewards")
    follow(page, "New reward")
    page.get_by_label("Reward name").fill("Letters")
    for count, title in enumerate(("Contains", "Regular expression", "Exact match"), start=1):
        page.get_by_role("button", name=f"+ {title}").click()
        expect(page.locator(".method")).to_have_count(count)
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_label("Pattern", exact=True).fill("[a-m")
    press(page, "Save reward")
    expect(page.get_by_label("Pattern", exact=True)).to_be_focused()
    page.get_by_label("Pattern", exact=True).fill("[a-m]")
    press(page, "Save reward")

    follow(page, "Train with this")
    page.get_by_text("Advanced").click()
    typed = {"Model": "tiny", "Steps": "100000", "Samples per prompt": "1", "Max new tokens": "8"}
    for label, value in typed.items():
        page.get_by_label(label, exact=True).fill(value)
    press(page, "Launch")
    expect(page.get_by_text("Must be at least 2. Try 8.", exact=True)).to_be_visible()
    page.get_by_label("Samples per prompt").fill("4")
    press(page, "Launch")

    state, reward_chart = page.locator("#run-state"), page.locator('.chart[data-metric="reward"]')
    expect(state).to_have_text(re.compile("Queued|Running"))
    page.evaluate("window.neverReloaded = true")
    expect(reward_chart).to_have_attribute("data-points", re.compile(r"\d\d"))
    expect(page.locator("#latest-groups .rollout")).to_have_count(16)
    expect(page.locator("#latest-groups .rollout").first).to_contain_text(
        re.compile("Advantage.*regex.*exact_match", re.S)
    )

    press(page, "Stop")
    expect(state).to_have_text("Stopped")
    run = Run.objects.get()
    stopped_at = run.step
    expect(page.locator("#run-checkpoints")).to_contain_text(f"Step {stopped_at:,}")

    press(page, "Resume")
    wait_for(lambda: int(page.locator(".chart").first.get_attribute("data-points")) > stopped_at)
    press(page, "Stop")
    expect(state).to_have_text("Stopped")
    expect(reward_chart).to_have_attribute("data-points", str(refreshed(run).step))
    assert page.evaluate("window.neverReloaded")
    assert list(run.metrics.values_list("step", flat=True)) == list(range(1, run.step + 1))
    assert_a_reload_changes_nothing(page)


@pytest.fixture
def web(page, start):
    """Starts, or starts again, a web server with no worker, so that a test can play the engine."""
    port = free_port()

    def web():
        server = start([GRADELOOP, "web", "--port", str(port)], on_test_database())
        wait_until_healthy(f"http://127.0.0.1:{port}")
        return server

    def visit(path):
        token = issue_sign_in_link(records.make_user("researcher", Role.RESEARCHER))
        page.goto(f"http://127.0.0.1:{port}/sign-in/{token}/")
        page.goto(f"http://127.0.0.1:{port}{path}")

    web.visit = visit
    return web


def step(number, reward=0.5):
    return records.step_done(number, records.group_record(records.rollout_record(f"Answer {number}")), reward=reward)


def test_a_page_catches_up_after_the_server_was_away_and_steps_were_redone(page, web):
    run, server = records.make_run(steps=10), web()
    first = records.claimed(run)
    records.report(first, *map(step, range(1, 7)))
    web.visit(run.get_absolute_url())
    expect(page.locator("#run-step")).to_have_text("Step 6 of 10")

    server.close()
    expect(page.locator("#disconnected")).to_be_visible()
    end_attempt(first, Outcome.INTERRUPTED)
    records.report(records.claimed(run), Started(from_step=2, setup={}), step(3, 0.9), step(4, 0.1))
    web()
    expect(page.locator("#run-step")).to_have_text("Step 4 of 10")
    expect(page.locator("#disconnected")).to_be_hidden()
    assert_a_reload_changes_nothing(page)


def test_clicking_a_chart_holds_that_steps_rollouts_while_the_run_goes_on(page, web):
    run = records.make_run(steps=10)
    attempt = records.claimed(run)
    records.report(attempt, *map(step, range(1, 7)))
    web()
    web.visit(run.get_absolute_url())

    plot = page.locator('.chart[data-metric="reward"] .u-over')
    plot.click(position={"x": plot.bounding_box()["width"] * 0.3, "y": 20})
    expect(page.get_by_text("Answer 3")).to_be_visible()
    records.report(attempt, step(7))
    expect(page.locator("#run-step")).to_have_text("Step 7 of 10")
    expect(page.get_by_text("Answer 7")).to_be_hidden()
    press(page, "Later")
    expect(page.get_by_text("Answer 4")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Answer 4")).to_be_visible()
    press(page, "Back to the latest")
    expect(page.get_by_text("Answer 7")).to_be_visible()

    page.get_by_text("Answer 7").select_text()
    records.report(attempt, step(8))
    expect(page.locator("#run-step")).to_have_text("Step 8 of 10")
    assert page.evaluate("String(getSelection())") == "Answer 7"
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.get_by_text("Answer 8")).to_be_visible()
    press(page, "Hold this step")
    expect(page.locator("#held-groups")).to_contain_text("Answer 8")
    page.go_back()
    expect(page.locator("#latest-groups")).to_be_visible()

    follow(page, "Rollouts")
    page.get_by_label("Search").fill("answer 5")
    expect(page.locator("#results tbody tr")).to_have_count(1)
    follow(page, "Answer 5")
    expect(page.get_by_text("Because.")).to_be_visible()
