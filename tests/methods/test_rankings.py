import random

import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from rewards.refusals import Refusal
from tests.support.bench import MemoryBench, row
from tests.support.catalogue import examples_of, reward_of
from tests.support.examples import example, score_one
from tests.support.replying import assert_a_run_prefers, rewards_of
from workers.methods.stages.shuffle_items import ShuffleItems

RANKING = {"kind": "ranking"}


def test_gr2s_worked_example():
    replies = ["1, 2, 3", "2, 1, 3", "3, 2, 1", "the second"]
    assert rewards_of(reward_of("gr2"), example(relevance=[0, 1, 0]), *replies) == pytest.approx([0.1, 1.1, 0.6, 0])


def test_an_order_that_was_already_best_may_be_repeated():
    assert score_one(RANKING, "1, 2, 3", relevance="1 0 0").value == 1
    assert score_one(RANKING | {"guard": False}, "1, 2, 3", relevance="[0, 1, 0]").value == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_auc_and_ndcg_agree_with_scikit_learn(seed):
    draw = random.Random(seed)
    grades, order = [0, 2, *draw.choices(range(4), k=10)], draw.sample(range(1, 13), 12)
    reply, scores = str(order), [-order.index(item) for item in range(1, 13)]
    auc = roc_auc_score([grade > 0 for grade in grades], scores)
    ndcg = ndcg_score([[2**grade - 1 for grade in grades]], [scores], k=5)
    assert score_one(RANKING, reply, relevance=grades).value == pytest.approx(auc)
    assert score_one(RANKING | {"metric": "ndcg", "cutoff": 5}, reply, relevance=grades).value == pytest.approx(ndcg)


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        ("[2] > [3] > [1]", "2, 3, 1"),
        ("Of the 3 items: **2**, **3** and **1**.", "2, 3, 1"),
        ("２，３，１", "2, 3, 1"),
        ("<think>1, 2, 3</think><answer>[2,3,1]</answer>", "2, 3, 1"),
        ("At first 3, 2, 1. On reflection: 2, 3, 1", "2, 3, 1"),
        ("1. Item 2 (costs 5)\n2. Item 3\n3. Item 1", "2, 3, 1"),
        ("1) 2\n2) 3\n3) 1", "2, 3, 1"),
        ("2. Tent\n3. Mug\n1. Rake", "2, 3, 1"),
        ("1. Rake\n2. Tent\n3. Mug", "1, 2, 3"),
        ("1. Rake\n2. Tent\n3. Mug\n\nBest first: 2, 3, 1", "2, 3, 1"),
        ("1. **Tent** (Item 2)\n2. Mug (3)\n3. Rake [1]", "2, 3, 1"),
        ("2, 3, 1\n\nItems 2 and 3 suit a camper.", "2, 3, 1"),
        *((reply, "2, 3, 1") for reply in ("`2`, `3`, `1`", "2 | 3 | 1", "2 => 3 => 1", "2 (tent), 3 (mug), 1 (rake)")),
        *((reply, None) for reply in ("2, 3", "2, 2, 1", "2, 3, 1, 4", "2, 3, 1, 2", "0, 1, 2", "231", "9" * 5000)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_order_is_read_as_a_person_would(reply, order):
    assert score_one(RANKING, reply, relevance=[0, 1, 0]).extracted == order


def test_a_list_with_one_class_does_not_apply_and_one_without_grades_is_unscored():
    assert not score_one(RANKING, "2, 1", relevance=[0, 0]).applicable
    assert not score_one(RANKING, "2, 1", relevance=[1, 2]).applicable
    assert score_one(RANKING | {"metric": "ndcg"}, "2, 1", relevance=[1, 2]).value == 1
    broken = score_one(RANKING, "2, 1", relevance=["high", "low"])
    assert (broken.value, broken.applicable) == (None, True)


def test_shuffling_keeps_each_grade_with_its_item():
    lists = [
        row("Rank:\n[1] Rake\n[2] Tent\n[3] Mug\nBest first.", "2, 1, 3", relevance=[0, 2, 1], ids=["r", "t", "m"]),
        row("1. Soap\n2. Salt", relevance=[0, 0], ids=["a", "b"]),
    ]
    shuffled = MemoryBench(lists).perform(ShuffleItems(copies=20, also=("ids",)))
    assert len(shuffled) == 20
    assert {each.value("best_position") for each in shuffled} == {1, 2, 3}
    for each in shuffled:
        names = [["Rake", "Mug", "Tent"][int(grade)] for grade in each.value("relevance")]
        assert each.prompt[-1].content == "Rank:\n[1] {}\n[2] {}\n[3] {}\nBest first.".format(*names)
        assert each.value("ids") == [name[0].lower() for name in names]
        assert names[each.value("best_position") - 1] == "Tent"
        assert each.reference is None


def test_shuffling_exposes_a_ranker_that_goes_by_position():
    shuffled = MemoryBench(examples_of("gr2")[:3]).perform(ShuffleItems(copies=8))
    scores = {each.value("best_position"): rewards_of(reward_of("gr2"), each, "3, 2, 1")[0] for each in shuffled}
    assert scores == pytest.approx({1: 0.1, 2: 0.6, 3: 1.1})


def test_a_prompt_without_its_list_is_refused():
    with pytest.raises(Refusal, match="Row 1: Its prompt has no list numbered 1 to 3"):
        MemoryBench([row("1. Rake\n2. Tent", relevance=[0, 1, 0])]).perform(ShuffleItems())


def test_a_run_ranks_copying_lowest(tmp_path):
    replies = ["1, 2, 3", "3, 2, 1", "2, 1, 3"]
    assert_a_run_prefers("gr2", reward_of("gr2"), example(relevance=[0, 1, 0]), replies, tmp_path)
