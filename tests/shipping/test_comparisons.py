import numpy as np
import pytest
from scipy import stats

from tests.support import objectives, records
from tests.support.compared import evaluated_run, held_out_questions
from tests.support.evaluations import finished_evaluation, questions
from webapp.candidates import candidate_at, candidate_of
from webapp.models import Evaluation, Run
from webapp.queries.comparisons import against_base, compare_evaluations

pytestmark = pytest.mark.django_db

OTHER_TERM = {"kind": "regex", "pattern": "x"}


def compared(first, second, **settings):
    dataset, reward = questions(len(first)), records.make_reward()
    return compare_evaluations(
        finished_evaluation([[each] for each in first], dataset=dataset, reward=reward),
        finished_evaluation([[each] for each in second], dataset=dataset, reward=reward, **settings),
    )


def test_the_interval_is_that_of_scipys_paired_bootstrap():
    random = np.random.default_rng(1)
    before = random.uniform(size=150)
    after = before + random.normal(0.03, 0.1, 150)
    found = against_base(evaluated_run({0: before.tolist(), 1: after.tolist()}))
    expected = stats.bootstrap(
        (before, after), lambda a, b, axis: (b - a).mean(axis), paired=True, method="percentile", rng=0
    )
    assert (found.first_mean, found.second_mean) == pytest.approx((before.mean(), after.mean()))
    assert found.difference.value == pytest.approx((after - before).mean())
    # An unpaired interval would be four times as wide.
    ends = (found.difference.low, found.difference.high)
    assert ends == pytest.approx(expected.confidence_interval, abs=expected.standard_error / 4)
    assert (found.verdict, found.warnings) == ("better", ())


@pytest.mark.parametrize(
    ("before", "after", "verdict", "said"),
    [
        ([0] * 8 + [1] * 2, [1] * 10, "better", "clear of zero"),
        ([1] * 10, [0] * 8 + [1] * 2, "worse", "clear of zero"),
        ([0, 1] * 5, [1, 0] * 5, "no difference shown", "includes zero"),
        ([0, 1] * 5, [0, 1] * 5, "no difference shown", "the same on all 10"),
        ([0.1, 0.2, 0.7] * 2, [0.2, 0.3, 0.8] * 2, "better", "rose by the same amount on all 6"),
        ([1] * 6, [0] * 6, "worse", "fell by the same amount on all 6"),
        ([0] * 2, [1] * 2, "no difference shown", "only 2 of 2 examples"),
        ([0.1 + 0.2] * 8, [0.3] * 8, "no difference shown", "the same on all 8"),
    ],
)
def test_the_verdict_says_no_more_than_the_examples_show(before, after, verdict, said):
    found = against_base(evaluated_run({0: before, 1: after}))
    assert found.verdict == verdict
    assert said in found.explanation


@pytest.mark.parametrize("fixed", [5, 6])
def test_a_few_changes_show_a_difference_only_where_a_sign_test_would(fixed):
    found = against_base(evaluated_run({0: [0] * 20, 1: [1] * fixed + [0] * (20 - fixed)}))
    assert found.difference.low > 0
    assert (found.verdict == "better") == (stats.binomtest(fixed, fixed).pvalue < 0.05)


def test_every_example_is_counted_once_and_an_unscored_one_is_not_a_zero():
    found = compared([0, 0.4, 1, 0.1, 0.9, 1, None, 1], [1, 0.5, 0, 0.2, 0.8, 1, 1, None])
    counts = (found.fixed, found.broken, found.higher, found.lower, found.unchanged, found.unscored, found.unpaired)
    assert counts == (2, 1, 1, 1, 1, 2, 0)
    assert (found.first_mean, found.second_mean, found.difference.n) == pytest.approx((3.4 / 6, 3.5 / 6, 6))
    assert found.warnings == ("Left out: 2 examples that the reward could not score for one model or both.",)


def test_examples_of_different_datasets_are_paired_by_their_content():
    def evaluation(name, rows):
        examples = [{"prompt": prompt, "answer": answer, "batch": name} for prompt, answer, _ in rows]
        dataset = records.make_dataset(examples, name, held_out_percent=0)
        return finished_evaluation([[reward] for *_, reward in rows], dataset=dataset)

    old = evaluation("Old", [("a", "1", 0), ("b", "2", 1), ("c", "3", 0), ("d", "4", 0), ("b", "2", 1)])
    new = evaluation("New", [("e", "5", 1), ("b", "2", 1), ("c", "corrected", 1), ("a", "1", 1)])
    found = compare_evaluations(old, new)
    assert (found.fixed, found.unchanged, found.broken, found.unpaired) == (1, 1, 0, 5)
    assert found.warnings[0].startswith("The datasets differ: Old v1 (training) and New v1 (training).")


