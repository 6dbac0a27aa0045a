"""MINT, and its pieces: tactic novelty and printed labels."""

import math

import pytest

from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup, Example, Message
from tests.support.examples import reward, score_one
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import completion, error, judge_server, verdict
from tests.support.panels import judged_by, results_of, rollouts_in, train_against

ADVISES, ASKS = "Try resting. Try a walk.", "How so? Since when?"


def chat(*said):
    turns = [turn for text in said for turn in (("user", "I am low."), ("assistant", text))]
    return Example(prompt=[Message(role=role, content=text) for role, text in (*turns, ("user", "Still low."))])


def tagger(request):
    """Advice begins with “Try”, and is of quality 0.9. Anything else is of quality 0.3."""
    (text,) = request.replies
    if len(request.criteria) == 1:
        met = 0.9 if text.startswith("Try") else 0.3
        odds = {" true": met, " false": 1 - met}
        return completion('{"explanation": "So.", "criteria_met": true}', odds={"true": odds})
    uses = {"Gives advice": text.startswith("Try"), "Asks a question": text.endswith("?")}
    return {"verdicts": [verdict(uses.get(criterion, False)) for criterion in request.criteria]}


def term_values(example, *replies, script=tagger, **settings):
    with judge_server(script) as server:
        term = {"kind": "tactic_novelty", "judge": server.settings(max_attempts=1), **settings}
        (results,) = score_groups(reward(term), [CompletionGroup(example, [*map(Completion, replies)])])
    return [result.value for result in results]


def test_the_worked_example():
    with judge_server(tagger) as server:
        mint = judged_by("mint", server)
        results = results_of(mint, chat(ASKS, "Try tea. Try sleep."), Completion(ADVISES, 100), Completion(ASKS, 250))
        (leaking,) = results_of(mint, chat(ADVISES), "[Advice] Rest.")
    assert [result.terms["quality"].value for result in results] == pytest.approx([0.9, 0.3])
    assert [result.terms["novelty"].value for result in results] == pytest.approx([0, 2.0297], abs=1e-4)
    assert [result.value for result in results] == pytest.approx([1.0, 0.8])
    assert leaking.value == 0.5 + 0.5 - 2


def test_no_tactic_earns_nothing_and_novelty_is_capped():
    assert term_values(chat(ADVISES), "Well.", "", ASKS, cap=1.5) == [0, 0, 1.5]


def test_on_a_first_turn_novelty_is_against_an_even_mix_of_the_users_tactics():
    tactics = ["Tip: Gives advice", "Asks a question"]
    expected = 0.75 * math.log(0.75 / 0.5) + 0.25 * math.log(0.25 / 0.5)
    assert term_values(chat(), ADVISES, tactics=tactics, smoothing=1) == [pytest.approx(expected)]


def test_entropy_is_within_the_reply_and_a_sentence_may_use_several():
    assert term_values(chat(ASKS), ADVISES, "Try resting, perhaps?", measure="entropy") == [0, math.log(2)]


def test_a_sentence_that_cannot_be_tagged_is_not_taken_for_no_tactic():
    def failing(request):
        return error(500) if request.replies == ["Hm."] else tagger(request)

    assert term_values(chat(ADVISES), f"{ASKS} Hm.", ADVISES, script=failing) == [None, 0]
    assert term_values(chat("Hm."), ASKS, script=failing) == [None]


@pytest.mark.parametrize(
    ("reply", "prints"),
    [
        *((reply, 1) for reply in ("**Validation** Yes.", "Rest. (advice, information)", "Oh.\n2. Self disclosure: I")),
        *(
            (reply, 1)
            for reply in ("## Reappraisal\nWell", "［ＡＤＶＩＣＥ］", "<emotional_expression>", "Oh. Advice: rest")
        ),
        *(
            (reply, 0)
            for reply in ("My advice: rest.", "Information helps.", "<think>[Advice]</think>Rest.", "[" * 9999)
        ),
    ],
)
def test_a_label_counts_only_where_it_is_printed_as_one(reply, prints):
    assert score_one({"kind": "label_leak"}, reply).value == prints


def test_in_a_run_the_same_reply_is_ranked_by_what_was_said_before(tmp_path):
    model = save_guessing_model(tmp_path / "model", ("Why?", "Well.", "Indeed."))
    with judge_server(tagger) as server:
        folder = train_against("mint", server, tmp_path / "run", model, [chat("Try tea."), chat("How so?")])
    asking = [rollout for rollout in rollouts_in(folder) if rollout["text"] == "Why?"]
    assert {(rollout["reward"], rollout["advantage"] > 0) for rollout in asking} == {(1.5, True), (1.0, False)}
