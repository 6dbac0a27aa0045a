import re

import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import SIGN_IN_LINK, follow, press
from tests.support.processes import GRADELOOP, on_test_database
from tests.support.stand_ins import stand_in
from webapp.models import Label
from workers.spec import STARTER_MODEL

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_methods_are_combined_in_the_form_and_an_episodes_turn_is_labelled(page, start):
    records.make_dataset(), records.make_reward({"kind": "episode_return"})
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    page.goto(server.printed(SIGN_IN_LINK))
    page.goto(f"{server.site}/runs/new/?method=eqlen")
    page.get_by_label("Model", exact=True).fill(stand_in(STARTER_MODEL))
    page.get_by_label("Steps", exact=True).fill("1")
    page.get_by_label("Environment", exact=True).select_option("nim")
    expect(page.get_by_label("Largest pile")).to_be_visible()
    press(page, "Launch")
    expect(page.get_by_role("alert").first).to_contain_text("works on single replies, and “Nim” has several turns")

    page.get_by_label("Rollout strategy", exact=True).select_option("independent")
    expect(page.get_by_label("Replies a chain")).to_have_count(0)
    page.get_by_label("Advantage", exact=True).select_option("turn_credit")
    expect(page.get_by_label("Weighting")).to_be_visible()
    press(page, "Launch")
    expect(page.locator("#run-state")).to_have_text("Succeeded")
    expect(page.locator('.chart[data-metric="illegal_move_share"] canvas')).to_be_attached()

    page.get_by_role("link", name="Details").first.click()
    follow(page, "Surprise")
    expect(page.locator(".turns .token").first).to_have_attribute("title", re.compile("Surprise [0-9]"))
    page.get_by_role("link", name="Rate turn 1").first.click()
    page.get_by_role("dialog").get_by_text("Yes", exact=True).click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your label is saved")).to_be_visible()
    assert Label.objects.get().item.turn == 1
