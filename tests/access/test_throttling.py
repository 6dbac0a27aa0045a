from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from tests.support import records
from webapp.models import PasswordTry, Role

pytestmark = pytest.mark.django_db

PASSWORD = "a long enough phrase"
HOME, CAFE = "192.0.2.1", "192.0.2.2"


@pytest.fixture(autouse=True)
def ida(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return records.make_user("ida", Role.EXPERT, PASSWORD)


def sign_in(password="wrong", username="ida", address=HOME):
    return Client(REMOTE_ADDR=address).post("/sign-in/", {"username": username, "password": password})


def statuses(count, **options):
    return [sign_in(**options).status_code for _ in range(count)]


@pytest.mark.parametrize("username", ["ida", "nobody"])
def test_the_sixth_guess_is_refused_whether_or_not_the_account_exists(username):
    assert statuses(6, username=username) == [200] * 5 + [429]
    assert "Try again in 15 minutes" in sign_in(PASSWORD, username).text


def test_guesses_from_elsewhere_do_not_shut_the_owner_out():
    statuses(20, address=CAFE)
    assert sign_in(PASSWORD).status_code == 302


@pytest.mark.parametrize("spelling", ["IDA", " ida ", "ıda", "ｉｄａ"])
def test_another_spelling_of_the_name_buys_no_guesses(spelling):
    statuses(5)
    assert sign_in(username=spelling).status_code == 429


def test_another_address_in_one_ipv6_network_buys_no_guesses():
    assert [sign_in(address=f"2001:db8::{n + 1}").status_code for n in range(6)][-2:] == [200, 429]


def test_one_network_cannot_try_every_name():
    assert [sign_in(username=f"user{n}").status_code for n in range(51)][-2:] == [200, 429]


def test_many_networks_cannot_go_on_guessing_at_one_name():
    assert [sign_in(address=f"192.0.2.{n}").status_code for n in range(101)][-2:] == [200, 429]


def test_refused_tries_do_not_put_the_end_off():
    statuses(5)
    PasswordTry.objects.update(at=F("at") - timedelta(minutes=14, seconds=10))
    assert statuses(6) == [429] * 6
    PasswordTry.objects.update(at=F("at") - timedelta(minutes=1))
    assert sign_in(PASSWORD).status_code == 302


def test_the_right_password_starts_the_count_again():
    statuses(4)
    sign_in(PASSWORD)
    assert statuses(6) == [200] * 5 + [429]


def test_a_borrowed_session_cannot_guess_the_current_password(client, ida):
    client.force_login(ida)
    new = {"password": "another long phrase", "repeated": "another long phrase"}
    for _ in range(5):
        client.post("/account/", {"current": "wrong", **new})
    assert "too many wrong passwords" in client.post("/account/", {"current": PASSWORD, **new}).text
