import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.processes import serving
from tests.support.sign_on import CLIENT_ID, CLIENT_SECRET, sign_on_provider
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import Role

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_an_expert_resets_a_password_and_connects_single_sign_on_and_the_admin_sees_it(page, start):
    boss = records.make_user("boss", Role.ADMIN)
    records.make_user("ada", Role.EXPERT, "a forgotten phrase")
    with sign_on_provider() as provider:
        client = {"GRADELOOP_OIDC_CLIENT_ID": CLIENT_ID, "GRADELOOP_OIDC_CLIENT_SECRET": CLIENT_SECRET}
        _, site = serving(start, GRADELOOP_OIDC_ISSUER=provider.issuer, **client)
        page.goto(f"{site}/sign-in/{issue_sign_in_link(boss)}/")
        follow(page, "People")
        press(page, "Reset password of ada")
        link = page.get_by_label("Send this link to ada").input_value()

        phone = page.context.browser.new_page(viewport={"width": 390, "height": 800})
        phone.goto(link)
        for label in ("New password", "New password again"):
            phone.get_by_label(label, exact=True).fill("a long enough phrase")
        press(phone, "Set password")
        follow(phone, "ada")
        press(phone, "Connect")
        press(phone, "subject-2")
        expect(phone.get_by_role("status")).to_contain_text("You can now sign in as “alan@example.org”")
        press(phone, "Sign out")
        press(phone, "Use single sign-on")
        press(phone, "subject-2")
        expect(phone.get_by_role("link", name="ada", exact=True)).to_be_visible()

    follow(page, "Audit log")
    page.get_by_label("Who").select_option("ada")
    press(page, "Search")
    changes = ["Signed in", "Connected single sign-on", "Signed in", "Set their password"]
    expect(page.locator("tbody strong")).to_have_text(changes)
