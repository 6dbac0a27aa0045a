"""Pairs and groups whose replies are each marked correct or not, and queues of them that have no run."""

import pytest
from django.urls import reverse

from tests.support import records
from tests.support.label_files import exported, exported_rows, imported, judged_run, previewed
from tests.support.pages import submitted
from tests.support.review import judged, label, make_expert, make_queue, make_rubric_run, queued
from tests.support.workspace import Tab, add_items
from webapp.models import Assignment, Item, Label, LabelKind, Pipeline, PipelineState, Queue, QueueKind, Run, Stream
from webapp.queries.agreement import report
from webapp.queries.agreement_cases import Filters
from webapp.queries.judgements import judgement_of
from webapp.queries.label_scope import Scope
from webapp.queries.labelled import labelled
from webapp.queries.queue_progress import disputed, expert_records
from webapp.review.answers import Answers
from workers.judgements import Judgement

pytestmark = pytest.mark.django_db
PAIR = {"unit": "pair", "each_correct": True}
YES, NO = True, False


def pair(*experts, **settings):
    return add_items(make_queue(None, experts, PAIR, **settings), 1, Stream.TARGETED, replies="AB")[0]


def opened(questions, order):
    tab = Tab()
    queue = make_queue(None, [tab.expert], questions)
    add_items(queue, 1, replies="ABCD"[: len(order)])
    tab.open(queue)
    Assignment.objects.update(order=order)
    return tab.open(queue)


def marked(shown):
    return {f"correct_{at}": {"y": "1", "n": "0", "u": "unsure"}[key] for at, key in enumerate(shown, start=1)}


@pytest.mark.parametrize(
    ("shown", "others", "stored"),
    [
        ("yn", {}, Answers(correct_replies=(NO, YES), ranks=(2, 1))),
        ("yn", {"preference": "b", "correction": "Left over"}, Answers(correct_replies=(NO, YES), ranks=(2, 1))),
        ("uy", {}, Answers(correct_replies=(YES, None), ranks=(1, 2))),
        ("yy", {"preference": "b"}, Answers(correct_replies=(YES, YES), ranks=(1, 2))),
        ("yy", {"preference": "tie"}, Answers(correct_replies=(YES, YES), ranks=(1, 1))),
        ("nn", {"correction": "4"}, Answers(correct_replies=(NO, NO), correction="4")),
        ("nn", {"preference": "a"}, Answers(correct_replies=(NO, NO), ranks=(2, 1))),
        ("", {"declined": "cant_tell"}, Answers(declined="cant_tell")),
    ],
)
def test_correctness_decides_a_shuffled_pair(shown, others, stored):
    opened(PAIR, [1, 0]).send(**marked(shown), **others)
    assert Label.objects.get().answers == stored


def test_two_correct_replies_need_a_preference_and_the_draft_is_kept():
    tab = opened(PAIR, [1, 0])
    assert list(tab.send(**marked("y")).page.context["form"].errors) == ["correct_2"]
    assert list(tab.send(**marked("yy")).page.context["form"].errors) == ["preference"]
    url = tab.assignment.get_absolute_url()
    assert tab.visit(url).chosen == marked("yy")
    assert not Label.objects.exists()
    assert tab.send(**marked("yn")).visit(url).chosen == marked("yn")


def test_only_a_groups_correct_replies_are_placed():
    tab = opened({"unit": "group", "each_correct": True}, [2, 0, 3, 1])
    assert list(tab.send(**marked("ynyu"), place_1="2").page.context["form"].errors) == ["place_3"]
    tab.send(**marked("ynyu"), place_1="4", place_2="1", place_3="2")
    assert Label.objects.get().answers == Answers(correct_replies=(NO, None, YES, YES), ranks=(3, 3, 2, 1))


@pytest.mark.parametrize(
    ("labels", "pairs", "demonstrations"),
    [
        ([{"correct_replies": (NO, YES)}], ["B>A"], ["B"]),
        ([{"correct_replies": (YES, YES), "ranks": (2, 1)}], ["B>A"], ["A", "B"]),
        ([{"correct_replies": (YES, YES), "ranks": (1, 1)}], [], ["A", "B"]),
        ([{"correct_replies": (NO, NO), "ranks": (1, 2)}], [], []),
        ([{"correct_replies": (NO, NO), "ranks": (1, 2), "correction": "C"}], ["C>A", "C>B"], ["C"]),
        ([{"correct_replies": (NO, None), "correction": "C"}], ["C>A"], ["C"]),
        (
            [
                {"correct_replies": (YES, NO), "ranks": (1, 2)},
                {"correct_replies": (YES, YES), "ranks": (2, 1)},
                {"correct_replies": (NO, NO), "ranks": (2, 1), "correction": "C"},
            ],
            ["A>B"],
            ["A"],
        ),
    ],
)
def test_a_wrong_reply_is_never_trained_towards(researcher, labels, pairs, demonstrations):
    item = pair()
    for rater, answers in zip("xyz", labels, strict=False):
        label(item, rater, **answers)
    rows = exported_rows(researcher, item.queue, "pairs")
    assert [f"{row['chosen'][0]['content']}>{row['rejected'][0]['content']}" for row in rows] == pairs
    assert [row["messages"][-1]["content"] for row in exported_rows(researcher, item.queue, "sft")] == demonstrations


