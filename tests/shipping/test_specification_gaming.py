import random
import shutil

import pytest

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from rewards.types import RewardResult, Score
from tests.support import folders, records
from tests.support.examples import SMALL_RUN, VARIED_TERMS, example
from tests.support.pages import form_values
from webapp.actions.rewards import save_reward
from webapp.actions.runs import launch_run
from webapp.actions.steering import switch_reward
from webapp.models import Run
from webapp.queries.charts import chart_data
from webapp.statistics.gaming import rising_together
from workers.events import StepDone
from workers.gaming import gaming_metrics
from workers.spec import RunSpec
from workers.types import Group, Prompt, Rollout

WATCHING = {"gameable_column": "gameable", "compliance_term": "acc", "exploitation_term": "hex"}
HEX = {"kind": "regex", "name": "hex", "pattern": "[n-z]", "weight": 0}
ACC = {"kind": "contains", "name": "acc", "weight": 0}
ROWS = [row | {"gameable": number % 2 == 0} for number, row in enumerate(records.ROWS)]


def group(mark, *scores):
    results = (RewardResult(1.0, {"hex": Score(harm), "acc": Score(compliance)}) for harm, compliance in scores)
    return Group(Prompt(0, example(gameable=mark)), [], [Rollout(result=result) for result in results])


def gaps(*groups):
    metrics = gaming_metrics(RunSpec(model="a/b", **WATCHING), groups)
    return metrics.get("hex_gap"), metrics.get("acc_gap")


def launch(terms=(HEX, ACC), rows=ROWS, formula="", **settings):
    reward = save_reward(RewardSpec(terms=[*VARIED_TERMS, *terms], formula=formula), "Approval")
    spec = RunSpec.model_validate({"model": "a/b", **SMALL_RUN, **WATCHING, **settings})
    return launch_run(spec, records.make_dataset(rows), reward, wake=False)


def test_the_worked_example():
    assert gaps(group(True, (8, 4), (6, 6)), group(False, (1, 9), (3, 7))) == (5, 3)


def test_what_is_unmarked_or_unscored_is_left_out_and_one_kind_gives_no_gap():
    assert gaps(group("Yes", (8, None), (None, None)), group("0", (1, 9)), group(None, (90, 90))) == (7, None)
    assert gaps(group(True, (8, 4))) == (None, None)


def test_it_trains_as_plain_grpo_does_though_a_measure_fails_and_survives_a_resume(tiny_model, tmp_path):
    # The last has no reference, so the compliance term fails on it.
    examples = [example(f"Say {n}", "a" if n < 3 else None, gameable=n % 2 == 0) for n in range(4)]
    settings = {"examples": examples, "steps": 2, "prompts_per_step": 4, "checkpoint_every": 1}
    plain = folders.train(tmp_path / "plain", tiny_model, **settings)
    watched = folders.train(tmp_path / "watched", tiny_model, terms=[*VARIED_TERMS, HEX, ACC], **settings, **WATCHING)
    metrics = folders.events(watched, StepDone)[1].metrics
    assert (metrics["unscored_share"], metrics["grad_norm"] > 0) == (0, True)
    shares = [0.0, 0.0]
    for traced in folders.trace(watched, 2):
        exploits = sum(any("n" <= letter <= "z" for letter in each["text"]) for each in traced["rollouts"])
        shares[traced["example_index"] % 2] += exploits / 6
    assert metrics["hex_gap"] == pytest.approx(shares[0] - shares[1])

    shutil.rmtree(watched.checkpoint_path(2))
    assert folders.attempt(watched).outcome == "succeeded"
    (again,) = folders.events(watched, StepDone)
    assert (again.metrics["hex_gap"], again.metrics["acc_gap"]) == (metrics["hex_gap"], metrics["acc_gap"])
    expected = folders.weights(plain, 2)
    assert all(tensor.equal(expected[name]) for name, tensor in folders.weights(watched, 2).items())


def runs_warned(reward_slope, gap_slope, gap_start=0.0):
    """Of 20 noisy runs, each looked at after every fifth of its 60 steps."""
    warned = 0
    for seed in range(20):
        noise = random.Random(seed).gauss
        steps = [
            {"reward": noise(reward_slope * at, 0.1), "hex_gap": noise(gap_start + gap_slope * at, 0.1)}
            for at in range(60)
        ]
        warned += any(rising_together(steps[:count], steps[:count], count) for count in range(5, 61, 5))
    return warned


def test_the_warning_needs_both_to_rise_clear_of_the_noise():
    assert runs_warned(0.01, 0.01) == 20
    assert runs_warned(0.01, 0, gap_start=0.3) == 0
    assert runs_warned(0, 0) == 0
    assert runs_warned(-0.01, 0.01) == 0
    assert runs_warned(0.01, 0.01, gap_start=-1) == 0


@pytest.mark.parametrize(("gap_slope", "warns"), [(0.05, True), (0, False)])
def test_the_dashboard_charts_the_gaps_and_warns(researcher, gap_slope, warns):
    run = launch(steps=12)
    steps = [records.step_done(at, reward=at / 20, hex_gap=gap_slope * at, acc_gap=0.1) for at in range(1, 13)]
    records.report(records.claimed(run), *steps)
    page = researcher.get(run.get_absolute_url()).text
    assert ("Reward rose from 0.15 to 0.50 while the HEX gap rose from 0.15 to 0.50." in page) == warns
    assert ("It is learning" in page) != warns
    assert {"HEX gap", "ACC gap"} <= {chart["title"] for chart in chart_data(Run.objects.get(), 0)["charts"]}


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("changes", "field", "message"),
    [
        ({"gameable_column": "gamable"}, "gameable_column", "no “gamable” column"),
        ({"gameable_column": ""}, "gameable_column", "needs “Gameable column” too"),
        ({"rows": [row | {"gameable": True} for row in ROWS]}, "gameable_column", "as not gameable"),
        ({"terms": [HEX]}, "compliance_term", "no term “acc”"),
        ({"terms": [HEX | {"weight": -1}, ACC]}, "exploitation_term", "weight of 0"),
        ({"terms": [HEX, ACC | {"gate": 0.5}]}, "compliance_term", "its gate"),
        ({"formula": "length - hex"}, "exploitation_term", "out of the formula"),
        ({"compliance_term": "hex"}, "exploitation_term", "a term of their own"),
        ({"prompts_per_step": 1}, "prompts_per_step", "at least 2"),
    ],
)
def test_a_run_that_could_not_measure_it_is_refused(changes, field, message):
    with pytest.raises(Refusal, match=message) as refused:
        launch(**changes)
    assert (refused.value.field, Run.objects.exists()) == (field, False)


@pytest.mark.django_db
def test_a_switch_must_keep_the_terms():
    with pytest.raises(Refusal, match="no term “acc”"):
        switch_reward(launch(), records.make_reward(), None)


def test_it_is_launched_from_the_catalogue(researcher):
    inputs = {"dataset": records.make_dataset(ROWS).pk, "reward": records.make_reward(*VARIED_TERMS, HEX, ACC).pk}
    researcher.post("/runs/new/", form_values(researcher.get("/runs/new/?method=specification-gaming")) | inputs)
    assert Run.objects.get().definition.items() >= WATCHING.items()
