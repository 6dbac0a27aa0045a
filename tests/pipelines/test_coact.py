"""CoAct's stages one by one, and then its whole round. The figures are worked out by hand."""

import math
import random
from types import SimpleNamespace

import pytest

from rewards.types import Example, Message
from tests.support import pipelines
from tests.support.examples import example
from webapp.queries.rounds import pipeline_result
from workers.judgements import Judgement
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Sampled
from workers.methods.stages.coact_review import CoActReview, neighbour_distances
from workers.methods.stages.generate_prompts import GeneratePrompts, question_from
from workers.methods.stages.vote import Vote
from workers.rows import prompt_key


def perform(stage, rows, earlier=(), settled=(), **parts):
    bench = SimpleNamespace(
        rows=lambda: rows,
        earlier_rows=lambda: earlier,
        asked_before=lambda: set(map(prompt_key, settled)),
        random=random.Random(0),
        note=lambda *_: None,
        **parts,
    )
    return list(stage.perform(bench))


def replies(prompt, *texts, cut_off=()):
    return [example(prompt, completion=text, cut_off=at in cut_off) for at, text in enumerate(texts)]


def pair(prompt, votes, **fields):
    return example(prompt, chosen="majority", rejected="minority", consistency=votes / 8, labelled_by="vote", **fields)


def on_a_circle(examples, _embedding):
    """Each prompt is an angle."""
    angles = [math.radians(int(each.prompt[0].content)) for each in examples]
    return [(math.cos(angle), math.sin(angle)) for angle in angles]


def sent(stage, rows, **parts):
    asked = []
    perform(
        stage,
        rows,
        embed=on_a_circle,
        ask=lambda questions, _: asked.extend(questions) or [None] * len(questions),
        **parts,
    )
    return {question.example.prompt[0].content: question.selector for question in asked}


def test_eight_samples_rise_in_steps_of_a_twentieth():
    temperatures = Sample(samples=8, temperature=0.35, top_temperature=0.7).temperatures()
    assert temperatures == pytest.approx([0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7])


def test_a_vote_pairs_a_majority_reply_with_the_shortest_least_voted_one():
    rows = [
        *replies("split", "So the answer is 7", "4", "The answer is 4.", "4.0", r"\boxed{4}", "9", "9", "Answer: 5"),
        *replies("unanimous", "4", "4.", "The answer is 4"),
        *replies("cut off", "4", "4", "The answer is 3", cut_off=[2]),
    ]
    (made,) = perform(Vote(), rows)
    assert [made.fields[name] for name in ("chosen", "rejected", "consistency")] == ["4", "Answer: 5", 0.5]
    assert perform(Vote(min_consistency=0.625), rows) == []


def test_distance_is_to_the_kth_neighbour_or_the_last_of_fewer():
    known = [(1, 0), (0, 1), (-1, 0)]
    assert [neighbour_distances([(1, 0)], known, k)[0] for k in (1, 2, 50)] == pytest.approx([0, math.sqrt(2), 2])


def test_experts_get_the_least_consistent_and_the_confident_but_unfamiliar():
    rows = [pair("1", 1), pair("2", 2), pair("180", 3), pair("4", 4), pair("100", 7), pair("170", 6), pair("20", 5)]
    known = [pair("0", 7, verified=True), pair("10", 7, verified=True), pair("170", 7, verified=False)]
    stage, least, unfamiliar = CoActReview(budget=4, neighbour=1), "least_consistent", "unfamiliar"
    # 180 is the farthest of all, but it is not confident.
    assert sent(stage, rows, earlier=known) == {"1": least, "2": least, "170": unfamiliar, "100": unfamiliar}
    assert sent(stage, rows) == {"1": least, "2": least, "180": least, "4": least}
    assert sent(stage, rows[:4], earlier=known) == {"1": least, "2": least, "180": least, "4": unfamiliar}
    assert "1" not in sent(stage, rows, settled=rows[:1])
    assert sent(CoActReview(budget=0), rows) == {}


