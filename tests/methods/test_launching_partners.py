"""Runs with a second role or frozen models, from the checks before a launch to an expert's approval."""

import pytest
from django.conf import settings

from rewards.refusals import Refusal
from tests.support import records
from tests.support.examples import reward
from tests.support.judge_server import judge_server
from tests.support.review import make_expert
from tests.support.steering import supervised
from tests.support.two_roles import SETTINGS, save_writing_model, written_rubrics
from webapp.actions.additions import decide_addition
from webapp.actions.judges import save_endpoint
from webapp.actions.rewards import save_reward
from webapp.actions.runs import launch_run
from webapp.preflight import check_launch
from workers.spec import STARTER_MODEL, RunSpec


@pytest.mark.parametrize(
    ("recipe", "term", "reason"),
    [
        ("grpo", "written_rubrics", "needs the recipe “GRPO with a second role”"),
        ("two-roles", "length", "gives the second role anything to write"),
        ("grpo", "information_gain", "this model is not an adapter"),
    ],
)
def test_a_reward_that_does_not_suit_the_run_is_refused(db, recipe, term, reason):
    spec = RunSpec.model_validate({"model": STARTER_MODEL, "recipe": recipe})
    with pytest.raises(Refusal, match=reason) as refusal:
        check_launch(spec, records.make_dataset(), save_reward(reward({"kind": term}), "Mine"))
    assert refusal.value.field == "reward"


@pytest.mark.django_db(transaction=True)
def test_a_written_rubric_is_shown_and_marks_answers_once_an_expert_approves_it(researcher):
    model, ada = save_writing_model(settings.ENV.folder("models") / "writer"), make_expert()
    spec = RunSpec.model_validate(SETTINGS | {"model": str(model), "steps": 3, "hold_additions": True})
    with judge_server() as server:
        save_endpoint(server.judge(name="House"))
        term = written_rubrics(judge={"name": "House"}, replies_revised=1)
        dataset = records.make_dataset([{"prompt": "Which pet?"}], "One", 0)
        run = launch_run(spec, dataset, records.make_reward(term), wake=False)
        supervised(run, {2: lambda: decide_addition(run.additions.first(), True, ada)})

    def marked_by(step):
        return run.groups.filter(step=step).first().rollouts.first().terms[0]["explanation"]

    assert ["by the fallback criteria" in marked_by(step) for step in (1, 2, 3)] == [True, True, False]
    assert "by written rubric 1 " in marked_by(3)
    assert "Names a dog" in researcher.get(f"/runs/{run.pk}/additions/").text
