"""The Methods page, and the ways from it into the forms."""

import pytest
from lxml import html

from tests.support import records
from tests.support.pages import form_values
from webapp.actions.rewards import save_reward
from webapp.models import Dataset, Pipeline, Reward, Run
from workers.catalogue import entries


def in_full(pipeline):
    """A form writes out the training settings that a file leaves to their defaults."""
    values = pipeline.model_dump(exclude={"experts", "shared"})
    for stage, dumped in zip(pipeline.stages, values["stages"], strict=True):
        if stage.kind == "train":
            dumped["settings"] = stage.run_spec(shared=pipeline.shared).model_dump()
    return values


def shown(researcher, problem):
    return html.fromstring(researcher.get("/methods/", {"problem": problem}).content).find_class("entry")


@pytest.mark.parametrize(
    ("problem", "helps", "does_not"),
    [("gamed", "commit-first-judge", "rlsr"), ("overconfident", "rlsr", "sft"), ("ties", "llm-tutor", "gr2")],
)
def test_a_problem_shows_only_the_methods_for_it(researcher, problem, helps, does_not):
    cards = {card.get("id"): card.text_content() for card in shown(researcher, problem)}
    assert entries()[helps].needs.replace("`", "") in cards[helps]
    assert does_not not in cards


def test_an_unknown_problem_shows_every_method(researcher):
    assert {card.get("id") for card in shown(researcher, "<nothing>")} == set(entries())


@pytest.mark.parametrize("method", [name for name, entry in entries().items() if entry.trains])
def test_an_example_opens_in_a_form_that_launches_it_unchanged(researcher, method):
    entry = entries()[method]
    form = researcher.post(f"/methods/{method}/example/", follow=True)
    launched = researcher.post(
        form.request["PATH_INFO"], form_values(form) | {"experts": [records.make_user("expert", "expert").username]}
    )
    assert launched.status_code == 302, html.fromstring(launched.content).xpath("//*[contains(@class,'error')]/text()")
    if entry.template:
        assert in_full(Pipeline.objects.get().spec) == in_full(entry.example_pipeline())
        return
    run = Run.objects.get()
    assert run.spec == entry.example_run().sized_for(run.dataset_version.train_count)
    assert (run.reward_version and run.reward_version.spec) == entry.reward


def test_opening_an_example_twice_adds_it_once(researcher):
    for _ in range(2):
        researcher.post("/methods/healthbench/example/")
    assert (Dataset.objects.count(), Reward.objects.count()) == (1, 1)
    assert researcher.post("/methods/nothing/example/").status_code == 404


def test_a_diagnostics_example_opens_its_own_form(researcher):
    form = researcher.post("/methods/blind-spot-probe/example/", follow=True)
    assert form.request["PATH_INFO"] == "/methods/blind-spot/new/"
    assert form_values(form)["dataset"] == [str(Dataset.objects.get().versions.get().pk)]


def test_a_methods_settings_come_with_the_reward_that_was_made_from_it(researcher):
    records.make_dataset()
    made = save_reward(entries()["rlsr"].reward, "Mine")
    records.make_reward()
    assert form_values(researcher.get("/runs/new/?method=rlsr"))["reward"] == [str(made.pk)]


def test_names_in_backticks_are_shown_as_code(researcher):
    page = html.fromstring(researcher.get("/methods/").content)
    assert "constraints" in page.xpath("//*[@id='carl']//code/text()")
    assert "`" not in page.get_element_by_id("carl").text_content()
