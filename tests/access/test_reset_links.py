from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from tests.support import records
from tests.support.api import Api
from webapp.actions.accounts import change_access, issue_sign_in_link
from webapp.models import ResetLink, Role, User

OLD, NEW = "a long enough phrase", "another long phrase"


@pytest.fixture
def ada(db):
    return records.make_user("ada", Role.EXPERT, OLD)


def link_for(admin, user):
    return admin.post(f"/people/{user.pk}/reset/").context["link"]


def use(link, password=NEW):
    return Client().post(link, {"password": password, "repeated": password})


def test_a_link_sets_the_password_once_and_ends_other_sessions(admin, ada):
    elsewhere = Client()
    elsewhere.force_login(ada)
    link = link_for(admin, ada)
    assert Client().get(link).status_code == 200
    assert use(link, "short").status_code == 200
    assert elsewhere.get("/account/").status_code == 200

    done = use(link)
    assert done.client.get("/account/").context["user"] == ada
    assert User.objects.get(pk=ada.pk).check_password(NEW)
    assert elsewhere.get("/account/").status_code == 302
    assert use(link).status_code == 410


def test_it_lets_in_someone_who_was_throttled(admin, ada):
    for _ in range(5):
        Client().post("/sign-in/", {"username": "ada", "password": "wrong"})
    use(link_for(admin, ada))
    assert Client().post("/sign-in/", {"username": "ada", "password": NEW}).status_code == 302


@pytest.mark.parametrize(
    "spoil",
    [
        link_for,
        lambda admin, ada: ResetLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1)),
        lambda admin, ada: User.objects.filter(username="boss").update(role=Role.RESEARCHER),
    ],
    ids=["replaced", "expired", "its maker is no admin now"],
)
def test_a_link_dies(admin, ada, spoil):
    link = link_for(admin, ada)
    spoil(admin, ada)
    assert use(link).status_code == 410
    assert User.objects.get(pk=ada.pk).check_password(OLD)


def test_enabling_an_account_again_revives_no_session_token_or_link(admin, ada):
    browser, api = Client(), Api(ada)
    browser.force_login(ada)
    reset, sign_in = link_for(admin, ada), f"/sign-in/{issue_sign_in_link(ada)}/"
    change_access(ada, Role.EXPERT, is_active=False)
    change_access(ada, Role.EXPERT, is_active=True)
    assert browser.get("/account/").status_code == 302
    assert api.send("GET", "/me").status_code == 401
    assert (use(reset).status_code, Client().get(sign_in).status_code) == (410, 410)
    assert Client().post("/sign-in/", {"username": "ada", "password": OLD}).status_code == 302
