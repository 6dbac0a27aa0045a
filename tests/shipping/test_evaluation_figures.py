"""The figures of an evaluation, against values worked out by other means."""

from itertools import combinations, permutations
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from rewards.criteria import Criterion
from rewards.spec import RewardSpec
from rewards.types import Example, Message
from webapp.evaluating.answers import Answer, Answered
from webapp.evaluating.calibration import calibration_of
from webapp.evaluating.confidence import stated_confidence
from webapp.evaluating.copies import find_copies
from webapp.evaluating.pass_at_k import diagnose, pass_at_k
from webapp.evaluating.summarising import summarise


def asked(text="A question", reference=None, system=None, rubric=(), **fields):
    prompt = [Message(role=role, content=said) for role, said in (("system", system), ("user", text)) if said]
    return Example(prompt=prompt, reference=reference, rubric=rubric, fields=fields)


def summary(rows, examples=None, terms=({"kind": "exact_match"},), due=None, pass_mark=0.5):
    """A row holds an example's rewards or answers."""
    answered = [
        Answered(
            at, examples[at] if examples else asked(), [a if isinstance(a, Answer) else Answer("", a) for a in row]
        )
        for at, row in enumerate(rows)
    ]
    return summarise(answered, due or range(len(rows)), RewardSpec.model_validate({"terms": terms}), pass_mark)


def sliced(found):
    return {
        (slicing.by, slicing.name): {part.label: (part.mean.value, part.mean.n) for part in slicing.slices}
        for slicing in found.slicings
    }


def scipy_interval(values):
    found = bootstrap([values], np.mean, method="percentile", n_resamples=5000, rng=1).confidence_interval
    return pytest.approx((found.low, found.high), abs=0.08 * (found.high - found.low))


def test_the_catalogues_worked_example_of_pass_at_k():
    found = summary([[1, 1, 0, 0, 0, 0, 0, 0]])
    curve = {point.k: point.share.value for point in found.pass_at_k}
    assert list(curve) == [1, 2, 4, 8]
    assert (curve[1], round(curve[4], 4)) == (0.25, 0.7857)
    assert found.diagnosis.finding == "reachable"


def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_pass():
    for n in range(1, 9):
        for c in range(n + 1):
            for k in range(1, n + 1):
                draws = combinations([True] * c + [False] * (n - c), k)
                assert pass_at_k(n, c, k) == pytest.approx(fmean(map(any, draws)))
    assert pass_at_k(1024, 1, 512) == pytest.approx(0.5)


def test_intervals_resample_examples_and_agree_with_scipy():
    random = np.random.default_rng(5)
    rewards = (random.random((150, 6)) < random.beta(0.4, 0.8, (150, 1))).astype(float)
    found = summary(rewards.tolist())
    assert found.mean.value == pytest.approx(rewards.mean())
    assert (found.mean.low, found.mean.high) == scipy_interval(rewards.mean(axis=1))
    assert (found.mean.low, found.mean.high) != scipy_interval(rewards.ravel())
    assert [point.k for point in found.pass_at_k] == [1, 2, 4, 6]
    for point in found.pass_at_k:
        enumerated = [fmean(map(any, combinations(row, point.k))) for row in rewards]
        assert point.share.value == pytest.approx(fmean(enumerated))
        assert (point.share.low, point.share.high) == scipy_interval(enumerated)


def test_no_pass_at_all_still_has_an_interval():
    mean = summary([[0.0]] * 20).mean
    assert (mean.low, mean.high) == pytest.approx(tuple(binomtest(0, 20).proportion_ci()))


def test_unscored_answers_and_skipped_examples_are_counted_and_in_no_mean():
    down, slow = Answer("", None, error="It is down."), Answer("", None, error="It was slow.")
    found = summary([[1.0, down], [down, slow], [0.0, 0.5]], due=range(5))
    assert (found.mean.value, found.mean.n) == (0.625, 2)
    assert (found.answers, found.unscored, found.unscored_examples) == (6, 3, 1)
    assert [(cause.text, cause.answers) for cause in found.unscored_causes] == [("It is down.", 2), ("It was slow.", 1)]
    assert (found.skipped, found.skipped_examples) == (2, [3, 4])
    assert [(point.share.value, point.share.n) for point in found.pass_at_k] == [(0.75, 2), (1.0, 1)]