def test_a_judgement_is_the_majority_of_each_answer():
    split, unranked, declined = pair(), pair(), pair()
    label(split, "ada", correct_replies=(YES, NO), ranks=(1, 2))
    label(split, "bo", correct_replies=(YES, YES), ranks=(2, 1))
    label(unranked, "ada", correct_replies=(NO, None))
    label(unranked, "bo", correct_replies=(NO, NO), correction="4")
    label(declined, "ada", declined="cant_tell")
    [single] = add_items(make_queue(), 1)
    label(single, "ada", correct=True)
    [group] = add_items(make_queue(questions={"unit": "group"}), 1, replies="ABC")
    for rater, ranks in zip("xyz", [(3, 1, 2), (2, 1, 3), (3, 2, 1)], strict=True):
        label(group, rater, ranks=ranks)
    assert list(map(judgement_of, labelled(Item.objects.all()))) == [
        Judgement((YES, None), (1, 1), "", split.pk),
        Judgement((NO, NO), (), "4", unranked.pk),
        Judgement((None, None), (), "", declined.pk),
        Judgement((YES,), (), "", single.pk),
        Judgement((None, None, None), (3, 1, 2), "", group.pk),
    ]


def test_a_split_mark_is_adjudicated_from_what_is_agreed(researcher):
    item = pair()
    label(item, "ada", correct_replies=(NO, NO))
    label(item, "bo", correct_replies=(NO, YES), ranks=(2, 1))
    assert disputed(item.queue) == [item.pk]
    url = reverse("adjudicate", args=[item.queue_id, item.pk])
    page = researcher.get(url)
    assert [row.question for row in page.context["rows"] if row.is_split] == ["Is reply B correct?"]
    filled = page.context["form"].initial
    assert (filled["correct_1"], filled.get("correct_2")) == ("0", None)
    researcher.post(url, marked("ny") | {"preference": "a"})
    decision = Label.objects.get(kind=LabelKind.ADJUDICATION)
    assert decision.answers == Answers(correct_replies=(NO, YES), ranks=(2, 1))


def test_gold_checks_only_the_marks_that_it_gives(researcher):
    item = pair()
    researcher.post(reverse("gold", args=[item.queue_id, item.pk]), {"correct_1": "1"})
    label(item, "ada", correct_replies=(YES, YES), ranks=(2, 1))
    label(item, "bo", correct_replies=(NO, YES), ranks=(2, 1))
    assert {each.name: each.gold for each in expert_records(item.queue)} == {"ada": [True], "bo": [False]}


def test_marks_are_set_against_each_other_and_each_replys_reward(researcher):
    run, rollouts = judged_run(judged("A"), judged("B", right=0))
    item = queued(make_queue(run, questions=PAIR), *rollouts)
    label(item, "ada", correct_replies=(YES, NO), ranks=(1, 2))
    label(item, "bo", correct_replies=(YES, YES), ranks=(1, 2))
    marks, preference = report(Scope(item.queue), Filters()).figures
    assert [(case.part, case.judge) for case in marks.disputed] == [((1,), 0.25)]
    assert ([case.part for case in marks.split], preference.split) == ([(1,)], [])
    [shown] = researcher.get(reverse("queue_agreement", args=[item.queue_id])).context["disagreements"]
    assert (shown.asked, [reply.text for reply in shown.replies]) == ("Is each reply correct?", ["B"])


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_marks_come_back_from_an_export(transactional_db, researcher, format):
    item = pair()
    given = [label(item, "ada", correct_replies=(NO, None), correction="4").answers]
    given += [label(item, "bo", correct_replies=(NO, YES), ranks=(2, 1)).answers]
    text = exported(researcher, item.queue, format)
    Label.objects.all().delete()
    imported(researcher, text, f"labels.{format}")
    assert Queue.objects.get(kind=QueueKind.IMPORTED).questions == item.queue.questions
    assert [each.answers for each in Label.objects.all()] == given


