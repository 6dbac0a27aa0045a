import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support import records
from tests.support.objectives import ROWS, queued_run
from tests.support.pages import downloaded, form_values
from webapp.models import Run
from workers.catalogue import entries
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db


def under(client, recipe, values=None, **objective):
    """The form's values once the recipe is chosen, and these of its objective's settings are typed."""
    values = values or form_values(client.get("/runs/new/?recipe=sft"))
    values = form_values(client.post("/runs/new/recipe/", values | {"recipe": recipe}))
    return values | {f"{values['objective'][0]}-{name}": value for name, value in objective.items()}


@pytest.fixture(autouse=True)
def dataset():
    return records.make_dataset(ROWS)


def test_a_recipe_brings_its_objective_which_needs_no_reward_and_counts_its_own_steps(researcher):
    researcher.post("/runs/new/", under(researcher, "dpo", epochs="3", beta="0.3") | {"prompts_per_step": "4"})
    run = Run.objects.get()
    assert (run.objective.kind, run.objective.beta, run.reward_version) == ("dpo", 0.3, None)
    assert run.spec.steps == 6  # Three passes over eight examples, four at a time.


def test_settings_that_make_no_difference_are_out_of_sight_and_keep_their_values(researcher):
    records.make_reward()
    typed = form_values(researcher.get("/runs/new/")) | {"samples_per_prompt": "5"}
    form = researcher.post("/runs/new/recipe/", typed | {"recipe": "reward-model"}).context["form"]
    assert {"samples_per_prompt", "reward", "max_new_tokens"} <= form.hidden()
    assert form.slots == []
    back = under(researcher, "grpo", under(researcher, "on-policy-distillation", typed))
    assert (back["samples_per_prompt"], back["prompts_per_step"]) == (["5"], ["4"])


def test_a_recipe_that_the_page_has_not_caught_up_with_still_chooses_the_objective(researcher):
    researcher.post("/runs/new/", under(researcher, "sft") | {"recipe": "dpo"})
    assert Run.objects.get().objective.kind == "dpo"


def test_grpo_still_needs_a_reward(researcher):
    errors = researcher.post("/runs/new/", under(researcher, "grpo")).context["form"].errors
    assert errors == {"reward": ["Choose a reward."]}


def test_a_form_from_before_objectives_launches_grpo_with_evaluation(researcher, dataset):
    researcher.post("/runs/new/", {"model": "some/model", "dataset": dataset.pk, "reward": records.make_reward().pk})
    assert (Run.objects.get().objective.kind, Run.objects.get().spec.evaluate) == ("grpo", True)


def test_evaluation_can_be_turned_off(researcher):
    researcher.post(
        "/runs/new/", {name: value for name, value in under(researcher, "sft").items() if name != "evaluate"}
    )
    assert not Run.objects.get().spec.evaluate


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({}, "teacher", "needs a teacher"),
        ({"teacher": "/etc"}, "teacher", "GRADELOOP_MODEL_ROOTS"),
        ({"teachers": '{"maths": "/etc"}'}, "teachers", "GRADELOOP_MODEL_ROOTS"),
        ({"teacher": "some/model", "greedy": "on", "samples": "2"}, "samples", "all the same"),
    ],
)
def test_an_objectives_mistake_is_marked_at_its_field(researcher, typed, field, message):
    values = under(researcher, "on-policy-distillation", **typed)
    errors = researcher.post("/runs/new/", values).context["form"].objective_form.errors
    assert list(errors) == [field]
    assert message in errors[field][0]
    assert message in researcher.post("/runs/new/preflight/", values).text
    assert not Run.objects.exists()


def test_an_objective_that_trains_nothing_is_never_launched_from_the_form(researcher):
    assert researcher.get("/slots/objective/fields/?kind=sample").status_code == 404
    file = SimpleUploadedFile("RUN.toml", b'model = "a/b"\ndataset = "a.jsonl"\nobjective = { kind = "sample" }')
    assert "trains nothing" in researcher.post("/runs/import/", {"run_files": file}).text
    assert "cannot be cloned" in researcher.get(f"/runs/{queued_run('sample').pk}/clone/").text


@pytest.mark.parametrize("way", ["clone", "RUN.toml", "run.zip"])
def test_a_run_with_no_reward_is_copied_with_none(researcher, dataset, way):
    records.make_reward()
    original = queued_run("rift", dataset=dataset, recipe="rift", objective={"epochs": 1.5, "threshold": 0.5})
    page = researcher.get(f"/runs/{original.pk}/{way}", follow=True)
    if way != "clone":
        file = SimpleUploadedFile(way, downloaded(page) if page.streaming else page.content)
        page = researcher.post("/runs/import/", {"run_files": file})
    assert "did not come with the file" not in page.text
    researcher.post("/runs/new/", form_values(page))
    copy = Run.objects.exclude(pk=original.pk).get()
    assert (copy.definition, copy.reward_version) == (original.definition, None)


def test_each_stage_of_the_catalogue_opens_a_form_with_its_settings(researcher):
    page = researcher.get("/methods/").text
    for entry in entries().values():
        if entry.template:
            assert f"/pipelines/new/?template={entry.template}" in page
        elif "recipe" in entry.settings and entry.kind == "stage":
            assert f"/runs/new/?method={entry.id}" in page
            values = form_values(researcher.get(f"/runs/new/?method={entry.id}"))
            own = {"teacher": "a/teacher"} if entry.id == "on-policy-distillation" else {}  # Left for the user to name.
            researcher.post("/runs/new/", values | {f"{values['objective'][0]}-{name}": own[name] for name in own})
            expected = RunSpec.model_validate({"model": "a/b", **entry.settings}).objective
            assert Run.objects.first().objective == expected.model_copy(update=own)
    assert "<code>offline_grpo</code>" in page
    assert "<code>coact_review</code>" in page
    assert "<code>embed</code>" not in page