def test_with_nothing_scored_there_is_no_mean():
    for found in (summary([[None, None]]), summary([])):
        assert (found.mean.value, found.pass_at_k, found.vote, found.calibration) == (None, [], None, None)


@pytest.mark.parametrize(
    ("passes", "finding"),
    [([8, 8, 8, 7], "reliable"), ([0, 0, 0, 1], "out_of_reach"), ([1, 2, 0, 3], "reachable"), ([8, 8, 0, 0], "split")],
)
def test_the_diagnosis_tells_what_is_out_of_reach_from_what_is_unreliable(passes, finding):
    assert diagnose([(8, count) for count in passes]).finding == finding
    assert diagnose([(2, min(count, 2)) for count in passes]) is None


def test_the_vote_takes_the_commonest_answer_and_splits_a_tie():
    won = [Answer("The answer is 12", 1.0), Answer(r"So \boxed{12.0}", 1.0), Answer("13", 0.0), Answer("", 0.0)]
    lost = [Answer("7. Confidence: 90%", 0.0), Answer("7\nConfidence: 0.4", 0.0), Answer("8", 1.0), Answer("9", 0.0)]
    tied = [Answer("a", 1.0), Answer("A.", 1.0), Answer("b", 0.0), Answer("b", 0.0)]
    assert [summary([row]).vote.passed.value for row in (won, lost, tied)] == [1.0, 0.0, 0.5]
    assert summary([won, lost, tied]).vote.agreement == 0.5


def test_the_vote_uses_what_an_answer_term_extracted_and_nothing_that_others_did():
    def read(text, number, reward):
        terms = [{"name": "repetition", "value": 1, "extracted": "so so"}]
        return Answer(text, reward, [*terms, {"name": "numeric", "value": reward, "extracted": number}])

    row = [read("Four: 4", "4", 1.0), read("I make it 4", "4", 1.0), *[read("No idea", None, 0.0)] * 3]
    assert summary([row], terms=[{"kind": "repetition"}, {"kind": "numeric"}]).vote.passed.value == 1.0


def test_hidden_accuracy_is_told_apart_from_the_reward():
    found = summary([[Answer("", 1.0, hidden_score=score) for score in row] for row in ([1, 0], [0, 0], [None, None])])
    assert (found.mean.value, found.hidden_accuracy.value, found.hidden_accuracy.n) == (1, 0.25, 2)


def test_length_and_terms():
    def answer(tokens, style):
        terms = [{"name": "right", "value": 1.0}, {"name": "style", "value": style}]
        return Answer("", 1.0, terms, token_count=tokens, truncated=tokens == 16)

    found = summary([[answer(2, 0.2), answer(4, 0.4)], [answer(16, None), answer(6, None), None]])
    assert [(term.name, term.mean.n) for term in found.terms] == [("right", 2), ("style", 1)]
    assert found.terms[1].mean.value == pytest.approx(0.3)
    assert (found.length.mean.value, found.length.longest, found.length.cut_off_share) == (7, 16, 0.25)


def test_slices_by_tag_and_by_the_columns_that_group_examples():
    examples = [
        asked(
            tags=["even"] * (at % 2 == 0) + ["early"] * (at < 4),
            topic="sums" if at < 8 else None,
            metadata={"hard": at >= 12},
            words=at + 1,
            row_id=at,
            title=f"Title {at}",
            source="the same",
            essay="long " * 50 + str(at % 2),
        )
        for at in range(16)
    ]
    found = summary([[float(at < 6)] for at in range(16)], examples)
    assert sliced(found) == {
        ("tag", "tags"): {"early": (1, 4), "even": (3 / 8, 8), "(none)": (1 / 6, 6)},
        ("column", "topic"): {"sums": (0.75, 8), "(none)": (0, 8)},
        ("column", "metadata.hard"): {"false": (0.5, 12), "true": (0, 4)},
        ("column", "words"): {"1 to 4": (1, 4), "5 to 8": (0.5, 4), "9 to 12": (0, 4), "13 to 16": (0, 4)},
    }
    assert found.slicings[1].slices[0].lowest[:2] == [6, 7]


