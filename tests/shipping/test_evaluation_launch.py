import json

import pytest
from django.urls import reverse

from rewards.refusals import Refusal
from tests.support import records
from tests.support.pages import submitted
from tests.support.processes import gradeloop
from webapp.actions.comparisons import evaluate_both
from webapp.actions.evaluations import launch_evaluation, with_what_was_hidden
from webapp.candidates import candidate_at, candidate_of
from webapp.models import Evaluation, JudgeEndpoint, Run, RunState
from webapp.queries.tallies import measures
from workers.spec import RunSpec


def run_with_checkpoint(**settings):
    run = records.make_run(name="Tuned", **settings)
    folder = run.folder.checkpoint_path(2)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text('{"max_position_embeddings": 512}')
    run.checkpoints.create(step=2, size_bytes=1)
    Run.objects.filter(pk=run.pk).update(state=RunState.STOPPED, step=2)
    return Run.objects.get(pk=run.pk)


def filled(client, address):
    return submitted(client.get(address).text, "evaluation-form")


def test_the_form_starts_from_the_run_and_launches_it_with_its_base_model(researcher):
    run = run_with_checkpoint(max_new_tokens=7, thinking="off")
    records.make_dataset(name="Newer"), records.make_reward(name="Newer")
    values = filled(researcher, f"/evaluations/new/?model=run:{run.pk}&with_base=on")
    answer = researcher.post("/evaluations/new/", values | {"samples": "4"})
    trained, base = Evaluation.objects.all()
    assert answer.url == f"/evaluations/compare/?first={base.pk}&second={trained.pk}"
    assert (trained.source, trained.source_step, base.source, base.run.spec.model) == (run, 2, None, "some/model")
    for each in (trained, base):
        assert (each.run.dataset_version, each.run.reward_version) == (run.dataset_version, run.reward_version)
        assert (each.run.spec.max_new_tokens, each.run.spec.thinking) == (7, "off")
        assert (each.settings.split, each.settings.samples, each.settings.temperature) == ("held_out", 4, 1.0)

    researcher.post("/evaluations/new/", filled(researcher, f"/evaluations/{trained.pk}/again/"))
    assert Evaluation.objects.first().run.definition == trained.run.definition


def test_a_typed_model_and_an_endpoint_can_be_evaluated(researcher):
    assert "needs a dataset and a reward" in researcher.get("/evaluations/new/").text
    records.make_dataset(held_out_percent=0), records.make_reward()
    JudgeEndpoint.objects.create(name="house", url="http://127.0.0.1:9/v1", model="large")
    assert "large at house" in researcher.get("/evaluations/new/").text
    values = filled(researcher, "/evaluations/new/?model=a/b")
    researcher.post("/evaluations/new/", values | {"with_base": "on"})
    researcher.post("/evaluations/new/", values | {"model": "endpoint:house"})
    served, typed = Evaluation.objects.all()
    assert (typed.run.spec.model, typed.settings.split, typed.settings.temperature) == ("a/b", "train", 0)
    assert (served.candidate, served.model_key) == ("large at house", "endpoint:house")


def test_a_mistake_is_shown_at_its_field_and_launches_nothing(researcher):
    run = run_with_checkpoint()
    values = filled(researcher, "/evaluations/new/")
    mistakes = [
        ({"samples": "4", "temperature": "0"}, "temperature", "would be the same"),
        ({"samples": "many"}, "samples", "number"),
        ({"seed": "-1"}, "seed", "0"),
        ({"max_new_tokens": "600"}, "max_new_tokens", "whole context is 512"),
        ({"model": f"run:{run.pk}@1"}, "model", "no checkpoint at step 1"),
        ({"model": "typed", "model_name": ""}, "model_name", "Name a model"),
        ({"model": "typed", "model_name": "/somewhere/else"}, "model_name", "must be under"),
        ({"dataset": records.make_dataset(name="Whole", held_out_percent=0).pk}, "split", "no held-out examples"),
        ({"reward": ""}, "reward", "Choose a reward"),
    ]
    for change, field, message in mistakes:
        page = researcher.post("/evaluations/new/", values | change).text
        assert message in page.partition(f'id="id_{field}_error">')[2].partition("</p>")[0], field
    assert not Evaluation.objects.exists()


