"""The `layers` setting, settings that conflict, and the pages that tell of layers and QLoRA."""

import pytest
from django.urls import reverse
from lxml import html
from pydantic import ValidationError

from tests.support import records
from tests.support.objectives import finished_run
from tests.support.sweeps import make_sweep, play
from webapp.evidence.documents import model_card
from webapp.forms.sweeps import SweepForm
from webapp.sweeping.plans import Start
from workers.failure import RunFailure
from workers.layers import chosen_layers, contribution
from workers.spec import RunSpec


def spec(**settings):
    return RunSpec.model_validate({"model": "some/model", **settings})


def faults(**settings):
    with pytest.raises(ValidationError) as raised:
        spec(**settings)
    return {error["loc"]: error["msg"].removeprefix("Value error, ") for error in raised.value.errors()}


def test_the_worked_example():
    base, full, single = 40, 50, 52
    assert contribution(single - base, full - base) == pytest.approx(1.2)


@pytest.mark.parametrize("full_gain", [0, -3, 0.1 + 0.2 - 0.3])
def test_a_contribution_is_undefined_where_the_full_run_does_not_improve(full_gain):
    assert contribution(2, full_gain) is None


@pytest.mark.parametrize(
    ("typed", "stored", "count", "layers"),
    [
        (" All ", "", 3, [0, 1, 2]),
        ("Middle", "middle", 28, [14]),
        ("middle 1", "middle", 5, [2]),
        ("middle  5", "middle 5", 28, [12, 13, 14, 15, 16]),
        ("middle 4", "middle 4", 4, [0, 1, 2, 3]),
        ("12 - 14,10, 13", "10, 12-14", 15, [10, 12, 13, 14]),
        ("3+7+4", "3-4, 7", 8, [3, 4, 7]),
        (0, "0", 1, [0]),
        ([7, 3], "3, 7", 8, [3, 7]),
    ],
)
def test_layers_are_read(typed, stored, count, layers):
    assert spec(layers=typed).layers == stored
    assert chosen_layers(stored, count) == layers


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("top", "“top” is not a layer"),
        ("-1", "“-1” is not a layer"),
        ("1 2", "“1 2” is not a layer"),
        ("middle, 3", "“middle” is not a layer"),
        ("1,,2", "A layer is missing"),
        ("9-3", "“9-3” runs backwards. Write “3-9”."),
        ("middle 0", "“middle 0” would train nothing."),
    ],
)
def test_bad_layers_are_refused(typed, message):
    assert faults(layers=typed)["layers",].startswith(message)


def test_more_middle_layers_than_the_model_has_are_refused():
    with pytest.raises(RunFailure, match="The model has 4 layers, so it has no middle 5"):
        chosen_layers("middle 5", 4)


@pytest.mark.parametrize(
    ("settings", "field", "message"),
    [
        ({"quantisation": "nf4", "tuning": "full"}, "quantisation", "Weights in four bits cannot be trained."),
        ({"quantisation": "nf4", "parallelism": "fsdp", "devices": 2}, "quantisation", "fsdp cannot divide"),
        ({"sampler_devices": 1, "sampler": "transformers"}, "sampler_devices", "The transformers sampler runs on"),
        ({"sampler_devices": 1, "vllm_sleep": True}, "vllm_sleep", "A vLLM server has devices of its own"),
    ],
)
def test_a_conflict_is_refused_at_its_field_unless_the_objective_ignores_it(settings, field, message):
    ((place, said),) = faults(**settings).items()
    assert place == (field,)
    assert said.startswith(message)
    assert getattr(spec(objective={"kind": "evaluate"}, **settings), field) == settings[field]


def cells(page, label):
    return [cell.text_content().strip() for cell in html.fromstring(page.content).xpath(f"//td[@data-label='{label}']")]


def test_a_sweep_sets_each_choice_of_layers_against_all_layers_at_the_same_settings(researcher):
    dataset = records.make_dataset()
    axes = {"learning_rate": [1e-4, 1e-3], "layers": ["all", "middle", "0+5"]}
    sweep = make_sweep(axes, seeds=[0], dataset=dataset)
    for run, score in zip(sweep.runs.order_by("pk"), [0.5, 0.52, None, 0.3, 0.6, 0.2], strict=True):
        if score is not None:
            play(run, [0] * 4, {0: 0.4, 4: score})
    page = researcher.get(sweep.get_absolute_url())
    assert cells(page, "Layer contribution") == ["1.00", "1.20", "–", *["undefined"] * 3]

    without_all = make_sweep({"layers": ["1", "2"]}, dataset=dataset)
    assert b"Layer contribution" not in researcher.get(without_all.get_absolute_url()).content


def test_the_sweep_form_parts_layers_by_commas_alone(db):
    start = Start(spec(), records.make_dataset(), records.make_reward())
    form = SweepForm(start, {"setting_1": "layers", "values_1": "all, middle 5, 3+7", "seeds": "0"})
    assert form.is_valid(), form.errors
    assert [variant.start.spec.layers for variant in form.plan.variants] == ["", "middle 5", "3, 7"]


def test_the_methods_page_leads_to_a_launch_form_with_the_middle_layer(researcher):
    records.make_dataset(), records.make_reward()
    (link,) = html.fromstring(researcher.get(reverse("methods")).content).xpath("//*[@id='single-layer']//a/@href")
    form = html.fromstring(researcher.get(link).content)
    assert form.xpath("//input[@name='layers']/@value") == ["middle"]


def test_the_model_card_tells_of_qlora_and_the_layers(db):
    card = model_card(finished_run("sft", quantisation="nf4", layers="3, 5"), 2, merged=False, name="")
    assert "- qlora" in card
    assert "QLoRA of rank 16 (nf4) in the layers 3, 5" in card.replace("\\", "")
    assert "Evaluations and exports use the unquantised base" in card
