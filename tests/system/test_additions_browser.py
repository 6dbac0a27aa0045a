import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.processes import serving
from tests.support.review import make_expert
from tests.support.tutoring import REQUIREMENT, added, requirement, run_with_additions
from webapp.models import Role

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def sign_in(page, client, user, site):
    client.force_login(user)
    page.context.add_cookies([{"name": name, "value": one.value, "url": site} for name, one in client.cookies.items()])
    client.cookies.clear()


def test_an_expert_approves_on_a_phone_and_the_researchers_tab_follows(page, start, client):
    attempt, ada = run_with_additions(requirement(0), (1, "lesson", "Check the sum twice.")), make_expert()
    _, site = serving(start)
    sign_in(page, client, records.make_user("rita", Role.RESEARCHER), site)
    page.goto(site + attempt.run.get_absolute_url())
    follow(page, "2 additions")
    page.get_by_text("Who may approve").click()
    page.get_by_label("ada").check()
    press(page, "Save")
    expect(page.get_by_text("Saved who may approve.")).to_be_visible()

    phone = page.context.browser.new_page(viewport={"width": 375, "height": 740})
    sign_in(phone, client, ada, site)
    phone.goto(site)
    expect(phone.get_by_text("There is nothing for you to review")).to_be_hidden()
    phone.get_by_role("link", name="Check the suggestions").click()
    card = phone.locator("article", has_text=REQUIREMENT)
    press(card, "Approve")
    expect(card.get_by_role("status")).to_have_text("Approved")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375

    shown = page.locator("article", has_text=REQUIREMENT)
    expect(shown).to_contain_text("approved by ada")
    records.report(attempt, added(2, (2, "sample", "", (), [{"role": "assistant", "content": "It is 3."}])))
    expect(page.locator("article")).to_have_count(3)
    press(shown, "Withdraw")
    expect(shown).to_contain_text("rejected by rita")