def test_the_form_warns_of_overlap_before_the_launch(researcher):
    run_with_checkpoint()
    values = filled(researcher, "/evaluations/new/")
    assert "No prompt is in" in researcher.post("/evaluations/new/check/", values).text
    on_training = researcher.post("/evaluations/new/check/", values | {"split": "train", "limit": "5"}).text
    assert "5 of the 5 prompts are in the model" in on_training


def test_what_a_run_hid_stays_hidden_from_the_reward_for_it_and_its_base_model(researcher):
    run = run_with_checkpoint(hidden_reference="reference", hidden_check="numeric")
    researcher.post("/evaluations/new/", filled(researcher, "/evaluations/new/?with_base=on"))
    assert [each.run.examples("held_out")[0].reference for each in Evaluation.objects.all()] == [None, None]
    reading = records.make_reward({"kind": "exact_match"}, name="Exact")
    with pytest.raises(Refusal, match="hides from every reward"):
        launch_evaluation(candidate_of(run), run.dataset_version, reading)


def test_a_runs_start_keeps_its_revision_and_hidden_reference_however_it_is_evaluated(researcher):
    run = run_with_checkpoint(hidden_reference="reference", hidden_check="numeric")
    run.attempts.create(number=1, lease_expires_at=run.queued_at, setup=[["Model revision", "abc123"]])
    start, other = evaluate_both(
        candidate_of(run, 0), candidate_at("a/b"), run.dataset_version, run.reward_version, None
    )
    researcher.post("/evaluations/new/", filled(researcher, f"/evaluations/{start.pk}/again/"))
    again = Evaluation.objects.first()
    assert [(each.settings.revision, each.run.spec.hidden_reference) for each in (start, other, again)] == [
        ("abc123", "reference"),
        ("", "reference"),
        ("abc123", "reference"),
    ]


@pytest.mark.django_db
def test_an_evaluation_from_a_file_hides_what_its_models_run_hid():
    run = run_with_checkpoint(hidden_reference="reference", hidden_check="numeric")
    spec = RunSpec.model_validate({"model": candidate_of(run).model, "objective": {"kind": "assess"}})
    hiding = with_what_was_hidden(spec, run.dataset_version, run.reward_version)
    assert (hiding.hidden_reference, hiding.hidden_check) == ("reference", "numeric")
    with pytest.raises(Refusal, match="hides from every reward"):
        with_what_was_hidden(spec, run.dataset_version, records.make_reward({"kind": "exact_match"}, name="Exact"))


def test_an_evaluation_is_not_offered_where_a_run_that_trains_is_wanted(researcher):
    run = run_with_checkpoint(hidden_reference="reference", hidden_check="numeric")
    evaluation = launch_evaluation(candidate_of(run), run.dataset_version, run.reward_version, split="train")
    assert list(researcher.get(reverse("choose_run")).context["page"]) == [run]
    assert (len(measures(run)), measures(evaluation.run)) == (1, [])
    assert "trains nothing" in researcher.get(f"/runs/compare/?run={run.pk}&run={evaluation.pk}").text
    assert researcher.get("/runs/new/?method=pass-at-k-diagnosis").url == "/evaluations/new/?samples=8&temperature=1"
    assert researcher.get("/runs/new/?method=weight-geometry").url == reverse("new_weight_geometry")


@pytest.mark.slow
def test_the_catalogues_example_diagnoses_through_the_real_pipeline(tmp_path):
    from tests.support.guessing import save_guessing_model

    model = save_guessing_model(tmp_path / "model", ("Oslo", "Ankara", "Nairobi"))
    env = {"GRADELOOP_HOME": str(tmp_path / "home")}
    tried = gradeloop("methods", "try", "pass-at-k-diagnosis", "--model", model, env=env)
    assert tried.returncode == 0, tried.stderr
    result = json.loads(tried.stdout.splitlines()[-1])
    found = result["evaluation"]
    assert (result["state"], result["checkpoint"], found["answers"]) == ("succeeded", None, 96)
    # It knows three of the twelve capitals, and guesses among them.
    assert found["pass_at_k"][0]["share"]["value"] < found["pass_at_k"][-1]["share"]["value"] <= 3 / 12
    assert found["diagnosis"]["finding"] == "out_of_reach"
    assert "domain" in [slicing["name"] for slicing in found["slicings"]]
    assert "trained weights" not in tried.stderr