def test_two_splits_of_one_dataset_are_not_paired_by_position():
    dataset = held_out_questions(3)
    first, second = (finished_evaluation([[1]] * 3, dataset=dataset, split=split) for split in ("train", "held_out"))
    assert compare_evaluations(first, second) is None


def test_unlike_sampling_is_named():
    found = compared([0], [1], max_new_tokens=9, temperature=0.7)
    assert found.warnings == ("The sampling settings differ: temperature 0 and 0.7; max new tokens 256 and 9.",)


def test_a_switch_of_reward_withholds_the_verdict_until_both_are_evaluated_alike():
    run, stricter = evaluated_run({0: [0] * 8, 2: [1] * 8}), records.make_reward(OTHER_TERM, name="Stricter")
    run.held_out_scores.filter(step=2).update(reward_version=stricter)
    found = against_base(run)
    assert found.verdict == "not comparable"
    assert "Varied v1 and Stricter v1" in found.warnings[0]

    alike = {"dataset": run.dataset_version, "reward": stricter, "split": "held_out"}
    finished_evaluation([[1]] * 8, candidate_at("some/model"), **alike)
    trained = finished_evaluation([[0]] * 8, candidate_at("the/checkpoint"), **alike)
    Evaluation.objects.filter(pk=trained.pk).update(source=run, source_step=2)
    assert against_base(run).verdict == "worse"


def test_a_model_that_was_trained_on_the_examples_is_warned_of():
    run = records.make_run()
    first, second = (finished_evaluation([[1]], dataset=run.dataset_version) for _ in range(2))
    second.source, second.candidate = run, "Tuned"
    assert compare_evaluations(first, second).warnings[0].startswith("Tuned was trained on 8 of the prompts")


def test_prompts_from_an_earlier_runs_training_are_warned_of_too():
    earlier = objectives.finished_run("sft", dataset=records.make_dataset(objectives.ROWS[:2], "Leaky", 0))
    later = records.make_dataset([{"prompt": "Say hello", "completion": "Hello"}], "Other", 0)
    run, dataset = objectives.finished_run("sft", dataset=later, model=earlier.output_path), questions(5)
    first, second = (finished_evaluation([[1]] * 5, each, dataset) for each in (None, candidate_of(run)))
    assert "was trained on 2 of the prompts" in compare_evaluations(first, second).warnings[0]


def test_the_base_is_the_largest_evaluation_of_the_revision_that_the_run_began_from():
    run = objectives.finished_run("sft", dataset=records.make_dataset(objectives.ROWS, "Half", 50))
    alike = {"dataset": run.dataset_version, "reward": records.make_reward(), "split": "held_out"}
    finished_evaluation([[1]] * 5, candidate_of(run), **alike)
    finished_evaluation([[0.25]] * 5, **alike)
    finished_evaluation([[0.5]], limit=1, **alike)
    later = finished_evaluation([[0.75]] * 5, **alike)
    run.attempts.update(setup=[["Model revision", "old"]])
    later.run.attempts.update(setup=[["Model revision", "new"]])
    assert against_base(run).first_mean == 0.25


def test_any_evaluated_step_is_set_against_the_base_model():
    run = evaluated_run({0: [0, 0], 1: [0, 1], 3: [1, 1]})
    latest = against_base(run)
    assert (latest.first_label, latest.second_label) == ("some/model, before training", "Tuned at step 3")
    assert (latest.fixed, against_base(run, 1).fixed) == (2, 1)
    assert (against_base(run, 0), against_base(run, 2), against_base(records.make_run())) == (None, None, None)


def test_a_fork_finds_the_base_models_answers_with_its_parent():
    parent, fork = evaluated_run({0: [0, 1], 1: [0, 0]}), evaluated_run({0: [0, 0], 2: [1, 1]})
    fork.folder.trace_path(0, held_out=True).unlink()
    assert against_base(fork) is None
    Run.objects.filter(pk=fork.pk).update(parent=parent, forked_at_step=1)
    assert against_base(Run.objects.get(pk=fork.pk)).first_mean == 0.5
