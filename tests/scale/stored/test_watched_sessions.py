from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from tests.support import records
from webapp.models import Role, User
from webapp.watched_sessions import researchers_sessions


@pytest.mark.django_db
def test_two_queries_find_who_may_still_watch(django_assert_num_queries):
    browsers = {name: Client() for name in ("stays", "signs out", "expires", "demoted", "disabled", "new password")}
    for name, browser in browsers.items():
        browser.force_login(records.make_user(name, Role.RESEARCHER))
    keys = {name: browser.session.session_key for name, browser in browsers.items()}
    assert researchers_sessions(keys.values()) == set(keys.values())

    browsers["signs out"].logout()
    Session.objects.filter(pk=keys["expires"]).update(expire_date=timezone.now() - timedelta(seconds=1))
    User.objects.filter(username="demoted").update(role=Role.EXPERT)
    User.objects.filter(username="disabled").update(is_active=False)
    User.objects.filter(username="new password").update(password="another hash")
    anonymous = Client().session.session_key
    with django_assert_num_queries(2):
        assert researchers_sessions([*keys.values(), anonymous, "unknown"]) == {keys["stays"]}