def test_slices_by_criterion_count_a_pitfall_as_passed_when_it_is_not_met():
    def judged(**probabilities):
        verdicts = [{"criterion": text, "probability": value} for text, value in probabilities.items()]
        return Answer("", 0.5, [{"name": "rubric", "value": 0.5, "verdicts": verdicts}])

    shared = {"kind": "rubric", "criteria": [{"text": "Rude", "points": -2, "tags": ["tone"]}]}
    examples = [asked(rubric=[Criterion(text="Kind", points=1, tags=["tone"])]), asked()]
    found = summary([[judged(Rude=0.1, Kind=0.2)], [judged(Rude=0.9)]], examples, [shared])
    assert sliced(found) == {
        ("criterion", "Criterion"): {"Avoids: Rude": (0.5, 2), "Kind": (0, 1)},
        ("criterion_tag", "Criterion tag"): {"tone": (0.25, 2)},
    }


@pytest.mark.parametrize(
    ("reply", "confidence"),
    [
        ("<answer>4</answer><confidence> 0.85 </confidence>", 0.85),
        ("Paris.\nConfidence: 80%", 0.8),
        ("**Confidence:** 8/10", 0.8),
        ("**Confidence level**: 4 out of 5", 0.8),
        ("Confidence (0-10): 7", 0.7),
        ('{"answer": "B", "confidence_score": 0.9}', 0.9),
        ("confidence = .5", 0.5),
        ("Confidence: 75.", 0.75),
        ("Confidence: 0,6", 0.6),
        ("Confidence: 0", 0.0),
        ("Confidence: 1%", 0.01),
        ("I am 90% sure that it is Oslo.", 0.9),
        ("It is 12, with a confidence of about 70 percent.", 0.7),
        ("Guess: Oslo\nProbability: 0.3", 0.3),
        ("Confidence: 20%. On reflection, confidence: 60%", 0.6),
        ("<think>Confidence: 10%</think>Oslo", None),
        ("Probability: 0.25", None),
        ("The 95% confidence interval is 2 to 4.", None),
        ("Confidence: 7", None),
        ("Confidence: 150%", None),
        ("Confidence: 2024", None),
        ("Confidence: -0.5", None),
        ("Confidence: 3/0", None),
        ("Confidence: high", None),
        ("Confidence: High (90%)", 0.9),
        ("Confidence - 85%", 0.85),
        ("Confidence：80％", 0.8),
        ("I'm not 100% sure, but it is Oslo.", None),
        ("I can't be 100% certain. I am 70% sure.", 0.7),
        ("Confidence: 60%. With a map I would be 100% sure.", 0.6),
        ("It is not Bergen. I am 90% sure.", 0.9),
        *((f"Confidence: {figure}", 0.001) for figure in ("1/1000", "1 in 1,000", "1e-3")),
        ("Confidence: 95 in 100", 0.95),
        ("Confidence: 0.9 in 3 cases", 0.9),
        ("We are 95% confident that the mean is in the confidence interval from 2 to 4.", None),
        ("Confidence level: 95%, so the margin of error is 3.", None),
        ("At a confidence level of 95% the margin of error is 3.\nConfidence: 70%", 0.7),
    ],
)
def test_reading_a_stated_confidence(reply, confidence):
    assert stated_confidence(reply) == confidence


def test_a_bare_one_is_certainty_only_among_fractions_and_a_number_that_was_cut_off_is_not_read():
    def read(*figures, cut_off=False):
        found = summary([[Answer(f"Confidence: {each}", 1.0, truncated=cut_off)] for each in figures]).calibration
        return found and (found.answers, found.confidence)

    assert read(1, 0.5) == (2, 0.75)
    assert read(1, 7, 9) is None
    assert read(1, 80, 90) == (2, pytest.approx(0.85))
    assert read("0.", "50%", cut_off=True) == (1, 0.5)


