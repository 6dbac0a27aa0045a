"""Every page and operation that is open to experts, asked for real objects: their own, and everyone else's."""

import re
from itertools import product

import pytest
from django.test import Client

from rewards.criteria import Verdict
from rewards.types import Score
from tests.support import records
from tests.support.api import Api
from tests.support.examples import SMALL_RUN
from tests.support.review import CRITERIA, label, make_expert, make_queue, queued
from webapp.actions.assignments import next_assignment
from webapp.actions.runs import launch_run
from webapp.models import Assignment, Label, Role, Rollout
from webapp.urls import urlpatterns
from workers.events import RolloutRecord
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db

# Each stands in one place only. Scores are looked for however they are rounded.
UNSEEN = {
    "another queue": "Elsewhere",
    "another queue's reply": "A reply for Bo",
    "a colleague's label": "Bo thinks so",
    "the judge's words": "The judge liked it",
    "the judge's score": r"0\.73|\b73(\.\d+)? ?%",
    "the judge's verdict": r"0\.61|\b61(\.\d+)? ?%",
    "the hidden reference": "Hidden-answer",
    "the hidden score": r"0\.4[12]|\b4[12](\.\d+)? ?%",
    "why it was chosen": "The judge was unsure",
}


def scored(text):
    verdicts = tuple(Verdict(each["text"], each["points"], 0.611, UNSEEN["the judge's words"]) for each in CRITERIA)
    terms = {"rubric": Score(0.731, UNSEEN["the judge's words"], verdicts=verdicts)}
    return RolloutRecord(
        text=text, token_count=3, truncated=False, reward=0.731, terms=terms, advantage=0.731, hidden_score=0.417
    )


@pytest.fixture
def world():
    rows = [{"prompt": f"What is {n} + 1?", "answer": f"Hidden-answer {n}"} for n in range(4)]
    spec = RunSpec(model="some/model", hidden_reference="answer", **SMALL_RUN)
    reward = records.make_reward({"kind": "rubric", "criteria": CRITERIA})
    run = launch_run(spec, records.make_dataset(rows), reward, wake=False)
    example = run.examples("train")[0]  # As the engine has it.
    replies = map(scored, ("A reply for Ada", "Another for Ada", "A reply for Bo"))
    group = records.group_record(*replies, prompt=example.prompt[0].content, reference=example.reference)
    records.report(records.claimed(run), records.step_done(1, group))
    proposed = {"kind": "requirement", "text": "Be brief."}
    run.additions.create(
        key="k", example_index=0, version=1, step=1, kind="requirement", definition=proposed, held=True
    )
    ada, bo = make_expert("ada"), make_expert("bo")
    asked = {"correctness": True, "criteria": True, "show_reference": True}
    own = make_queue(run, [ada, bo], asked, overlap=2)
    other = make_queue(run, [ada, bo], asked, "Elsewhere", blind=False, guidelines="Elsewhere")
    *hers, his = Rollout.objects.all()
    for rollout in hers:
        label(queued(own, rollout, why=UNSEEN["why it was chosen"]), bo, correct=True, note="Bo thinks so")
    queued(other, his)
    next_assignment(other, ada)  # She was once in it.
    other.experts.remove(ada)
    next_assignment(other, bo)
    next_assignment(own, ada)
    return ada, run, own, other


def page_requests(numbers, keys):
    for pattern in urlpatterns:
        route = str(pattern.pattern)
        if Role.EXPERT in pattern.callback.allowed_roles and not route.startswith(("api/", "sign-out")):
            kinds = re.findall(r"<(\w+):\w+>", route)
            for values in product(*({"int": numbers, "uuid": keys}.get(kind, ["x"]) for kind in kinds)):
                yield "/" + re.sub(r"<\w+:\w+>", "{}", route).format(*values)


def api_requests(schema, numbers, keys):
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            if Role.EXPERT in operation["x-roles"]:
                named = [each for each in operation["parameters"] if each["in"] == "path"]
                for values in product(*(keys if each["schema"].get("format") == "uuid" else numbers for each in named)):
                    yield method.upper(), re.sub(r"{\w+}", "{}", path).format(*values)


def test_an_expert_reaches_no_other_queue_no_score_and_no_hidden_reference(client, world):
    ada, run, own, other = world
    numbers = {run.pk, own.pk, other.pk, run.additions.get().pk}
    keys = list(Assignment.objects.values_list("pk", flat=True))
    others = Assignment.objects.exclude(expert=ada, queue=own)
    before = list(others.values())
    client.force_login(ada)
    answers = {"answers": {"correct": True, "verdicts": [1, 0]}}

    seen = {}
    for path, headers in product(page_requests(numbers, keys), ({}, {"HX-Request": "true"})):
        seen["GET", path, *headers] = client.get(path, headers=headers, follow=True).text
        seen["POST", path, *headers] = client.post(path, {"note": "Mine"}, headers=headers, follow=True).text
    api = Api(ada)  # Only now, as those pages would have revoked its token.
    for method, path in api_requests(Client().get("/api/v1/openapi.json").json(), numbers, keys):
        seen[method, path, "API"] = api.send(method, path.removeprefix("/api/v1"), answers).text

    for name, pattern in UNSEEN.items():
        assert [request for request, text in seen.items() if re.search(pattern, text)] == [], name
    assert {request[-1] for request, text in seen.items() if "for Ada" in text} >= {"API", "HX-Request"}
    assert any("Be brief." in text for text in seen.values())
    assert list(others.values()) == before
    assert set(Label.objects.filter(expert=ada).values_list("item__queue", flat=True)) == {own.pk}


def test_the_walk_would_notice_what_a_researcher_can_see(researcher, world):
    _, run, own, _ = world
    pages = ["/queues/", run.groups.get().get_absolute_url(), own.items.first().get_absolute_url()]
    text = "".join(researcher.get(path).text for path in (*pages, run.dataset_version.get_absolute_url()))
    assert [name for name, pattern in UNSEEN.items() if not re.search(pattern, text)] == []
