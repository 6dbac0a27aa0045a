import json

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from scipy import stats

from tests.support import records
from tests.support.objectives import ROWS
from tests.support.steering import supervised
from tests.support.sweeps import make_sweep, play
from webapp.models import Outcome, Run
from webapp.queries.sweep_page import sweep_page
from webapp.queries.sweeps import combinations
from webapp.statistics.seeds import are_told_apart, spread_of

pytestmark = pytest.mark.django_db


def runs_at(sweep, temperature):
    return list(sweep.runs.filter(definition__temperature=temperature).order_by("pk"))


def sweep_scoring(*scores):
    """A combination for each list of final held-out scores."""
    sweep = make_sweep({"temperature": [0.5, 1.5]}, range(len(scores[0])))
    for temperature, finals in zip([0.5, 1.5], scores, strict=True):
        for run, final in zip(runs_at(sweep, temperature), finals, strict=True):
            play(run, [0.0] * 4, {0: 0.0, 4: final})
    return sweep


def test_figures_are_over_finished_seeds_and_the_others_are_counted(researcher):
    sweep = make_sweep({"temperature": [0.5, 1.5]}, range(7))
    *finished, unscored, failed, running, _ = runs_at(sweep, 0.5)
    for run, start, end, reward in zip(finished, (0.1, 0.2, 0.0), (0.5, 0.9, 0.4), (0.2, 0.4, 0.9), strict=True):
        play(run, [0.1, 0.1, 0.1, reward], {0: start, 2: 0.3, 4: end})
    play(unscored, [0.1, 0.1, 0.1, None], {0: 0.1, 4: None})
    play(failed, [0.7], {0: 0.1}, Outcome.FAILED)
    play(running, [0.1, 0.6], {0: 0.1, 2: 0.7}, None)

    played, waiting = combinations(sweep)
    for measure, values in {"held_out": [0.5, 0.9, 0.4], "gain": [0.4, 0.7, 0.4], "reward": [0.2, 0.4, 0.9]}.items():
        expected = (np.mean(values), np.std(values, ddof=1), min(values), max(values), 3)
        assert tuple(vars(played.finals[measure]).values()) == pytest.approx(expected)
    assert (played.left_out, waiting.left_out) == ("1 failed, 2 unfinished", "7 unfinished")
    assert not any(waiting.finals.values())

    page = researcher.get(sweep.get_absolute_url())
    assert "<strong>0.60</strong> ± 0.26" in page.text
    assert "0.40 to 0.90 · n = 3" in page.text
    assert "It ran out of memory." in page.text
    assert "19 of 56 steps" in page.text
    held_out, reward = (chart["lines"][0]["points"] for chart in json.loads(page.context["curves"]))
    assert np.allclose(held_out, [[0, 0.1, 0.0, 0.2, 6], [2, 0.4, 0.3, 0.7, 4], [4, 0.6, 0.4, 0.9, 3]])
    assert np.allclose(reward[:2], [[1, 0.2, 0.1, 0.7, 6], [2, 0.2, 0.1, 0.6, 5]])


def test_a_run_whose_reward_was_switched_is_left_out():
    sweep = sweep_scoring([0.2, 0.9], [0.5, 0.5])
    runs_at(sweep, 0.5)[1].switches.create(reward_version=records.make_reward(name="Other"), from_step=3)
    mixed, _ = combinations(sweep)
    assert (mixed.finals["held_out"].mean, mixed.left_out) == (0.2, "1 with a switched reward")


@pytest.mark.parametrize(
    ("scores", "tone", "words"),
    [
        (([0.2, 0.22, 0.21], [0.8, 0.82, 0.78]), "good", "held-out score is 0.80, with temperature = 1.5."),
        (([0.3, 0.9, 0.6], [0.4, 0.5, 0.6]), "warning", "hides any difference from temperature = 1.5."),
        (([0.1], [0.9]), "warning", "One finished seed cannot show"),
        (([0.5, 0.5], [0.5, 0.5]), "neutral", "No combination leads"),
    ],
)
def test_the_verdict_is_cautious_where_the_spread_hides_the_difference(scores, tone, words):
    verdict = sweep_page(sweep_scoring(*scores))["verdict"]
    assert verdict.tone == tone
    assert words in verdict.sentence


