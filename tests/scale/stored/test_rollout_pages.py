"""The rollout browser and the API, against plain Python over the same rollouts."""

import html
import random
import re
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.support import records
from tests.support.api import Api
from webapp.models import Rollout
from webapp.queries import rollout_pages
from webapp.views import rollouts as views
from workers.events import Started

KEYS = {
    "": lambda row: 0,
    "best": lambda row: (row.reward is None, -(row.reward or 0)),
    "worst": lambda row: (row.reward is None, row.reward or 0),
    "longest": lambda row: -row.token_count,
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that 60 rollouts are a long run."""
    monkeypatch.setattr(views, "_ROLLOUTS_A_PAGE", 7)
    for name, value in {"_LOOK_AHEAD": 20, "_READ_FIRST": 10, "_READ_AT_MOST": 30}.items():
        monkeypatch.setattr(rollout_pages, name, value)


def add_steps(attempt, steps):
    for step in steps:
        chance = random.Random(step)
        words = ["Common", "Common words", "Common 50%_off", "other", "ÉCLAIR common"]
        texts = [chance.choice(words) + " Early" * (step < 4) for _ in range(4)]
        made = [records.rollout_record(text, chance.choice([None, 0.0, 0.5, 1.0, 1.0])) for text in texts]
        prompt = "An early prompt" if step == 9 else "A prompt"
        records.report(attempt, records.step_done(step, records.group_record(*made, prompt=prompt)))


@pytest.fixture
def attempt(researcher):
    attempt = records.claimed(records.make_run(steps=100))
    add_steps(attempt, range(1, 16))
    return attempt


def expected(run, order="", text=""):
    rows = Rollout.objects.filter(group__run=run, group__superseded=False).select_related("group")
    rows = [row for row in rows if text.lower() in f"{row.text}\n{row.group.prompt_text}".lower()]
    if order == "oldest":
        return sorted(row.pk for row in rows)
    return [row.pk for row in sorted(rows, key=lambda row: (KEYS[order](row), -row.group_id, row.position))]


def opened(client, run, query):
    page = client.get(reverse("rollouts", args=[run.pk]) + query, headers={"HX-Request": "true"}).text
    links = {name: html.unescape(address) for address, name in re.findall(r'href="(\?[^"]*)">([\w ]+)</a>', page)}
    return SimpleNamespace(ids=[int(pk) for pk in re.findall(r"#rollout-(\d+)", page)], links=links, text=page)


@pytest.mark.parametrize(
    ("order", "text"),
    [
        *((order, "") for order in [*KEYS, "oldest"]),
        ("", "COMMON"),
        ("", "early"),
        ("best", "early"),
        ("worst", "words"),
    ],
)
def test_next_and_previous_visit_every_match_once_and_in_order(client, attempt, order, text):
    pages = [opened(client, attempt.run, f"?order={order}&q={text}")]
    while "Next" in pages[-1].links:
        pages.append(opened(client, attempt.run, pages[-1].links["Next"]))
    assert len(pages) > 1
    assert [pk for page in pages for pk in page.ids] == expected(attempt.run, order, text)
    for number, page in enumerate(pages[:-1], start=1):
        assert opened(client, attempt.run, pages[number].links["Previous"]).ids == page.ids
        assert opened(client, attempt.run, f"?order={order}&q={text}&page={number + 1}").ids == pages[number].ids
    assert opened(client, attempt.run, f"?order={order}&q={text}&page=999").ids == pages[-1].ids


def test_a_search_takes_its_text_literally_and_in_any_case(client, attempt):
    for typed, text in {"%25_": "%_", "éclair": "éclair"}.items():
        assert opened(client, attempt.run, f"?q={typed}").ids == expected(attempt.run, text=text)[:7] != []
    for typed in ("C_mmon", "C%25n", "C.mmon", "%5C"):
        assert "No rollouts match" in opened(client, attempt.run, f"?q={typed}").text


def test_a_count_that_stopped_early_says_so_and_can_be_finished(client, attempt):
    page = opened(client, attempt.run, "")
    assert "At least 20 rollouts" in page.text
    assert ">60 rollouts<" in opened(client, attempt.run, page.links["Count them all"]).text
    assert ">16 rollouts<" in opened(client, attempt.run, "?q=early").text  # Steps 1 to 3, and step 9's prompt.
    assert ">8 rollouts<" in opened(client, attempt.run, "?from_step=3&to_step=4").text


def test_steps_that_arrive_do_not_shift_the_next_page(client, attempt):
    first, wanted = opened(client, attempt.run, ""), expected(attempt.run)[7:14]
    add_steps(attempt, [16])
    assert opened(client, attempt.run, first.links["Next"]).ids == wanted


def test_steps_done_again_and_other_runs_are_left_out(client, attempt):
    other = records.claimed(records.make_run(), device="cuda:0")
    add_steps(other, [1])
    records.report(attempt, Started(from_step=1, setup={}))
    assert opened(client, attempt.run, "?q=early").ids == expected(attempt.run)
    assert len(expected(attempt.run)) == 4


def test_a_mistyped_place_gives_the_first_page(client, attempt):
    for query in ("?after=x", "?before=-1&page=0", f"?after={10**30}", "?after=999999999", "?page=last"):
        assert opened(client, attempt.run, query).ids == expected(attempt.run)[:7]


def test_the_api_follows_next_and_still_takes_an_offset(attempt):
    api, path = Api.of(username="script"), f"/runs/{attempt.run_id}/rollouts"
    wanted = expected(attempt.run, "best", "common")
    page = api.get(path, order="best", q="common", limit=9, offset=5)
    seen = page["items"]
    while page["next"]:
        page = api.client.get(page["next"]).json()
        seen += page["items"]
    assert ([row["id"] for row in seen], page["count"]) == (wanted[5:], len(wanted))
    assert "999999" in api.client.get(f"/api/v1{path}?after=999999").text


def test_queries_do_not_grow_with_the_run(client, attempt):
    def counts():
        run, found = attempt.run, []
        browser, group = reverse("rollouts", args=[run.pk]), run.groups.first()
        queries = ("", "order=best", "q=absent", f"after={expected(run)[7]}&page=2", "only=unscored&to_step=9")
        for address in (*(f"{browser}?{query}" for query in queries), group.get_absolute_url(), reverse("runs")):
            with CaptureQueriesContext(connection) as made:
                assert client.get(address).status_code == 200
            found.append(len(made))
        return found

    before = counts()
    add_steps(attempt, range(16, 50))
    for _ in range(3):
        records.make_run()
    assert counts() == before


def test_a_weight_version_shows_where_it_is_known(client, attempt):
    versions = [{"weight_version": 15}, {"weight_version": 14}, {}]
    made = [records.rollout_record().model_copy(update=version) for version in versions]
    records.report(attempt, records.step_done(16, records.group_record(*made)))
    group = client.get(attempt.run.groups.last().get_absolute_url()).text
    assert re.findall(r"Weight version</span><span>([^<]*)", group) == ["15", "14 (1 behind)"]
    assert opened(client, attempt.run, "").text.count(" behind<") == 1
    rows = Api.of(username="script").items(f"/runs/{attempt.run_id}/rollouts", from_step=16)
    assert [row["weight_version"] for row in rows] == [15, 14, None]


def test_rollouts_stored_by_an_earlier_release_are_found(client, attempt):
    Rollout.objects.update(group_run_id=None, group_step=None, group_split=None, group_tied=None)
    with connection.cursor() as cursor:
        cursor.execute(import_module("webapp.migrations.0007_rollout_search").Migration.operations[0].sql)
    assert opened(client, attempt.run, "?split=train&from_step=15").ids == expected(attempt.run)[:4]
