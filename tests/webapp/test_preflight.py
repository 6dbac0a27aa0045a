import re

import pytest

from rewards.judges.spec import Judge
from tests.support import records
from tests.support.errands import run_errands
from tests.support.examples import SMALL_RUN
from tests.support.pages import form_values
from tests.support.tiny_judges import save_tiny_reward_model
from webapp.actions.judges import save_endpoint
from workers.inference.memory import Shape, estimate_bytes, memory_finding
from workers.inference.requests import Hardware
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db(transaction=True)

GB = 2**30
SEVEN_BILLION = Shape(
    7 * 10**9, 2_500_000, layers=32, hidden=4096, feed_forward=11008, cache_width=8192, vocabulary=32000
)


def preflight(client, terms=(), rows=records.ROWS, **settings):
    records.make_dataset(rows, held_out_percent=0)
    records.make_reward(*terms)
    data = form_values(client.get("/runs/new/")) | {"model": "tiny", **SMALL_RUN, **settings}
    started = client.post("/runs/new/preflight/", data)
    if (poll := re.search(r'hx-get="([^"]+)"', started.text)) is None:
        return started
    run_errands()
    return client.get(poll[1])


def findings(response):
    found = (one if isinstance(one, dict) else vars(one) for one in response.context["findings"])
    return {one["subject"]: (one["level"], one["text"]) for one in found}


def test_a_field_that_no_row_has_is_named(researcher, tiny_model):
    grader = {"kind": "string_check", "input": "{{item.gold_label}}", "reference": "{{sample.output_text}}"}
    assert "Reward: The term “string_check” needs a “gold_label” column" in preflight(researcher, [grader]).text


def test_a_field_that_some_rows_lack_is_a_warning(researcher, tiny_model):
    found = findings(preflight(researcher, [{"kind": "exact_match"}], [*records.ROWS, {"prompt": "No answer?"}]))
    assert found["Columns"][0] == "warning"
    assert "1 of the 11" in found["Columns"][1]


def test_a_prompt_that_does_not_fit_is_found(researcher, tiny_model):
    # The tiny model has a token for each byte, 18 more for its template, and a context of 256.
    level, text = findings(preflight(researcher, rows=[*records.ROWS, {"prompt": "x" * 234}]))["Prompt length"]
    assert level == "error"
    assert "training example 11, has 252. Set max new tokens to 4" in text


def test_real_groups_show_ties_and_cut_off_answers(researcher, tiny_model):
    response = preflight(researcher, [{"kind": "exact_match"}], max_new_tokens=1, sample="")
    found = findings(response)
    rollouts = [rollout for group in response.context["groups"] for rollout in group.rollouts]
    assert found["Ties"][0] == "warning"
    assert found["Ties"][1].startswith("4 of 4 groups tied.")
    assert found["Cut off"][1].startswith(f"{sum(rollout.truncated for rollout in rollouts)} of 12 rollouts")
    assert (found["Prompt length"][0], found["Memory"][0], found["Unscored"][0]) == ("good",) * 3


def test_a_judges_missing_key_is_found_before_any_call(researcher, tiny_model):
    save_endpoint(Judge(name="house", url="http://127.0.0.1:1/v1", model="m", api_key_env="UNSET_JUDGE_KEY"))
    term = {"kind": "rubric", "criteria": [{"text": "Is kind"}], "judge": {"name": "house", "model": "m"}}
    level, text = findings(preflight(researcher, [term], sample=""))["Reward"]
    assert (level, "UNSET_JUDGE_KEY" in text) == ("error", True)


def test_full_fine_tuning_takes_sixteen_bytes_a_parameter():
    spec, gpu = RunSpec.model_validate({"model": "m", "tuning": "full"}), Hardware(is_gpu=True, memory_bytes=80 * GB)
    assert estimate_bytes(spec, SEVEN_BILLION, 500, gpu)["weights and optimiser"] == 112 * 10**9
    assert "Choose LoRA" in memory_finding(spec, SEVEN_BILLION, 500, gpu).text
    assert memory_finding(spec.model_copy(update={"tuning": "lora"}), SEVEN_BILLION, 500, gpu).level == "good"


def test_terms_for_rows_that_are_not_there_are_noticed(researcher, tiny_model):
    rows = [row | {"task": "maths"} for row in records.ROWS]
    misspelt = {"kind": "exact_match", "only_column": "task", "only_values": ["mahts"]}
    assert "No term applies to 10 of the 10" in preflight(researcher, [misspelt], rows).text
    assert "applies to none" in findings(preflight(researcher, [misspelt, {"kind": "length"}], rows))["Columns"][1]


def test_stored_replies_are_counted_and_measured_with_their_prompts(researcher, tiny_model):
    rows = [*records.ROWS, {"prompt": "No reply?"}, {"prompt": "Go on.", "answer": "word " * 3000}]
    found = findings(preflight(researcher, rows=rows, recipe="sft", reward="", max_new_tokens=100_000))
    assert found["Examples"][0] == "warning"
    assert "from 11 of the 12" in found["Examples"][1]
    assert found["Length"][0] == "error"
    assert "training example 12," in found["Length"][1]
    assert found["Steps"][1] == "4 steps of 2 will see 8 of the 12 training examples."
    assert found["Held out"][0] == "warning"


def test_a_reward_model_can_start_from_an_encoder(researcher, tiny_model):
    encoder = save_tiny_reward_model(tiny_model.parent / "encoder-to-check")
    rows = [row | {"chosen": "Yes", "rejected": "No"} for row in records.ROWS]
    found = findings(preflight(researcher, rows=rows, recipe="reward-model", model=str(encoder)))
    assert {subject: level for subject, (level, _) in found.items()} == dict.fromkeys(
        ["Columns", "Steps", "Held out", "Examples", "Length", "Memory"], "good"
    )
