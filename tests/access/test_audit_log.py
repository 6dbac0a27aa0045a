import re

import pytest
from django.test import Client

from tests.support import records, review
from tests.support.api import Api
from tests.support.examples import VARIED_TERMS
from tests.support.exports import save_checkpoints
from tests.support.pages import form_values
from webapp.api.root import api
from webapp.change_log.wording import API_WORDS, UNLOGGED, WORDS
from webapp.models import Change, Reward, Role, User
from webapp.urls import urlpatterns

# A change is noted once it is committed.
pytestmark = pytest.mark.django_db(transaction=True)


def lines():
    return [
        (line.user and line.user.username, line.action, line.subject, *line.told_details)
        for line in Change.objects.order_by("pk")
    ]


def test_a_page_notes_who_changed_what_and_from_where(researcher):
    run = records.make_run(name="First try")
    researcher.post(f"/runs/{run.pk}/priority/", {"priority": 5}, REMOTE_ADDR="192.0.2.7")
    researcher.post(f"/runs/{run.pk}/stop/")
    researcher.post(f"/runs/{run.pk}/archive/")
    assert lines() == [
        ("researcher", "Changed a run's priority", "First try", "priority: 0 → 5"),
        ("researcher", "Stopped a run", "First try"),
        ("researcher", "Archived or restored a run", "First try", "archived: no → yes"),
    ]
    first = Change.objects.last()
    assert (first.via, first.address, first.link) == ("page", "192.0.2.7", f"/runs/{run.pk}/")


def test_what_a_form_makes_is_named(admin):
    form = form_values(admin.get("/judges/new/")) | {"name": "Big", "url": "http://127.0.0.1:9/v1", "model": "one"}
    admin.post("/judges/new/", form)
    admin.post(Change.objects.get().link, form | {"model": "two"})
    assert lines() == [("boss", "Registered a judge", "Big"), ("boss", "Edited a judge", "Big", "model: one → two")]


def test_what_is_refused_or_only_read_is_not_noted(researcher):
    run = records.make_run()
    expert = Client()
    expert.force_login(review.make_expert())
    expert.post(f"/runs/{run.pk}/stop/")
    researcher.get(f"/runs/{run.pk}/")
    researcher.post(f"/runs/{run.pk}/archive/")  # It is still queued.
    researcher.post(f"/runs/{run.pk}/checkpoints/7/pin/")
    researcher.post("/rewards/new/", {})
    assert lines() == []


def test_the_api_is_noted_like_the_pages():
    script = Api.of()
    Reward.objects.create(name="With no version, so that rewards and versions have different ids")
    made = script.create("/rewards", {"name": "Brief", "spec": {"terms": VARIED_TERMS}})
    script.create(f"/rewards/{made['reward_id']}/versions", {"spec": {"terms": VARIED_TERMS[:1]}})
    script.refused("POST", "/rewards", {"name": "Broken", "spec": {"terms": [{"kind": "absent"}]}})
    run = save_checkpoints(records.claimed(records.make_run(name="Kept")), 1)
    script.call("PATCH", f"/runs/{run.pk}/checkpoints/1", {"pinned": True})
    assert lines()[1:] == [
        ("researcher", "Made a reward", "Brief"),
        ("researcher", "Edited a reward", "Brief", "version: 1 → 2"),
        ("researcher", "Pinned or unpinned a checkpoint", "Kept", "step: 1"),
    ]
    assert Change.objects.first().via == "api"


def test_accounts_are_noted_with_no_secret(admin):
    password = "a long enough phrase"
    invitation = admin.post("/people/", {"role": Role.EXPERT, "note": "For Ada"}, follow=True).context["link"]
    ada = Client()
    ada.post(invitation, {"username": "ada", "password": password, "repeated": password})
    token = ada.post("/account/", {"make_token": "", "name": "Laptop"}).context["secret"]
    Client().post("/sign-in/", {"username": "ada", "password": password})
    pk = User.objects.get(username="ada").pk
    reset = admin.post(f"/people/{pk}/reset/").context["link"]
    admin.post(f"/people/{pk}/access/", {"role": Role.RESEARCHER})
    assert lines() == [
        ("boss", "Invited someone", "For Ada", "role: expert"),
        ("ada", "Joined", "ada", "invited by: boss", "role: expert"),
        ("ada", "Made an API token", "Laptop, of ada"),
        ("ada", "Signed in", "ada", "with: password"),
        ("boss", "Made a password reset link", "ada"),
        ("boss", "Changed someone's access", "ada", "can sign in: yes → no", "role: expert → researcher"),
    ]
    stored = str(list(Change.objects.values()))
    assert [each for each in (password, token, invitation[-30:-1], reset[-30:-1]) if each in stored] == []


def test_the_page_finds_lines_and_shows_names_as_text(admin):
    for name in ("<b>Bold</b>", "Plain"):
        admin.post(f"/runs/{records.make_run(name=name).pk}/stop/")
    page = admin.get("/people/changes/", {"q": "bold", "who": "boss"})
    assert [line.subject for line in page.context["page"]] == ["<b>Bold</b>"]
    assert "&lt;b&gt;Bold&lt;/b&gt;" in page.text
    assert "No changes match" in admin.get("/people/changes/", {"who": "nobody"}).text


def test_a_line_cannot_be_changed_or_deleted(admin):
    admin.post("/people/", {"role": Role.EXPERT})
    line = Change.objects.get()
    for tamper in (line.save, line.delete, Change.objects.all().delete, lambda: Change.objects.update(action="")):
        with pytest.raises(TypeError, match="append-only"):
            tamper()


def test_the_wording_names_real_routes_and_every_operation_that_writes():
    assert {*WORDS, *UNLOGGED} - {route.name for route in urlpatterns} == set()
    writing = {
        f"{method.upper()} {re.sub(r'{(.*?)}', lambda part: f'<{part[1]}>', path[1:])}"
        for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items()
        for method in operations
        if method != "get" and not path.startswith("/review/")
    }
    assert writing == set(API_WORDS)
