import html
import json
import re

import pytest
from django.conf import settings

from rewards.refusals import Refusal
from tests.support import records
from tests.support.objectives import finished_run, queued_run
from tests.support.pages import form_values, submitted
from webapp.actions.steering import fork_run, switch_reward
from webapp.models import Pipeline, RewardVersion, Rollout, Run
from webapp.queries.runs import run_result
from webapp.urls import urlpatterns
from workers.methods.objectives.slot import OBJECTIVES

pytestmark = pytest.mark.django_db

RUN_ROUTES = [route for route in (str(each.pattern) for each in urlpatterns) if route.startswith("runs/<int:pk>/")]
EVERY_KIND = [
    (kind, has_reward)
    for kind, objective in OBJECTIVES.classes.items()
    for has_reward in ((True,) if objective.needs_reward else (False, True))
    # A reward makes the same difference to the others as to SFT, or none.
    if not has_reward or objective.has_rollouts or kind in ("sft", "evaluate")
]


def tabs(page):
    return re.findall(r">([^<>]+)</a>", re.search(r'(?s)aria-label="This run">.*?</nav>', page.text)[0])


def tiles(page):
    found = re.search(r'(?s)id="run-tiles".*?</dl>', page.text)[0]
    return {label: re.sub("<.*?>", "", value) for label, value in re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", found)}


def charts(page):
    data = json.loads(html.unescape(re.search('data-charts="(.*?)"', page.text)[1]))
    return {chart["title"]: list(chart["series"]) for chart in data["charts"]}


@pytest.mark.parametrize(("kind", "has_reward"), EVERY_KIND)
def test_every_address_of_a_run_answers_and_all_that_its_dashboard_links_to_opens(researcher, kind, has_reward):
    terms = [{"kind": "written_rubrics"}] * OBJECTIVES.classes[kind].has_second_role
    run = finished_run(kind, records.make_reward(*terms) if has_reward else None, hidden_reference="answer")
    rollout = Rollout.objects.first()
    known = {"<int:pk>": run.pk, "<int:group_id>": rollout.group_id if rollout else 1}
    addresses = ["/" + re.sub("<.*?>", lambda part: str(known.get(part[0], 1)), route) for route in RUN_ROUTES]
    if rollout:
        addresses += [f"/rollouts/{rollout.pk}/rate/", f"/rollouts/{rollout.pk}/send/"]
    answers = {address: researcher.get(address).status_code for address in addresses}
    assert set(answers.values()) <= {200, 302, 404, 405}

    linked = set(re.findall(r'href="([^"?#]+)', researcher.get(run.get_absolute_url(), follow=True).text))
    assert {answers[address] for address in linked & answers.keys()} == {200}
    if not run.has_scored_rollouts:
        assert {answers[f"/runs/{run.pk}/{page}/"] for page in ("review", "audit", "agreement", "labels")} == {404}


@pytest.mark.parametrize(
    ("kind", "has_reward", "offered"),
    [
        ("grpo", True, ["Rollouts", "Queues", "Audit", "Agreement", "Improve"]),
        ("distillation", True, ["Rollouts", "Queues", "Audit", "Agreement"]),
        ("distillation", False, ["Rollouts"]),
        ("sft", True, ["Held-out answers"]),
        ("sft", False, []),
    ],
)
def test_a_run_has_only_the_tabs_that_can_work(researcher, kind, has_reward, offered):
    page = researcher.get(queued_run(kind, records.make_reward() if has_reward else None).get_absolute_url())
    assert tabs(page) == ["Dashboard", *offered, "Evaluations", "Export", "Settings", "Log"]
    assert ("Switch reward" in page.text) == (kind == "grpo")


def test_a_reward_that_only_scores_cannot_be_switched(researcher):
    run, other = queued_run("dpo", records.make_reward()), records.make_reward({"kind": "exact_match"})
    assert "does not learn from a reward" in researcher.post(f"/runs/{run.pk}/switch/", {"version": other.pk}).text
    with pytest.raises(Refusal, match="does not learn from a reward"):
        switch_reward(run, other, None)
    assert not run.switches.exists()


def test_sft_is_shown_by_its_loss(researcher):
    run = finished_run("sft", metrics={"loss": 0.12345, "token_accuracy": 0.5, "held_out_loss": 2.0})
    page = researcher.get(run.get_absolute_url())
    assert tiles(page) == {
        "Loss": "0.123",
        "Held-out loss": "2 from 2",
        "Token accuracy": "50%",
        "Tokens a second": "–",
    }
    assert list(charts(page))[:2] == ["Loss", "Held-out loss"]
    assert not {"Reward", "Tied groups", "Cut off"} & charts(page).keys()
    assert "Samples per prompt" not in researcher.get(f"/runs/{run.pk}/settings/").text


def test_distillation_charts_each_domains_teacher(researcher):
    dataset = records.make_dataset([{"prompt": f"Say {number}", "domain": "maths"} for number in range(5)])
    run = queued_run("distillation", dataset=dataset, objective={"teachers": {"maths": "some/mathematician"}})
    assert charts(researcher.get(run.get_absolute_url()))["KL from the teacher"] == ["teacher_kl", "teacher_kl/maths"]


def test_rollouts_with_no_reward_are_not_failures(researcher):
    run = finished_run("sample")
    for page in (researcher.get(run.get_absolute_url()), researcher.get(f"/runs/{run.pk}/rollouts/")):
        assert "Not scored" in page.text
        assert "Unscored" not in page.text


def test_a_run_whose_epochs_ended_early_is_complete(researcher):
    run = finished_run("rft", records.make_reward(), steps_done=3, objective={"epochs": 3}, prompts_per_step=4)
    assert run.definition["steps"] == 6
    assert "Step 3 of 3" in researcher.get(run.get_absolute_url()).text
    assert run_result(run)["eval_after"]["reward"] == 0.5


def test_a_fork_with_no_reward_ends_at_the_step_that_is_asked_for(researcher):
    run = finished_run("sft", objective={"epochs": 1}, prompts_per_step=4)
    form = submitted(researcher.get(f"/runs/{run.pk}/fork/").text, "fork-form")
    researcher.post(f"/runs/{run.pk}/fork/", form | {"steps": "7"})
    fork = run.forks.get()
    assert (fork.reward_version, fork.step, fork.spec.sized_for(8).steps) == (None, 2, 7)
    with pytest.raises(Refusal, match="does not learn from a reward"):
        fork_run(run, 2, records.make_reward(), None, 7)


def test_a_definition_from_before_objectives_opens_clones_and_forks(researcher):
    run = finished_run("grpo", records.make_reward())
    old = {name: value for name, value in run.definition.items() if name not in ("objective", "evaluate")}
    Run.objects.update(definition=old)
    assert "Improve" in tabs(researcher.get(run.get_absolute_url()))
    assert "The grpo run" in researcher.get("/runs/").text
    clone = researcher.get(f"/runs/{run.pk}/clone/")
    assert f'<option value="{run.output_path}">' in clone.text
    researcher.post("/runs/new/", form_values(clone))
    assert Run.objects.first().definition == run.definition
    assert fork_run(Run.objects.last(), 2, run.reward_version, None, 4).definition == run.definition | {"steps": 4}


def test_a_finished_model_can_be_trained_on_and_is_known_by_its_run(researcher):
    first = finished_run("sft")
    reward = records.make_reward()
    link = re.search(r'href="([^"]+)">Train on from this model', researcher.get(first.get_absolute_url()).text)[1]
    second = researcher.post("/runs/new/", form_values(researcher.get(link)), follow=True)
    run = Run.objects.first()
    assert run.spec.model == str(settings.ENV.folder("runs").resolve() / first.key.hex / "checkpoints" / "step-2")
    assert (run.name, run.reward_version) == ("The sft run, then GRPO on Sums", reward)
    assert re.search(f'href="/runs/{first.pk}/"[^>]*>The sft run</a>', second.text)
    student = queued_run("distillation", objective={"teacher": str(first.output_path)})
    assert f'taught by <a href="/runs/{first.pk}/">The sft run</a>' in researcher.get(student.get_absolute_url()).text


@pytest.mark.parametrize("address", ["/runs/new/", "/runs/new/preflight/"])
def test_dpo_on_data_with_no_pairs_is_refused_in_words(researcher, address):
    records.make_dataset()
    page = researcher.post(address, form_values(researcher.get("/runs/new/?method=dpo")))
    assert "“chosen”" in page.text
    assert not Run.objects.exists()


def test_a_finished_reward_model_can_be_saved_as_a_reward(researcher):
    run = finished_run("reward_model")
    link = re.search(r'href="([^"]+)">Use as a reward', researcher.get(run.get_absolute_url()).text)[1]
    researcher.post("/rewards/new/", form_values(researcher.get(link)))
    (term,) = RewardVersion.objects.get().spec.terms
    assert (term.kind, term.model) == ("reward_model", str((run.folder.path / "model").resolve()))
    assert str(run.folder.path) not in researcher.get("/runs/new/").text


def test_a_stages_run_links_to_its_pipeline_and_is_listed_only_if_it_trains(researcher):
    runs = [queued_run("sample"), queued_run("sft")]
    pipeline = Pipeline.objects.create(name="Chain", definition={}, dataset_version=runs[0].dataset_version)
    for position, run in enumerate(runs):
        pipeline.stages.create(round=1, position=position, name=run.objective.kind, run=run)
    assert list(researcher.get("/runs/").context["page"]) == runs[1:]
    assert f'<a href="/pipelines/{pipeline.pk}/">Chain</a>' in researcher.get(runs[0].get_absolute_url()).text
