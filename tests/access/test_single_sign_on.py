import httpx
import pytest
from django.test import Client

from tests.support import records
from tests.support.processes import free_port
from tests.support.sign_on import CLIENT_ID, CLIENT_SECRET, new_key, sign_on_provider
from webapp.actions.accounts import change_access, invite
from webapp.models import Identity, Role, User

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def provider(configure):
    with sign_on_provider() as server:
        configure(oidc_issuer=server.issuer, oidc_client_id=CLIENT_ID, oidc_client_secret=CLIENT_SECRET)
        yield server


def way_back(browser, answer, **purpose):
    address = browser.post("/sign-on/", purpose).context["address"]
    return httpx.post(address, data=answer, trust_env=False).headers["Location"]


def sign_on(browser=None, subject="subject-1", **purpose):
    browser = browser or Client()
    return browser.get(way_back(browser, {"sub": subject}, **purpose))


def who(response):
    page = response.client.get("/account/")
    return page.context["user"] if page.status_code == 200 else None


def test_a_stranger_gets_no_account_even_with_the_name_of_one():
    records.make_user("alan@example.org", Role.ADMIN)
    refused = sign_on(subject="subject-2")
    assert "No account here belongs to “alan@example.org”" in refused.text
    assert who(refused) is None


def test_a_default_role_makes_an_account_once_under_a_free_name(configure):
    configure(oidc_default_role="expert")
    records.make_user("Grace.H", Role.ADMIN)
    first = sign_on(next="/review/recent/")
    assert first["Location"] == "/review/recent/"
    assert (who(first).username, who(first).role, who(first).needs_password) == ("grace.h-2", "expert", False)
    assert who(sign_on()) == who(first)


def test_an_invitation_gives_its_role_to_one_person():
    token = invite(records.make_user("boss", Role.ADMIN), Role.RESEARCHER)
    assert who(sign_on(invitation=token)).role == "researcher"
    assert who(sign_on(subject="subject-2", invitation=token)) is None


def test_an_account_is_connected_and_disconnected_by_its_owner(client):
    ada = records.make_user("ada", Role.RESEARCHER, "a long enough phrase")
    client.force_login(ada)
    sign_on(client, connect="")
    assert who(sign_on()) == ada

    other = Client()
    other.force_login(records.make_user("bo", Role.EXPERT))
    assert "belongs to another account" in sign_on(other, connect="").text

    client.post("/account/sign-on/disconnect/")
    assert who(sign_on()) is None


def test_the_only_way_in_cannot_be_disconnected_and_a_disabled_account_stays_out(configure):
    configure(oidc_default_role="expert")
    assert "Set a password first" in sign_on().client.post("/account/sign-on/disconnect/", follow=True).text
    change_access(Identity.objects.get().user, Role.EXPERT, is_active=False)
    assert "disabled" in sign_on().text


def test_an_answer_counts_only_in_the_browser_that_asked(configure, client):
    configure(oidc_default_role="expert")
    assert "another browser" in Client().get(way_back(client, {"sub": "subject-1"})).text
    assert "did not let you in" in client.get(way_back(client, {"action": "deny"})).text
    assert not User.objects.exists()


@pytest.mark.parametrize(
    "claim", [{"nonce": "another"}, {"aud": "another"}, {"iss": "http://localhost"}, {"exp": 1}, {}]
)
def test_a_token_with_a_false_claim_or_signature_lets_nobody_in(configure, provider, claim):
    configure(oidc_default_role="expert")
    provider.false_claims = claim
    if not claim:
        provider.signing_key = new_key()
    assert "Single sign-on failed" in sign_on().text
    assert not User.objects.exists()


@pytest.mark.parametrize("after", ["https://example.org/", "//example.org/", "/\\example.org", "sign_out"])
def test_it_leads_only_to_a_path_on_this_site(configure, after):
    configure(oidc_default_role="expert")
    assert sign_on(next=after)["Location"] == "/"


def test_a_provider_that_is_down_is_a_plain_refusal(configure, client):
    configure(oidc_issuer=f"http://127.0.0.1:{free_port()}")
    assert "Single sign-on failed" in client.post("/sign-on/").text


def test_it_is_offered_only_when_it_is_set_up(configure, client):
    assert "Use single sign-on" in client.get("/sign-in/").text
    configure(oidc_issuer="")
    assert "Use single sign-on" not in client.get("/sign-in/").text
    assert client.post("/sign-on/").status_code == 404
