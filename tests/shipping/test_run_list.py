import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rewards.refusals import Refusal
from tests.support import records
from tests.support.objectives import finished_run, queued_run
from tests.support.sweeps import play
from webapp.actions.run_notes import describe_run
from webapp.actions.runs import launch_run
from webapp.models import Outcome, Role, Run

pytestmark = pytest.mark.django_db


def listed(client, **query):
    return [run.name for run in client.get("/runs/", query).context["page"]]


def tags(run):
    return [tag.name for tag in run.tags.all()]


def test_a_run_is_described_on_its_page_and_its_words_stay_text(researcher):
    run = records.make_run()
    typed = {"name": " First  try ", "tags": "Baseline, <b>a&b</b>, baseline,,", "notes": "<i>Slow</i>\r\nto start"}
    page = researcher.post(f"/runs/{run.pk}/describe/", typed, follow=True).text
    run.refresh_from_db()
    assert (run.name, tags(run), run.notes) == ("First try", ["<b>a&b</b>", "baseline"], "<i>Slow</i>\nto start")
    for text in (page, researcher.get("/runs/").text):
        assert "&lt;i&gt;Slow" in text
        assert "?tag=%3Cb%3Ea%26b%3C%2Fb%3E" in text
        assert "<b>" not in text


def test_only_the_parts_that_are_given_change():
    run = records.make_run(name="Kept")
    describe_run(run, tags=["one", "two"], notes="Some\x00thing")
    describe_run(run, tags=["two", "three"])
    assert (run.name, tags(run), run.notes) == ("Kept", ["three", "two"], "Some␀thing")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": " "}, "needs a name"),
        ({"name": "x" * 121}, "this has 121"),
        ({"tags": ["x" * 41]}, "has 41"),
        ({"tags": ["a,b"]}, "comma"),
        ({"tags": [str(number) for number in range(21)]}, "these are 21"),
        ({"notes": "x" * 10_001}, "these have 10,001"),
    ],
)
def test_a_refused_description_changes_nothing(change, cause):
    run = records.make_run(name="Kept")
    with pytest.raises(Refusal, match=cause):
        describe_run(run, **{"name": "New", "tags": ["new"], "notes": "New"} | change)
    run = Run.objects.get()
    assert (run.name, tags(run), run.notes) == ("Kept", [], "")


def test_the_form_keeps_what_was_typed_when_it_is_refused(researcher):
    page = researcher.post(f"/runs/{records.make_run().pk}/describe/", {"name": "", "notes": "A long story"}).text
    assert "A run needs a name." in page
    assert "A long story" in page


def test_search_and_filters(researcher):
    plain, tagged = records.make_run(name="Plain"), records.make_run("org/Qwen", "Tagged")
    describe_run(tagged, tags=["Élan", "élan vital"], notes="Diverged at 100%")
    riddles, author = records.make_dataset(name="Riddles"), records.make_user("marguerite", Role.RESEARCHER)
    other = launch_run(plain.spec, riddles, plain.reward_version, f"After {plain.pk}", author, wake=False)
    play(plain, [0.5], outcome=Outcome.FAILED)

    for text in ("tagg", "qwen", "ÉLAN", "DIVERGED", "%", "vital diverged", f"#{tagged.pk}"):
        assert listed(researcher, q=text) == ["Tagged"], text
    assert listed(researcher, q="riddles") == listed(researcher, q="Marguerite") == [other.name]
    assert {other.name, "Plain"} <= set(listed(researcher, q=str(plain.pk)))
    assert listed(researcher, q="qwen riddles") == listed(researcher, q="9" * 30) == listed(researcher, q="_") == []
    assert listed(researcher, tag="élan") == ["Tagged"]
    assert listed(researcher, state="failed") == ["Plain"]
    assert "No runs match" in researcher.get("/runs/", {"state": "failed", "tag": "élan"}).text