def test_combinations_are_told_apart_as_by_welchs_test():
    random = np.random.default_rng(0)
    pairs = [(random.normal(0, 1, 3).tolist(), random.normal(2, 0.5, 4).tolist()) for _ in range(30)]
    expected = [stats.ttest_ind(*pair, equal_var=False).pvalue < 0.05 for pair in pairs]
    assert [are_told_apart(*map(spread_of, pair)) for pair in pairs] == expected
    assert set(expected) == {True, False}


def test_without_a_reward_the_lowest_held_out_loss_leads():
    dataset = records.make_dataset([{"prompt": f"Say {number}", "completion": str(number)} for number in range(10)])
    sweep = make_sweep({"lora_rank": [2, 4]}, [0], dataset=dataset, recipe="sft", steps=1)
    sweep.runs.update(reward_version=None)
    for run, loss in zip(sweep.runs.order_by("pk"), (2.5, 1.25), strict=True):
        play(run, [None])
        run.metrics.update(values={"loss": 1.0, "held_out_loss": loss})
    assert "held-out loss is 1.25, with lora_rank = 4." in sweep_page(sweep)["verdict"].sentence


def test_losses_on_different_scales_are_not_ranked():
    sweep = make_sweep({"objective.beta": [0.1, 0.5]}, [0], dataset=records.make_dataset(ROWS), recipe="dpo", steps=1)
    sweep.runs.update(reward_version=None)
    for run, loss in zip(sweep.runs.order_by("pk"), (0.6, 0.3), strict=True):
        play(run, [None])
        run.metrics.update(values={"loss": loss, "held_out_loss": loss})
    assert sweep_page(sweep)["verdict"] is None


def test_the_page_does_not_grow_with_steps_and_draws_the_leading_combinations(researcher):
    def load(sweep):
        with CaptureQueriesContext(connection) as queries:
            page = researcher.get(sweep.get_absolute_url())
        return len(queries), json.loads(page.context["curves"])

    few, _ = load(sweep_scoring([0.1], [0.2]))
    sweep = make_sweep({"lora_rank": range(1, 9)}, [0], steps=205)
    for run in sweep.runs.all():
        play(run, [0.5] * 205, {0: 0.0, 205: run.spec.lora_rank / 10})
    many, (held_out, reward) = load(sweep)
    assert many == few
    assert [line["label"] for line in held_out["lines"]] == list("345678")
    steps = [point[0] for point in reward["lines"][0]["points"]]
    assert (steps[0], steps[-1]) == (1, 205)
    assert len(steps) <= 90


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_two_by_two_sweep_trains_for_real(tiny_model):
    sweep = make_sweep({"learning_rate": [1e-4, 0.1]}, [0, 1], model=str(tiny_model), steps=2)
    for run in sweep.runs.all():
        supervised(run)
    assert list(sweep.runs.values_list("state", flat=True)) == ["succeeded"] * 4

    for rate, found in zip([1e-4, 0.1], combinations(sweep), strict=True):
        runs = [run for run in Run.objects.all() if run.metrics.first().values["learning_rate"] == pytest.approx(rate)]
        rewards = [run.metrics.get(step=2).values["reward"] for run in runs]
        gains = [run.held_out_scores.get(step=2).reward - run.held_out_scores.get(step=0).reward for run in runs]
        assert (found.finals["reward"].count, found.left_out) == (2, "")
        assert found.finals["reward"].mean == pytest.approx(np.mean(rewards))
        assert found.finals["reward"].deviation == pytest.approx(np.std(rewards, ddof=1))
        assert found.finals["gain"].mean == pytest.approx(np.mean(gains))
        assert len({tuple(run.groups.filter(split="train").values_list("rollouts__text")) for run in runs}) == 2
