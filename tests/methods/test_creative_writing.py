"""UniCreative, and its pieces: criteria for each prompt, one random opponent, plans and length penalties."""

import pytest

from rewards.types import Completion
from tests.support.examples import example, score_one
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import error, judge_server, sensible
from tests.support.panels import judged_by, results_of, rollouts_in, train_against

PLAN = "<plan>A keeper, a storm, then dawn.</plan>"


def editor(request):
    """It writes one criterion, and prefers the longer of two."""
    return sensible(request) if request.replies else {"criteria": ["Has a twist"]}


def rewards(form, *replies, script=editor):
    with judge_server(script) as server:
        results = results_of(judged_by("unicreative", server), example("Write.", form=form), *replies)
    return [result.value for result in results], server.requests


def test_a_long_piece_that_wins_with_no_plan_and_is_100_tokens_short():
    found, _ = rewards("long", Completion("The longer story.", 200), Completion(f"{PLAN}Brief.", 3000))
    assert found == pytest.approx([-4, -2])


def test_a_short_piece_pays_for_a_plan_and_for_running_on_up_to_the_cap():
    assert rewards(" Short", Completion("A very long slogan.", 9000), Completion(f"{PLAN}Hi.", 20))[0] == [-3, -7]


def test_a_row_with_neither_tag_is_unscored():
    assert rewards("lnog", "One", "Three")[0] == [None, None]


def test_criteria_come_first_and_no_plan_is_shown():
    _, (first, *comparisons) = rewards("long", f"{PLAN}One", "Three<PLAN>A keeper, and so on")
    assert "Three" not in first.text
    assert all("Has a twist" in request.text and "keeper" not in request.text for request in comparisons)
    assert {frozenset(request.replies) for request in comparisons} == {frozenset({"One", "Three"})}


def test_with_no_criteria_nothing_is_compared():
    found, requests = rewards("short", "One", "Three", script=error(500))
    assert (found, any(request.replies for request in requests)) == ([None, None], False)


def test_each_reply_meets_one_opponent_in_an_order_that_the_seed_draws():
    replies = [f"Slogan {number}" for number in range(40)]
    with judge_server(lambda request: {"winner": "A"} if request.replies else "Be apt.") as server:
        reward = judged_by("unicreative", server)

        def drawn(seed):
            return [result.value for result in results_of(reward, example(form="short"), *replies, seed=seed)]

        first = drawn(0)
        assert len(server.requests) <= 41
        assert set(first) == {2, -2}
        assert 10 <= first.count(2) <= 30  # A judge that always likes the first favours nobody.
        assert drawn(0) == first != drawn(1)


@pytest.mark.parametrize(
    ("reply", "present"),
    [
        ("<plan></plan>Story", 0),
        ("<plan> … </plan>", 0),
        ("A plan.", 0),
        ("So <Plan>cut off", 1),
        ("<plan>起</plan>", 1),
    ],
)
def test_what_counts_as_a_section(reply, present):
    assert score_one({"kind": "tagged_section"}, reply).value == present


def test_a_plan_or_reasoning_cannot_pad_an_answer():
    term = {"kind": "length_penalty", "unit": "words", "minimum": 10, "cost": 0.1, "ignore_tags": ["<plan>"]}
    assert score_one(term, f"<think>a b c</think>{PLAN} Two words").value == pytest.approx(0.8)


def test_in_a_run_a_winner_with_a_needless_plan_falls_behind(tmp_path):
    planned = f"{PLAN}The longest slogan"
    model = save_guessing_model(tmp_path / "model", ("Brief", planned, "Terse"))
    with judge_server(editor) as server:
        folder = train_against("unicreative", server, tmp_path / "run", model, [example(form="short")] * 2)
    rollouts = [rollout for rollout in rollouts_in(folder) if rollout["text"] == planned]
    assert {rollout["reward"] for rollout in rollouts} <= {-3, -5}
    assert max(rollout["advantage"] for rollout in rollouts) < 0
