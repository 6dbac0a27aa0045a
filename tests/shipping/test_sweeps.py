"""Planning and launching sweeps."""

import re

import pytest

from rewards.refusals import Refusal
from tests.support import records
from tests.support.objectives import ROWS
from tests.support.pages import form_values
from tests.support.sweeps import make_sweep, play
from webapp.actions import sweeps
from webapp.models import Outcome, Run, Sweep
from webapp.sweeping.settings import sweepable, varied, written
from workers.recipes import recipes
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db


def spec_of(**settings):
    return RunSpec.model_validate({"model": "some/model", **settings})


def test_every_combination_is_queued_with_every_seed_and_nothing_else_differs():
    sweep = make_sweep({"learning_rate": ["1e-4", 3e-4], "loss.clip_high": ["0.28"]}, ["5", 7], "Rates", lora_rank=4)
    runs = list(sweep.runs.order_by("queued_at", "pk"))
    assert [(run.spec.learning_rate, run.spec.seed) for run in runs] == [(1e-4, 5), (3e-4, 5), (1e-4, 7), (3e-4, 7)]
    assert runs[1].name == "Rates: learning_rate = 3e-4, loss.clip_high = 0.28, seed 5"
    assert {(run.state, run.spec.loss.clip_high, run.spec.lora_rank) for run in runs} == {("queued", 0.28, 4)}
    differing = {name for run in runs for name, value in run.definition.items() if value != runs[0].definition[name]}
    assert differing == {"learning_rate", "seed"}
    assert (sweep.axes, sweep.seeds) == ([["learning_rate", [1e-4, 3e-4]], ["loss.clip_high", [0.28]]], [5, 7])


@pytest.mark.parametrize("recipe", recipes())
def test_every_setting_on_offer_takes_its_own_value_as_it_is_shown(recipe):
    spec = spec_of(recipe=recipe)
    shown = {name: written(one.value) for name, one in sweepable(spec).items() if one.value not in (None, "")}
    assert varied(spec, shown) == spec


def test_another_recipe_brings_its_methods_and_keeps_what_was_chosen():
    spec = varied(spec_of(recipe="sft", objective={"epochs": 3}, learning_rate=1e-3), {"recipe": "dpo"})
    assert (spec.objective.kind, spec.objective.epochs, spec.learning_rate) == ("dpo", 3, 1e-3)
    assert varied(spec_of(recipe="sft"), {"objective.beta": "0.5", "recipe": "dpo"}).objective.beta == 0.5
    assert varied(spec_of(recipe="on-policy-distillation"), {"recipe": "grpo"}).prompts_per_step == 4


def test_a_method_in_a_list_goes_by_its_kind():
    spec = spec_of(shapers=[{"kind": "clamp"}])
    assert varied(spec, {"shapers.clamp.limit": "1.5"}).shapers[0].limit == 1.5


def test_a_rate_for_lora_does_not_follow_into_full_fine_tuning():
    spec = spec_of(learning_rate=3e-4)
    assert [varied(spec, {"tuning": tuning}).learning_rate for tuning in ("lora", "full")] == [3e-4, 2e-6]
    assert varied(spec_of(recipe="sft", learning_rate=3e-4), {"tuning": "full", "recipe": "dft"}).learning_rate == 2e-6
    assert varied(spec, {"learning_rate": "1e-5", "tuning": "full"}).learning_rate == 1e-5


