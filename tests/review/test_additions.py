"""What a model adds, from the engine to the pages, and experts' decisions on their way back."""

import re

import pytest

from tests.support import records
from tests.support.api import Api
from tests.support.judge_server import judge_server
from tests.support.processes import wait_for
from tests.support.review import make_expert, make_queue, queued
from tests.support.steering import supervised
from tests.support.tutoring import QUESTION, REQUIREMENT, added, requirement, run_with_additions, tutor
from webapp.actions.additions import decide_addition
from webapp.actions.runs import launch_run, resume_run, stop_run
from webapp.actions.steering import fork_run
from webapp.models import Change, JudgeEndpoint, Role
from workers.events import Started
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db


def decide(client, addition, decision):
    path = f"/review/suggestions/{addition.run_id}/{addition.pk}/"
    return client.post(path, {"decision": decision}, headers={"HX-Request": "true"})


@pytest.mark.django_db(transaction=True)
def test_an_approval_reaches_training_across_a_resume_and_a_fork_and_experts_see_what_was_used(guessing_model):
    ada = make_expert()
    dataset = records.make_dataset([{"prompt": "1 + 0?", "rubric": [{"text": "Answers", "points": 100}]}], "One", 0)
    with judge_server(tutor) as server:
        JudgeEndpoint.objects.create(name="Big", url=server.url, model="test-judge")
        reward = records.make_reward({"kind": "rated_rubric", "judge": {"name": "Big"}})
        settings = {"model": str(guessing_model), "steps": 3, "prompts_per_step": 1, "samples_per_prompt": 2}
        settings |= {
            "max_new_tokens": 2,
            "hold_additions": True,
            "curriculum": {"kind": "hardening", "tutor": {"name": "Big"}},
        }
        run = launch_run(RunSpec.model_validate(settings), dataset, reward, wake=False)
        supervised(run, {2: lambda: stop_run(run)})
        decide_addition(run.additions.get(), True, ada)
        resume_run(run)
        supervised(run)
        fork = fork_run(run, 2, reward, None, steps=4, wake=False)

        def reject():
            decide_addition(wait_for(fork.additions.first), False, ada)
            # The approval that it inherits is sent too, and may come just before.
            wait_for(lambda: any(not getattr(one, "approved", True) for _, one in fork.folder.commands().read()))

        supervised(fork, {3: reject})

    def asked(of):
        return [group.example().prompt[0].content for group in of.groups.all()]

    harder = f"1 + 0?\n\n{REQUIREMENT}"
    assert asked(run) == ["1 + 0?", "1 + 0?", harder]
    assert [(one.version, one.step, one.status, one.from_step) for one in run.additions.all()] == [
        (1, 2, "approved", 3),
        (2, 3, "waiting", None),
    ]
    assert asked(fork)[-1] == "1 + 0?"
    assert (fork.additions.first().status, fork.additions.first().from_step) == ("rejected", 4)
    item = queued(make_queue(run, [ada], {"criteria": True}), run.groups.last().rollouts.first())
    assert (item.prompt[0]["content"], [each.text for each in item.criteria]) == (harder, ["Answers", QUESTION])


def test_a_step_that_is_done_again_keeps_only_what_it_adds_again_with_its_decision():
    attempt, api = run_with_additions(requirement(0), requirement(1, "Rhyme.")), Api.of()
    kept, lost = attempt.run.additions.all()
    decide_addition(kept, True, make_expert())
    records.report(attempt, Started(from_step=0, setup={}), records.step_done(1))
    assert api.items(f"/runs/{attempt.run_id}/additions") == []

    records.report(attempt, added(1, requirement(0), requirement(1, "Sing.")))
    listed = api.items(f"/runs/{attempt.run_id}/additions")
    assert [(one["text"], one["version"], one["status"], one["decided_by"]) for one in listed] == [
        (REQUIREMENT, 1, "approved", "ada"),
        ("Sing.", 1, "waiting", None),
    ]
    api.call("PATCH", f"/runs/{attempt.run_id}/additions/{lost.pk}", {"approved": True}, 404)


def test_the_resulting_prompt_has_the_earlier_additions_that_count():
    run, api = run_with_additions(*(requirement(0, text) for text in ("One.", "Two.", "Three."))).run, Api.of()
    for addition, approved in zip(run.additions.all(), (True, False), strict=False):
        api.call("PATCH", f"/runs/{run.pk}/additions/{addition.pk}", {"approved": approved})
    (waiting,) = api.items(f"/runs/{run.pk}/additions", status="waiting")
    assert waiting["prompt"][0]["content"] == f"{run.examples('train')[0].prompt[0].content}\n\nOne.\n\nThree."
    assert [line.action for line in Change.objects.filter(subject=run.name).order_by("pk")] == [
        "Approved an addition",
        "Rejected an addition",
    ]


def test_only_an_expert_who_was_given_the_run_is_told_of_it_and_may_decide(client):
    run, ada, bob = run_with_additions(requirement(0, "<b>Rhyme</b>")).run, make_expert(), make_expert("bob")
    addition, page = run.additions.get(), f"/review/suggestions/{run.pk}/"
    client.force_login(ada)
    assert page not in client.get("/review/").text
    assert client.get(page).status_code == decide(client, addition, "approve").status_code == 404

    make_queue(run, [bob])
    client.force_login(records.make_user("rita", Role.RESEARCHER))
    assert "&lt;b&gt;Rhyme" in client.post(f"/runs/{run.pk}/additions/", {"approvers": [ada.pk]}, follow=True).text
    client.force_login(ada)
    assert page in client.get("/review/").text
    shown = client.get(page).text
    assert "&lt;b&gt;Rhyme" in shown
    assert not re.search(r"(?i)\b(reward|rollout|policy|step|epoch|curriculum)", re.sub("<.*?>", "", shown))
    assert "Choose to approve" in decide(client, addition, "maybe").text
    assert "Approve instead" in decide(client, addition, "reject").text
    assert page not in client.get("/review/").text

    client.force_login(bob)
    assert "already been decided" in decide(client, addition, "approve").text
    assert (run.additions.get().status, run.additions.get().decided_by) == ("rejected", ada)
