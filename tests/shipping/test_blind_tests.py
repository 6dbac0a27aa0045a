import re

import numpy as np
import pytest
from django.test import Client
from django.urls import reverse
from scipy import stats

from tests.support import records
from tests.support.compared import evaluated_run
from tests.support.evaluations import finished_evaluation, questions
from tests.support.pages import submitted
from tests.support.review import label, make_expert
from webapp.actions.chosen_items import set_gold
from webapp.actions.labels import record_label
from webapp.models import BlindTest, LabelKind, Queue
from webapp.queries.answer_sets import EvaluationAnswers
from webapp.queries.blind_tests import pool_of, win_rate
from webapp.queries.pairing import Pairing
from webapp.review.answers import Answers

WIN, TIE, LOSS = (2, 1), (1, 1), (1, 2)


def secret_run(differing, identical=0):
    same = [("Alike", 1)] * identical
    answers = {0: [("Plum", 0.137)] * differing + same, 1: [("Quince", 0.862)] * differing + same}
    run = evaluated_run(answers, name="Zephyr", model="maker/Borealis")
    return f"run:{run.pk}@0", f"run:{run.pk}@1"


def ask(client, keys, experts, /, **changes):
    address = reverse("new_blind_test", query={"first": keys[0], "second": keys[1]})
    values = submitted(client.get(address).text, "blind-test") | {"experts": [expert.pk for expert in experts]}
    return client.post(address, values | changes, follow=True)


@pytest.mark.django_db
def test_a_request_that_an_endpoint_failed_is_not_put_to_experts_as_an_answer():
    failed, oslo, bergen = (records.rollout_record(*each) for each in (("", None), ("Oslo", 1.0), ("Bergen", None)))
    dataset = questions(3)
    first = finished_evaluation([[oslo, oslo]] * 3, dataset=dataset)
    second = finished_evaluation([[failed, failed], [failed, oslo], [bergen, oslo]], dataset=dataset)
    pool = pool_of(Pairing(EvaluationAnswers(first), EvaluationAnswers(second)))
    assert ([pair.first_index for pair in pool.differing], pool.identical) == ([2], 1)


@pytest.mark.slow
def test_experts_choose_in_a_shuffled_order_with_no_name_or_score_in_sight(researcher):
    keys, expert, browser = secret_run(24, identical=8), make_expert(), Client()
    queue_page = ask(researcher, keys, [expert])
    test = BlindTest.objects.get()
    browser.force_login(expert)
    seen, places = [browser.get(reverse("review")).text], []
    for wanted in ["Quince"] * 20 + ["Plum"] * 2 + ["tie"] * 2:
        task = browser.get(reverse("review_next", args=[test.queue_id]), follow=True)
        sides = dict(zip(dict.fromkeys(re.findall("Plum|Quince", task.text)), "ab", strict=True)) | {"tie": "tie"}
        browser.post(task.redirect_chain[-1][0], {"preference": sides[wanted]})
        seen.append(task.text)
        places.append(sides["Quince"])
    assert set(places) == {"a", "b"}
    assert "That is everything" in browser.get(reverse("review_next", args=[test.queue_id])).text
    seen.append(browser.get(reverse("review_recent")).text)
    assert not re.search(r"Zephyr|Borealis|before training|0\.1[34]|0\.86|Alike", "".join(seen))
    assert browser.get(reverse("win_rate", args=[test.queue_id])).status_code == 403

    found = win_rate(test)
    assert (found.wins, found.ties, found.losses, found.finished, found.sent) == (20, 2, 2, 24, 24)
    assert (found.rate.value, found.with_identical.value) == pytest.approx((21 / 24, (21 + 8 / 2) / 32))
    comparison = researcher.get(test.get_absolute_url()).text
    assert "Experts prefer <bdi>Zephyr at step 1" in comparison
    assert "8 of 32 are identical" in comparison
    assert f'href="{test.queue.get_absolute_url()}"' in comparison
    assert test.get_absolute_url().replace("&", "&amp;") in queue_page.text


def test_the_interval_resamples_pairs_and_not_labels(researcher):
    experts = [make_expert(name) for name in ("ada", "bo", "cy")]
    ask(researcher, secret_run(40), experts, overlap=3)
    test = BlindTest.objects.get()
    choices = [WIN] * 22 + [TIE] * 4 + [LOSS] * 14
    for item, ranks in zip(test.queue.items.all(), choices, strict=True):
        for expert in experts:
            label(item, expert, ranks=ranks)
    shares = np.array([1] * 22 + [0.5] * 4 + [0] * 14)
    expected = stats.bootstrap((shares,), np.mean, method="percentile", rng=0).confidence_interval
    found = win_rate(test)
    assert (found.rate.low, found.rate.high) == pytest.approx(expected, abs=0.02)
    assert (found.rate.n, found.verdict) == (40, "no difference shown")