@pytest.mark.parametrize(
    ("axes", "seeds", "cause"),
    [
        ({"temperature": [1, 9]}, [0], "With temperature = 9: temperature: Must be at most 5."),
        (
            {"loss.clip_high": [0.2, "wide"]},
            [0],
            "With loss.clip_high = wide: loss.clipped.clip_high: Must be a number",
        ),
        ({"warmup_steps": [0, 4]}, [0], "With warmup_steps = 4: Warm-up must end before the run does."),
        ({"recipe": ["grpo", "dpo"]}, [0], "With recipe = dpo: The method “DPO” needs a “chosen”"),
        ({"recipe": ["grpo", "gpro"]}, [0], "There is no recipe “gpro”. Did you mean “grpo”?"),
        ({"recipe": ["grpo", "sft"], "loss.clip_low": [0.1]}, [0], "SFT has no setting “loss.clip_low”"),
        ({"loss.clip_hihg": [1, 2]}, [0], "Did you mean “loss.clip_high”?"),
        ({"loss.kind": ["clipped", "none"]}, [0], "There is no kind “none”."),
        (
            {"temperature": ["0.5", "5e-1"]},
            [0],
            "With temperature = 5e-1, the run is the same as with temperature = 0.5",
        ),
        ({"temperature": []}, [0, 1], "Give some values for temperature."),
        ({"steps": range(1, 14)}, range(5), "That is 65 runs, and a sweep may have 64."),
        (dict.fromkeys(["steps", "lora_rank", "temperature", "kl_weight"], (1,)), [0, 1], "may vary 3 settings"),
        ({"seed": [1, 2]}, [0], "seeds in their own list"),
        ({}, [0], "That is one run."),
        ({}, [], "at least one seed"),
        ({}, [1, "1"], "Seed 1 is there twice"),
        ({}, [0, -1], "“-1” is not a seed: Must be at least 0."),
    ],
)
def test_one_bad_variant_queues_nothing_and_is_named(axes, seeds, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        make_sweep(axes, seeds)
    assert not Run.objects.exists()
    assert not Sweep.objects.exists()


def test_a_reward_model_is_not_ranked_against_other_models():
    with pytest.raises(Refusal, match="only one trains a reward model"):
        make_sweep({"recipe": ["dpo", "reward-model"]}, dataset=records.make_dataset(ROWS))
    assert make_sweep({"recipe": ["dpo", "sft"]}, dataset=records.make_dataset(ROWS)).runs.count() == 4


def test_a_failure_part_way_through_queueing_leaves_nothing(monkeypatch):
    def launch_only_two(*arguments, launch=sweeps.launch_run, **options):
        if Run.objects.count() == 2:
            raise Refusal("The judge has just been removed.")
        return launch(*arguments, **options)

    monkeypatch.setattr(sweeps, "launch_run", launch_only_two)
    with pytest.raises(Refusal, match="just been removed"):
        make_sweep({}, [0, 1, 2])
    assert (Run.objects.count(), Sweep.objects.count()) == (0, 0)


def test_the_launch_form_leads_to_a_sweep_whose_size_is_shown_first(researcher):
    records.make_dataset(), records.make_reward()
    launch = form_values(researcher.get("/runs/new/")) | {"model": "some/model", "lora_rank": "4", "sweep": ""}
    typed = form_values(researcher.post("/runs/new/", launch)) | {"setting_2": "steps", "values_2": "10, 25"}
    assert "6 runs, 105 steps in all" in researcher.post("/runs/sweeps/new/preview/", typed).text
    assert not Run.objects.exists()

    assert researcher.post("/runs/sweeps/new/", typed).url == Sweep.objects.get().get_absolute_url()
    assert [(run.spec.lora_rank, run.created_by.username) for run in Run.objects.all()] == [(4, "researcher")] * 6


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"setting_1": "model", "values_1": "a/b, /srv/elsewhere"}, "Model folders must be under"),
        ({"values_1": "1, 2"}, "Choose the setting that these values are for"),
        ({"setting_1": "steps", "values_1": "1", "setting_2": "steps", "values_2": "2"}, "steps is chosen twice"),
        ({"setting_1": "steps", "values_1": "5, <b>"}, "With steps = &lt;b&gt;: steps: Must be a whole number."),
    ],
)
def test_a_refused_form_names_the_cause_and_keeps_what_was_typed(researcher, typed, cause):
    shown = form_values(researcher.get("/runs/sweeps/new/", {"run": records.make_run().pk}))
    assert cause in researcher.post("/runs/sweeps/new/preview/", shown | typed).text
    page = researcher.post("/runs/sweeps/new/", shown | typed)
    assert cause in page.text
    assert form_values(page)["values_1"] == [typed["values_1"]]
    assert not Sweep.objects.exists()


def test_a_form_that_has_lost_its_start_says_so(researcher):
    assert "Begin again." in researcher.post("/runs/sweeps/new/", {"start": "{}", "seeds": "0, 1"}, follow=True).text
    assert not Sweep.objects.exists()


def test_stopping_resuming_and_archiving_reach_all_its_runs_and_no_others(researcher):
    other, sweep = records.make_run(), make_sweep({}, [0, 1, 2])
    done, failed, _ = sweep.runs.order_by("pk")
    play(done, [1.0] * 4)
    play(failed, outcome=Outcome.FAILED)

    def press(action, **data):
        page = researcher.post(f"/runs/sweeps/{sweep.pk}/{action}/", data, follow=True).text
        return page, list(sweep.runs.order_by("pk").values_list("state", flat=True))

    assert "Stop the sweep before archiving it." in press("archive")[0]
    assert press("stop")[1] == ["succeeded", "failed", "stopped"]
    press("archive")
    assert list(researcher.get("/runs/").context["page"]) == [other]
    assert "No sweeps yet" in researcher.get("/runs/sweeps/").text
    assert "1 failed" in researcher.get("/runs/sweeps/?archived").text
    assert press("resume")[1] == ["succeeded", "queued", "queued"]
    assert len(researcher.get("/runs/").context["page"]) == 4
    assert list(researcher.get("/runs/sweeps/").context["page"]) == [sweep]
    assert "nothing to resume" in press("resume")[0]
    assert Run.objects.get(pk=other.pk).state == "queued"
