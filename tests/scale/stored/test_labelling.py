"""Serving reads a kept stock. These hold it to the labels themselves, and to the same queries at any size."""

import random
from collections import Counter
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.review import label, make_expert, make_queue
from tests.support.workspace import Tab, add_items, let_leases_lapse
from webapp.actions.assignments import bring_back_skipped, next_assignment, skip, submit_answers
from webapp.actions.chosen_items import set_gold
from webapp.actions.labels import record_label, withdraw_label
from webapp.actions.queues import change_queue
from webapp.actions.stock import recount
from webapp.models import Assignment, Item, Label, LabelKind, Reply, Stream
from webapp.models.stock import Standing, Stock
from webapp.queries import supply
from webapp.queries.assignments import labels_spent, unfinished_items
from webapp.queries.serving import Outlook
from webapp.review.answers import Answers

pytestmark = pytest.mark.django_db
YES = Answers(correct=True)


@pytest.fixture(autouse=True)
def _as_in_a_long_queue(monkeypatch):
    monkeypatch.setattr(supply, "_COUNTED_OUTRIGHT", -1)
    random.seed(0)


def long_queue(experts, count, **settings):
    """Half of it has been labelled by the first expert."""
    queue = make_queue(experts=experts, budget=10 * count, **settings)
    prompt = [{"role": "user", "content": "A question"}]
    items = Item.objects.bulk_create(
        Item(queue=queue, fingerprint=str(number), prompt=prompt, stream=Stream.AUDIT) for number in range(count)
    )
    Reply.objects.bulk_create(Reply(item=item, position=0, text="A reply") for item in items)
    given = {"expert": experts[0], "rater": "ada", "definition": YES.as_stored(), "blind": True, "stream": "audit"}
    Label.objects.bulk_create(Label(item=item, **given) for item in items[::2])
    recount(queue)
    return queue


def kept():
    standings = Standing.objects.values_list("item", "stream", "labels", "seen_by", "unfinished", "begun")
    stocks = Stock.objects.exclude(items=0).values_list("queue", "stream", "items", "unfinished", "labels")
    return sorted(standings), sorted(stocks), sorted(Assignment.objects.values_list("pk", "queue"))


def muddled_queue():
    """One to which everything that can happen to an item has happened."""
    experts = [make_expert(name) for name in ("ada", "ben", "cy")]
    queue = make_queue(experts=experts, overlap=2)
    items = [*add_items(queue, 6, Stream.AUDIT), *add_items(queue, 6, Stream.TARGETED), *add_items(queue, 3)]
    for turn in range(21):
        assignment = next_assignment(queue, experts[turn % 3])
        if turn % 5 == 0:
            skip(assignment)
        else:
            submit_answers(assignment, Answers(declined="outside_field") if turn % 7 == 0 else YES)
    bring_back_skipped(queue, experts[0])
    withdraw_label(Label.objects.first())
    label(Label.objects.all()[1].item, Label.objects.all()[1].expert, declined="outside_field")
    label(items[-1], "someone with no account", correct=False)
    set_gold(Label.objects.all()[2].item, YES)
    record_label(unfinished_items(queue).first(), "chair", YES, blind=False, kind=LabelKind.ADJUDICATION)
    return queue, experts


@pytest.mark.parametrize("overlap", [1, 2, 3])
def test_the_stock_agrees_with_the_labels_whatever_has_happened(overlap):
    queue, experts = muddled_queue()
    queue = change_queue(queue, queue.name, queue.questions, experts, overlap=overlap, budget=100)
    assert set(queue.items.filter(standing__unfinished=True)) == set(unfinished_items(queue))
    stocks = list(queue.stocks.all())
    assert {each.stream: each.items for each in stocks} == {"audit": 6, "targeted": 6, "manual": 3}
    assert sum(each.unfinished for each in stocks) == unfinished_items(queue).count()
    assert sum(each.labels for each in stocks if each.stream != "manual") == labels_spent(queue)


def test_what_is_said_to_be_left_is_what_is_then_served():
    queue, (ada, ben, cy) = muddled_queue()
    let_leases_lapse()
    next_assignment(queue, cy)
    for expert in (ada, ben):
        said, served = Outlook(queue, expert).left, 0
        while assignment := next_assignment(queue, expert):
            submit_answers(assignment, YES)
            served += 1
        assert said == served > 0


def test_a_queue_from_before_the_stock_was_kept_is_given_one():
    muddled_queue()
    expected = kept()
    Standing.objects.all().delete()
    Stock.objects.all().delete()
    Assignment.objects.update(queue=None)
    import_module("webapp.migrations.0008_stock").take_stock(apps, None)
    assert kept() == expected


def test_every_part_of_a_long_queue_is_drawn_from_evenly():
    ada = make_expert()
    queue = long_queue([ada], 400)
    outlook, first = Outlook(queue, ada), queue.items.first().pk
    quarters = Counter((outlook.choose()[0] - first) // 100 for _ in range(200))
    # Each is expected 50 times. These bounds are some four standard deviations.
    assert sorted(quarters) == [0, 1, 2, 3]
    assert all(24 <= count <= 76 for count in quarters.values())


@pytest.mark.parametrize("overlap", [1, 2])
def test_a_label_takes_no_more_queries_in_a_queue_ten_times_as_long(overlap):
    ada, most = make_expert(), []
    for count in (60, 600):
        tab = Tab(make_expert(f"expert{count}"))
        tab.open(long_queue([ada, tab.expert], count, overlap=overlap))
        counts = []
        for _ in range(4):
            with CaptureQueriesContext(connection) as captured:
                tab.send(correct="1")
            counts.append(len(captured))
        most.append(max(counts))
    # A draw that goes round the end of the random order takes one more.
    assert most[1] <= most[0] + 1 <= 40
