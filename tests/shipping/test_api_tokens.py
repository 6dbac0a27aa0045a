import re
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from tests.support import records
from tests.support.api import Api
from tests.support.processes import gradeloop, on_test_database
from webapp.models import ApiToken, Role

pytestmark = pytest.mark.django_db

SECRET = re.compile(r"gl_[0-9a-f]{48}")


def status_with(secret):
    return Client().get("/api/v1/me", headers={"Authorization": f"Bearer {secret}"}).status_code


def make(client, name="Notebook", days=30):
    return client.post("/account/", {"make_token": "", "name": name, "days": days})


def test_a_token_is_shown_once_stored_as_a_hash_and_works_until_revoked(researcher):
    page = make(researcher)
    (secret,) = SECRET.findall(page.text)
    assert "no-store" in page["Cache-Control"]
    assert not page.context["form"].errors
    assert not SECRET.search(researcher.get("/account/").text)
    stored = [*ApiToken.objects.values(), *(session.get_decoded() for session in Session.objects.all())]
    assert secret[3:-4] not in str(stored)

    token = ApiToken.objects.get()
    assert (token.last_used_at, round((token.expires_at - token.created_at) / timedelta(days=1))) == (None, 30)
    assert status_with(secret) == 200
    assert ApiToken.objects.get().last_used_at

    researcher.post(f"/account/tokens/{token.pk}/revoke/")
    assert status_with(secret) == 401


def test_reloading_the_page_makes_no_second_token(researcher):
    make(researcher, days="")
    again = make(researcher, days="")
    assert "already a token called" in again.text
    assert not SECRET.search(again.text)
    assert ApiToken.objects.get().expires_at is None


def test_last_use_is_written_at_most_once_a_minute(django_assert_num_queries):
    api = Api.of()
    api.get("/me")
    with django_assert_num_queries(1):
        api.get("/me")
    long_ago = timezone.now() - timedelta(minutes=2)
    ApiToken.objects.update(last_used_at=long_ago)
    api.get("/me")
    assert ApiToken.objects.get().last_used_at > long_ago


def test_only_an_admin_sees_and_revokes_anothers_token(researcher):
    expert = Api.of(Role.EXPERT)
    token = expert.user.tokens.get()
    assert token.name not in researcher.get("/account/").text
    assert researcher.post(f"/account/tokens/{token.pk}/revoke/").status_code == 404
    assert status_with(expert.token) == 200

    researcher.force_login(records.make_user("admin", Role.ADMIN))
    assert token.name in researcher.get("/people/tokens/").text
    researcher.post(f"/people/tokens/{token.pk}/revoke/")
    assert status_with(expert.token) == 401


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_command_prints_a_token_for_an_account_that_exists():
    made = gradeloop("token", "admin", "--name", "Nightly", "--days", "2", env=on_test_database())
    assert status_with(made.stdout.strip()) == 200
    assert ApiToken.objects.get(name="Nightly").expires_at

    refused = gradeloop("token", "admim", env=on_test_database())
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Did you mean “admin”?" in refused.stderr