@pytest.mark.parametrize(
    ("correct", "ranks", "correction", "expected"),
    [
        ((True, False), (2, 1), "", ("majority", "minority", True)),
        ((False, True), (1, 2), "", ("minority", "majority", True)),
        ((True, True), (2, 1), "", ("minority", "majority", True)),
        ((True, True), (1, 1), "", None),
        ((False, False), (1, 2), "right", ("right", "majority", False)),
        ((False, False), (1, 2), "", None),
        ((None, False), (), "", None),
        ((None, None), (2, 1), "", ("minority", "majority", False)),
    ],
)
def test_correctness_decides_and_a_wrong_reply_is_never_chosen(correct, ranks, correction, expected):
    judgement = Judgement(correct, ranks, correction, item=9)
    made = perform(CoActReview(budget=1), [pair("1", 7)], ask=lambda *_: [judgement])
    assert [tuple(row.fields[name] for name in ("chosen", "rejected", "verified")) for row in made] == [
        expected
    ] * bool(expected)
    assert all(row.fields["came_from"] == ["item 9"] and row.fields["labelled_by"] == "experts" for row in made)


def test_a_pair_that_is_wrong_twice_can_be_dropped_in_spite_of_a_correction():
    judgement = Judgement((False, False), (), "right", item=9)
    assert perform(CoActReview(budget=1, both_wrong="drop"), [pair("1", 7)], ask=lambda *_: [judgement]) == []


def test_unlabelled_pairs_stand_from_four_votes_in_eight():
    made = perform(CoActReview(budget=0), [pair(str(votes), votes) for votes in (3, 4, 5)], ask=lambda *_: [])
    assert {row.prompt[0].content: row.fields["labelled_by"] for row in made} == {"4": "vote", "5": "vote"}


def test_new_questions_follow_only_verified_ones_and_copies_are_dropped():
    system = Message(role="system", content="Be brief.")
    rows = [
        Example(prompt=(system, Message(role="user", content=f"Old {n}?")), reference="1", fields={"verified": n < 4})
        for n in range(8)
    ]
    written = [Sampled("Question: New?"), Sampled("new?"), Sampled("Old 7?"), Sampled("Never fin", cut_off=True)]
    requests = []

    def sample(prompts, sampling, **_):
        requests.extend([message.content for message in each.prompt] for each in prompts)
        assert sampling.temperatures() == [0.5]
        return [[reply] for reply in written]

    (made,) = perform(GeneratePrompts(count=4), rows, sample=sample)
    assert (made.prompt, made.reference) == ((system, Message(role="user", content="New?")), None)
    assert [sum(f"Old {n}?" in request for n in range(4)) for request in requests] == [3] * 4


@pytest.mark.parametrize(
    "reply",
    [
        "What is 2 + 2?",
        "Here is one.\n\n**Question:** What is 2 + 2?\nAnswer: 4",
        "<think>Hm.</think>New question: What is 2 + 2?\n\nQuestion 2: And 3 + 3?",
    ],
)
def test_a_question_is_read_without_its_label_or_an_answer(reply):
    assert question_from(reply) == "What is 2 + 2?"


@pytest.mark.django_db(transaction=True)
def test_two_rounds_train_on_the_oracles_pairs_and_the_models_own(guessing_model):
    settings = pipelines.BRIEF_COACT | {"score": "ends", "seed": 2}  # Not every seed draws each kind of row.
    pipeline = pipelines.work(pipelines.launch(guessing_model, settings), oracle=True)
    result = pipeline_result(pipeline)
    assert (result["state"], [each["labels"] for each in result["rounds"]]) == ("succeeded", [0, 4, 8])
    assert [bool(each["score"]) for each in result["rounds"]] == [True, False, True]

    first, second = (pipelines.stage(pipeline, "train", number) for number in (1, 2))
    assert (second.run.spec.model, result["checkpoint"]) == (first.model_path, second.model_path)
    trained = [row for stage in (first, second) for row in pipelines.rows_of(stage.run.dataset_version)]
    by_experts = [row for row in trained if row.fields["labelled_by"] == "experts"]
    assert [row.fields["chosen"] == row.reference for row in by_experts] == [True] * 8
    assert "7" in {row.fields["chosen"] for row in by_experts}  # A correction: the model never says it.
    own = [row for row in trained if row.fields["labelled_by"] == "vote"]
    assert min(row.fields["consistency"] for row in own if row.reference) == 0.5
    assert min(row.fields["consistency"] for row in own if not row.reference) >= 0.625
    selectors = pipelines.stage(pipeline, "review", 2).queue.items.values_list("selector", flat=True)
    assert sorted(selectors) == ["least_consistent"] * 2 + ["unfamiliar"] * 2
