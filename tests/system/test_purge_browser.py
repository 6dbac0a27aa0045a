import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.compared import evaluated_run
from tests.support.errands import run_errands
from tests.support.processes import serving
from tests.support.purging import clear_home
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import Role

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_an_admin_purges_an_example_and_the_page_follows_it(page, start):
    clear_home()
    run = evaluated_run({0: [0.0, 0.0], 2: [1.0, 0.0]})
    _, site = serving(start)
    page.goto(f"{site}/sign-in/{issue_sign_in_link(records.make_user('boss', Role.ADMIN))}/")
    page.goto(f"{site}{run.dataset_version.get_absolute_url()}train/1/")
    press(page, "Purge…")
    expect(page.get_by_text("Finding every copy")).to_be_visible()
    run_errands()
    page.get_by_label("to confirm").fill("purge example 1 for good")
    press(page, "Purge for good")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_errands()
    expect(page.get_by_role("status")).to_contain_text("Purged by boss")
    follow(page, "Sums v1")
    expect(page.get_by_text("An admin has purged 1 example of this version")).to_be_visible()
