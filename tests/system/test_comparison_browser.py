import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.compared import evaluated_run
from tests.support.review import label, make_expert
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import Item, Role

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_from_overlaid_curves_to_a_win_rate(page, live_server):
    slow = evaluated_run({0: [0] * 13, 2: [0] * 12 + [("Once right", 1)]}, "Slow", metrics=lambda _: {"entropy": 2})
    fast = evaluated_run({0: [0] * 13, 4: [1] * 12 + [0]}, "Fast", metrics=lambda step: {"reward": step / 5})
    expert = make_expert()
    page.goto(f"{live_server}/sign-in/{issue_sign_in_link(records.make_user('researcher', Role.RESEARCHER))}/")
    page.goto(f"{live_server}/runs/compare/?run={slow.pk}&run={fast.pk}")

    reward = page.locator('.chart[data-metric="reward"]')
    expect(reward.locator(".run-reading")).to_have_text(["Slow0.5", "Fast0.8"])
    for _ in range(3):
        reward.get_by_role("img").press("ArrowLeft")
    expect(reward.locator(".run-reading")).to_have_text(["Slow0.5", "Fast0.2"])
    page.get_by_label("Also draw").select_option(label="Seconds a step")
    press(page, "Draw")
    expect(page.locator('.chart[data-metric="seconds"] canvas')).to_be_visible()

    expect(page.locator("#verdict")).to_contain_text("Better.")
    follow(page, "Next")
    expect(page.locator("#examples .group")).to_have_count(2)
    follow(page, "Broken 1")
    expect(page.locator("#examples .group")).to_contain_text(["Once right"])

    follow(page, "Ask experts…")
    press(page, "Send to experts")
    follow(page, "See the comparison")
    expect(page.get_by_text("No expert has chosen yet.")).to_be_visible()
    for item in Item.objects.all():
        label(item, expert, ranks=(2, 1))
    expect(page.get_by_text("Experts prefer Fast at step 4.")).to_be_visible()