def test_an_import_may_not_prefer_the_wrong_reply(researcher):
    item = pair()
    label(item, "ada", correct_replies=(NO, YES), ranks=(1, 2))
    page = previewed(researcher, exported(researcher, item.queue, "jsonl"))
    assert "does not rank the replies that it marks correct above the others" in page.text


def test_an_older_pair_queue_can_start_asking_but_not_stop(researcher):
    run, rollouts = judged_run(judged("A"), judged("B"))
    queue = Queue.objects.create(name="Older", run=run, definition={"unit": "pair"}, budget=0)
    item = queued(queue, *rollouts)
    label(item, "ada", ranks=(2, 1))
    url = reverse("edit_queue", args=[queue.pk])
    unchanged = submitted(researcher.get(url).text, "queue-form")
    assert researcher.post(url, unchanged).status_code == 302
    assert researcher.post(url, unchanged | {"each_correct": "on"}).status_code == 302
    assert "B &gt; A" in researcher.get(item.get_absolute_url()).text
    assert list(researcher.post(url, unchanged).context["form"].errors) == ["each_correct"]


def test_a_queue_with_no_run_has_the_budget_that_its_overlap_takes(researcher):
    ada, bo = Tab(), Tab(make_expert("bo"))
    queue = make_queue(None, [ada.expert, bo.expert], PAIR, budget=3)
    add_items(queue, 3, Stream.TARGETED, replies="AB", selector="least_consistent")
    url = reverse("edit_queue", args=[queue.pk])

    def budget_at(overlap):
        researcher.post(url, submitted(researcher.get(url).text, "queue-form") | {"overlap": overlap, "unit": "reply"})
        return Queue.objects.values_list("budget", "definition__each_correct").get()

    assert budget_at(2) == (6, True)
    for tab in (ada, bo):
        tab.open(queue).send(**marked("yn")).send(skip="1")
        Assignment.objects.exclude(state="done").delete()
    # One item has two labels, and the other two must still get theirs.
    assert budget_at(1) == (4, True)
    assert "That is everything" in ada.open(queue).send(**marked("nn")).send(**marked("ny")).page.text


def test_every_page_of_a_queue_with_no_run_opens(researcher):
    queue = make_queue(None, [make_expert()], PAIR, budget=2)
    [item] = add_items(queue, 1, Stream.TARGETED, replies="AB", selector="unfamiliar")
    add_items(queue, 1, Stream.TARGETED, replies="AB", selector="random")
    label(item, "ada", correct_replies=(NO, NO))
    found = researcher.get(queue.get_absolute_url(), {"selector": "unfamiliar"})
    assert list(found.context["page"]) == [item]
    assert ">Unfamiliar</span>" in found.text
    assert "Not given" in researcher.get(item.get_absolute_url()).text
    for route in ("queue_agreement", "queue_export", "adjudicate", "gold", "edit_queue"):
        assert researcher.get(reverse(route, args=[queue.pk])).status_code == 200
    researcher.post(reverse("archive_queue", args=[queue.pk]))
    assert queue.name in researcher.get(reverse("queues"), {"archived": 1}).text


def test_an_expert_who_has_finished_is_offered_the_pipelines_next_queue():
    tab = Tab()
    pipeline = Pipeline.objects.create(name="Rounds", definition={}, dataset_version=records.make_dataset())
    first = pair(tab.expert).queue
    pipeline.stages.create(round=1, position=0, name="Ask", queue=first)
    assert "Another set may follow" in tab.open(first).send(**marked("yn")).page.text
    seen = {"seen": tab.page.context["state"]}
    second = pair(tab.expert, name="Round two").queue
    pipeline.stages.create(round=2, position=0, name="Ask", queue=second)
    polled = tab.client.get(reverse("review_next", args=[first.pk]), seen, headers={"HX-Request": "true"})
    assert "“Round two” is ready for you" in polled.text
    Pipeline.objects.update(state=PipelineState.SUCCEEDED)
    assert "may follow" not in tab.open(second).send(**marked("yn")).page.text


def test_only_a_run_with_scored_rollouts_can_have_a_queue(researcher):
    scored, older, unscored, offline = runs = [make_rubric_run() for _ in range(4)]
    del older.definition["objective"]
    unscored.reward_version, offline.definition["objective"] = None, {"kind": "sft"}
    Run.objects.bulk_update(runs, ["definition", "reward_version"])
    refused = researcher.get(reverse("new_queue", args=[unscored.pk]), follow=True)
    assert "has no scored rollouts" in refused.text
    assert set(refused.context["page"]) == {scored, older}