@pytest.mark.parametrize(
    "reply",
    [
        "I am {}% sure that it is {}.",
        '{{"confidence": {}, "city": "{}"}}',
        "Confidence: {}%. The answer is {}.",
        "{1}. Confidence: {0}% as I read it {0} times.",
        "{1} <confidence>{0}</confidence>",
    ],
)
def test_the_vote_is_on_the_answer_wherever_the_confidence_stands(reply):
    given = [(90, "Bergen", 0.0), (60, "Oslo", 1.0), (70, "Oslo", 1.0)]
    vote = summary([[Answer(reply.format(level, city), reward) for level, city, reward in given]]).vote
    assert (vote.passed.value, vote.agreement) == (1, pytest.approx(2 / 3))


def test_rounding_does_not_fail_an_answer_and_rewards_beyond_0_to_1_put_the_pass_mark_in_doubt():
    assert summary([[0.7 + 0.1]], pass_mark=0.8).pass_at_k[0].share.value == 1
    assert "rewards run from 1 to 5, so check that a pass mark of 0.5" in summary([[1, 2, 1, 5]]).diagnosis.sentence
    assert "pass mark" not in summary([[0, 1, 1, 0]]).diagnosis.sentence


def test_the_catalogues_worked_example_of_aurc():
    stated = [[Answer(f"Confidence: {level}", right)] for level, right in ((0.2, 0), (0.5, 1), (0.7, 0), (0.9, 1))]
    found = summary([*stated, [Answer("No figure.", 1.0)]]).calibration
    assert (found.answers, round(found.aurc.value, 6)) == (4, 0.333333)
    assert [point.risk for point in found.curve] == pytest.approx([0, 1 / 2, 1 / 3, 2 / 4])
    assert found.best_aurc == pytest.approx((1 / 3 + 2 / 4) / 4)


def test_tied_confidences_give_the_mean_over_every_order_that_they_could_take():
    statements = [(0.9, True), (0.9, False), (0.9, True), (0.5, False), (0.5, True), (0.1, False)]
    orders = (order for order in permutations(statements) if list(order) == sorted(order, key=lambda each: -each[0]))
    risks = [[fmean(not passed for _, passed in order[:kept]) for kept in range(1, 7)] for order in orders]
    found = calibration_of([[statement] for statement in statements])
    assert found.aurc.value == pytest.approx(np.mean(risks))
    assert [point.risk for point in found.curve] == pytest.approx(np.mean(risks, axis=0))


def test_calibration_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    confidences = np.concatenate([random.random(300), [0.0, 0.5, 1.0]])
    passed = random.random(303) < confidences**2
    found = calibration_of([[statement] for statement in zip(confidences.tolist(), passed.tolist(), strict=True)])
    accuracy, stated = calibration_curve(passed, confidences, n_bins=10)
    sizes = np.histogram(-confidences, 10, (-1, 0))[0][::-1]
    assert [each.accuracy for each in found.bins] == pytest.approx(accuracy)
    assert found.ece == pytest.approx(np.average(abs(accuracy - stated), weights=sizes))
    assert found.brier == pytest.approx(brier_score_loss(passed, confidences))
    assert found.aurc.low < found.aurc.value < found.aurc.high


def test_copies_of_training_prompts_are_told_from_prompts_of_the_same_template():
    train = "A train leaves the station at noon and covers {} miles in two hours. What is its speed in miles an hour?"
    trained = [asked(train.format(100), "50"), asked("Name the ﬁrst prime.", "2"), asked("Sum it up.", system="Text A")]
    evaluated = [
        asked("  name the FIRST\nprime.", "two"),
        asked(train.format(100).replace("What is", "What's"), "50"),
        asked(train.format(100), system="Be brief."),
        asked(train.format(120), "60"),
        asked("Sum it up.", system="Text B"),
        asked("Sum it up.", system="Text C"),
    ]
    found = find_copies(dict(enumerate(evaluated)), trained, most_compared=100)
    assert (found.exact, found.near, found.near_checked) == ({0}, {1, 2}, True)
    hurried = find_copies(dict(enumerate(evaluated)), trained, most_compared=1)
    assert (hurried.exact, hurried.near_checked) == ({0}, False)
