"""Pages that would take an episode for a single reply say that it is not one."""

import pytest
from lxml import html

from tests.support import records
from webapp.actions.runs import launch_run
from workers.spec import STARTER_MODEL, RunSpec

pytestmark = pytest.mark.django_db


@pytest.fixture
def reward():
    return records.make_reward({"kind": "episode_return"})


def test_training_with_an_episodes_reward_starts_from_its_last_run(researcher, reward):
    spec = RunSpec.model_validate({"model": STARTER_MODEL, "recipe": "delayed-attribution"})
    run = launch_run(spec, records.make_dataset(), reward, "Stones", wake=False)
    page = html.fromstring(researcher.get("/runs/new/", {"reward": reward.pk}).content)
    assert page.get_element_by_id("slot-environment").value == "nim"
    assert page.xpath("//header//a[text()='Stones']/@href") == [run.get_absolute_url()]


def test_the_try_pane_and_the_playground_say_that_they_play_no_episode(researcher, reward):
    plain = records.make_reward({"kind": "exact_match"})
    for version, is_said in ((reward, True), (plain, False)):
        for address in (version.get_absolute_url(), f"/playground/?reward={version.pk}"):
            assert ("No episode is played here" in researcher.get(address, follow=True).text) == is_said