def test_only_current_blind_choices_count(researcher):
    ada, bo = make_expert("ada"), make_expert("bo")
    ask(researcher, secret_run(5), [ada, bo], overlap=2)
    test = BlindTest.objects.get()
    edited, split, declined, sighted, gold = test.queue.items.all()
    for item, expert, ranks in [(edited, ada, LOSS), (edited, ada, WIN), (split, ada, WIN), (split, bo, LOSS)]:
        label(item, expert, ranks=ranks)
    for kind in (LabelKind.REPEAT, LabelKind.ADJUDICATION):
        record_label(split, ada, Answers(ranks=WIN), blind=True, kind=kind)
    label(declined, ada, declined="cant_tell")
    label(sighted, ada, blind=False, ranks=LOSS)
    label(gold, ada, ranks=LOSS)
    set_gold(gold, Answers(ranks=LOSS))
    found = win_rate(test)
    assert (found.wins, found.ties, found.losses, found.declined, found.rate.value) == (1, 1, 0, 1, 0.75)


def test_two_evaluations_give_a_sample_of_their_differing_answers(researcher):
    dataset = questions(6)
    first = finished_evaluation([[0], [0], [0], [None], [1], [1]], dataset=dataset)
    second = finished_evaluation([[1]] * 6, dataset=dataset)
    ask(researcher, (first.pk, second.pk), [make_expert()], pairs=3)
    test = BlindTest.objects.get()
    replies = [[reply.text for reply in item.replies.all()] for item in test.queue.items.all()]
    assert [other for one, other in replies if one != other] == ["An answer worth 1"] * 3
    assert (test.paired, test.identical, test.queue.budget, test.queue.blind) == (6, 2, 3, True)


def test_an_example_that_a_dataset_repeats_is_asked_once(researcher):
    dataset = records.make_dataset([{"prompt": "Again"}] * 2, held_out_percent=0)
    keys = [finished_evaluation([[score]] * 2, dataset=dataset).pk for score in (0, 1)]
    ask(researcher, keys, [make_expert()])
    assert Queue.objects.get().items.count() == 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"pairs": 4}, "Choose from 1 to 3"), ({"overlap": 2}, "wait for 2 experts"), ({"experts": []}, "at least one")],
)
def test_a_refused_test_makes_no_queue_and_keeps_what_was_typed(researcher, changes, said):
    page = ask(researcher, secret_run(3), [make_expert()], guidelines="Prefer the kinder", **changes).text
    assert said in page
    assert "Prefer the kinder" in page
    assert not Queue.objects.exists()


def test_identical_answers_need_no_expert(researcher):
    first, second = secret_run(0, identical=3)
    address = reverse("new_blind_test", query={"first": first, "second": second})
    page = researcher.post(address, {"name": "A/B", "experts": make_expert().pk, "pairs": 1, "overlap": 1})
    assert "identical answers to every example" in page.text
    assert not Queue.objects.exists()


def test_its_queue_works_as_others_do_and_stays_blind(researcher):
    ada, bo = make_expert("ada"), make_expert("bo")
    ask(researcher, secret_run(2), [ada])
    queue = Queue.objects.get()
    address, item = reverse("edit_queue", args=[queue.pk]), queue.items.first()
    researcher.post(address, submitted(researcher.get(address).text) | {"experts": [ada.pk, bo.pk], "overlap": 2})
    queue.refresh_from_db()
    assert (queue.budget, queue.blind) == (4, True)
    label(item, ada, ranks=WIN)
    label(item, bo, ranks=LOSS)
    for route in ("adjudicate", "queue_agreement", "queue_export"):
        assert researcher.get(reverse(route, args=[queue.pk]), follow=True).status_code == 200
    assert "reply B is from Zephyr at step 1" in researcher.get(item.get_absolute_url()).text
    assert "A blind A/B test" in researcher.get(reverse("queues")).text


def test_the_win_rate_goes_into_the_evidence_for_that_checkpoint(researcher):
    keys, expert = secret_run(4), make_expert()
    ask(researcher, keys, [expert])
    for item, ranks in zip(BlindTest.objects.get().queue.items.all(), (WIN, WIN, TIE), strict=False):
        label(item, expert, ranks=ranks)
    report = researcher.get(reverse("run_evidence", args=[keys[1].removeprefix("run:").partition("@")[0]])).text
    assert "Zephyr at step 1 had a win rate of 83%" in report
    assert "Only 3 of its 4 pairs are finished." in report