def test_a_bad_part_of_a_link_is_named_and_the_rest_still_counts(researcher):
    records.make_run(name="One"), records.make_run(name="Two")
    page = researcher.get("/runs/", {"sort": "password", "q": "one"})
    assert "The list has no column “password”." in page.text
    assert [run.name for run in page.context["page"]] == ["One"]
    assert listed(researcher, q="a\x00b", tag="\x00") == ["Two", "One"]


def test_sorting_puts_empty_cells_last_either_way(researcher):
    play(records.make_run(name="a"), [0.9, 10.0], {0: 0.9, 2: -0.5})
    records.make_run(name="B")
    play(records.make_run(name="_c"), [0.1, 0.2, 9.0], {3: 0.25}, Outcome.FAILED)
    play(records.make_run(name="é"), [-1.0], {1: 0.0}, None)
    for name, loss in (("f", 2.0), ("G", 0.5)):
        describe_run(finished_run("sft", steps_done=1, metrics={"loss": loss, "reward": 99.0}), name=name)
    expected = {
        "name": "_c a B f G é",
        "-name": "é G f B a _c",
        "-reward": "a _c é G f B",
        "reward": "é _c a f G B",
        "-held_out": "_c é a G f B",
        "held_out": "a é _c G f B",
        "-step": "_c a G f é B",
        "state": "B é G f a _c",
        "launched": "a B _c é f G",
        "": "G f é _c B a",
    }
    assert {sort: " ".join(listed(researcher, sort=sort)) for sort in expected} == expected


def test_a_sparkline_is_scaled_to_its_range_and_skips_unscored_steps(researcher):
    play(records.make_run(), [0.25, None, 0.75, 0.375, 0.5])
    page = researcher.get("/runs/").text
    assert 'points="0.0,24.0 48.0,0.0 72.0,18.0 96.0,12.0"' in page
    assert "<title>Reward from 0.25 at step 1 to 0.50 at step 5</title>" in page


def test_the_list_does_not_grow_with_runs_or_steps(researcher):
    def load():
        with CaptureQueriesContext(connection) as queries:
            page = researcher.get("/runs/", {"sort": "-reward"}).text
        return len(queries), page

    first = records.make_run(name="First")
    play(first, [0.1, 0.2])

    def add_run(steps):
        run = records.make_run()
        Run.objects.filter(pk=run.pk).update(definition=run.definition | {"model": str(first.folder.model_path)})
        describe_run(run, tags=["a", "b"])
        play(run, [step / steps for step in range(steps)])

    add_run(3)
    few, _ = load()
    for steps in (24, 25, 1000):
        add_run(steps)
    many, page = load()
    assert many == few
    assert sorted(len(points.split()) for points in re.findall(r'points="(.*?)"', page)) == [2, 3, 24, 24, 24]
    assert "to 1.00 at step 1,000" in page
    assert page.count('title="The run that trained this model">First<') == 4


def test_only_a_run_with_a_models_checkpoint_leads_on(researcher):
    run = finished_run("grpo", reward=records.make_reward())
    run.checkpoints.get_or_create(step=run.step, defaults={"size_bytes": 1})
    page = researcher.get(run.get_absolute_url()).text
    chat = f"?first=run:{run.pk}@0&amp;second=run:{run.pk}&amp;reward={run.reward_version_id}"
    assert (page.count(f'/runs/compare/?run={run.pk}"'), page.count(chat)) == (2, 2)
    assert "What next" in page

    for other in (records.make_run(), finished_run("reward_model")):
        page = researcher.get(other.get_absolute_url()).text
        assert "/runs/compare/" not in page
        assert "What next" not in page


def test_an_evaluations_run_links_back_to_it_and_is_not_listed(researcher):
    evaluation = queued_run("assess", records.make_reward()).evaluation
    assert f'href="{evaluation.get_absolute_url()}">Results' in researcher.get(f"/runs/{evaluation.pk}/log/").text
    assert listed(researcher) == []
