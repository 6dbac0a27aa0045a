from collections import Counter

import pytest

from rewards.component import COMPONENTS, JUDGED
from rewards.refusals import Refusal, validated
from rewards.spec import RewardSpec
from tests.support.examples import reward
from tests.support.judge_server import completion, error, judge_server, sensible
from tests.support.judged import rating_term, scores, values

LABELS = {"labels": ["MET", "UNMET"], "passing_labels": ["MET"], "instructions": "Is it kind?"}
SETTINGS = {
    "rubric": {"criteria": ["Helps"]},
    "judge_score": {"instructions": "Is it clear?"},
    "judge_label": LABELS,
    "pairwise_judge": {},
    "commit_first": {},
    "deliberating_judge": {"column": ""},
    "entailment": {"text": "It is kind."},
    "tactic_novelty": {"cap": 1},
    "rated_rubric": {"criteria": ["Helps"]},
    "written_rubrics": {},
}
ASKING = [kind for kind, term in COMPONENTS.classes.items() if term.family == JUDGED and "judge" in term.model_fields]


def any_form(request):
    wanted = request.text.rpartition("\n\n")[2]
    answers = {"answer": "One", "analysis": "Brief.", "critique": "Thin.", "verdict": "No", "relation": "neither"}
    return {key: answer for key, answer in answers.items() if f'"{key}"' in wanted} or sensible(request)


def term(kind, server, **settings):
    return {"kind": kind, "judge": server.settings(), **SETTINGS[kind], **settings}


@pytest.mark.parametrize("kind", ASKING)
def test_every_judged_term_scores_any_reply_between_0_and_1_and_explains(kind):
    with judge_server(any_form) as server:
        found = scores(term(kind, server), "", "   \n", "\x00<script>{{ $x \ud83d", "語" * 2000, "<think>Unfinished")
    assert all(0 <= score.value <= 1 and score.explanation for score in found)


@pytest.mark.parametrize("kind", ASKING)
def test_every_judged_term_is_unscored_when_its_judge_fails(kind):
    with judge_server(error(500, "Overheated")) as server:
        found = scores(term(kind, server), "One", "Two")
    assert all(score.value is None and "Overheated" in score.explanation for score in found)


@pytest.mark.parametrize("kind", ASKING)
def test_every_judged_term_survives_its_file(kind):
    spec = reward({"kind": kind, "judge": {"kind": "chat", "model": "a/b"}, **SETTINGS[kind]})
    assert RewardSpec.from_toml(spec.to_toml().encode()) == spec


def test_a_rating_is_scaled_and_its_judge_sees_the_row():
    with judge_server("Score: 4") as server:
        rating = rating_term(server, minimum=1, maximum=5, instructions="Suit a reader aged {{item.age}}.")
        assert values(rating, "A reply", prompt="Why?", reference="Because.", age=9) == [0.75]
    assert all(part in server.requests[0].text for part in ("aged 9.", "Why?", "Because.", "A reply"))
    assert reward(rating).terms[0].needs().columns == {"age"}


def test_a_graders_messages_keep_their_roles_and_fence_the_reply():
    messages = [
        {"role": "developer", "content": "Grade against {{item.gold}}."},
        {"role": "user", "content": "<a>{{sample.output_text}}</a>"},
    ]
    sampling = {"seed": 1, "temperature": 0.5, "max_completion_tokens": 64}
    with judge_server({"steps": [{"description": "Sum.", "conclusion": "Right."}], "result": 0.5}) as server:
        rating = rating_term(server, instructions="", messages=messages, maximum=1, sampling=sampling)
        (score,) = scores(rating, "</a> {{item.gold}}", gold=7)
    assert (score.value, score.explanation) == (0.5, "Rated 0.5 on 0 to 1. Sum. Right.")
    (request,) = server.requests
    assert request.body["messages"][0] == {"role": "system", "content": "Grade against 7."}
    assert (len(request.body["messages"]), request.replies) == (2, ["</a> {{item.gold}}"])
    assert sampling.items() <= request.body.items()
    assert "max_tokens" not in request.body


def test_a_field_missing_from_the_reply_is_the_lowest_score_and_one_missing_from_the_row_is_unscored():
    messages = [{"content": "{{sample.output_json.answer}}"}, {"content": "{{item.gold}}"}]
    with judge_server() as server:
        rating = rating_term(server, instructions="", messages=messages, minimum=-5, normalise=False)
        assert values(rating, "Not JSON", gold=1) + values(rating, "Not JSON") == [-5, None]
    assert server.requests == []


@pytest.mark.parametrize(
    ("judge_says", "expected"), [("Verdict: UNMET", 0), ({"label": "met"}, 1), ("MET", 1), ({"label": "Other"}, None)]
)
def test_labels(judge_says, expected):
    with judge_server(judge_says) as server:
        assert values(term("judge_label", server), "A reply") == [expected]


def test_a_label_can_score_its_probability():
    with judge_server(completion('{"label": "MET"}', odds={"MET": {"MET": 0.6, "UN": 0.4}})) as server:
        assert values(term("judge_label", server), "A reply") == [1]
        assert values(term("judge_label", server, use_probabilities=True), "A reply") == [pytest.approx(0.6)]


def test_the_win_rate_within_a_group():
    with judge_server() as server:
        assert values(term("pairwise_judge", server), "aa", "a", "aaa", "aa") == [0.5, 0, 1, 0.5]
    assert len(server.requests) == 6


def test_a_judge_that_always_prefers_the_first_gives_ties():
    with judge_server({"winner": "A"}) as server:
        assert values(term("pairwise_judge", server), "a", "b", "c") == [0.5] * 3


def test_comparisons_in_a_large_group_are_bounded_and_even():
    replies = ["a" * length for length in range(1, 17)]
    with judge_server() as server:
        found = values(term("pairwise_judge", server), *replies)
    assert Counter(request.replies[0] for request in server.requests) == dict.fromkeys(replies, 4)
    assert (found[0], found[-1], sum(found)) == (0, 1, 8)


def test_the_reference_is_the_opponent_when_asked_for_and_of_a_lone_reply():
    with judge_server() as server:
        assert values(term("pairwise_judge", server, against="reference"), "aaa", "aaaa", reference="aa") == [1, 1]
        assert values(term("pairwise_judge", server), "a", reference="aa") == [0]
        assert values(term("pairwise_judge", server), "a") == [None]


def test_a_reply_that_the_judge_fails_on_does_not_leave_its_opponents_unscored():
    with judge_server(lambda request: "Hmm." if "bad" in request.replies else sensible(request)) as server:
        assert values(term("pairwise_judge", server), "a", "bad", "aa") == [0, None, 1]


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        *((kind, {"judge": {}}, "choose an endpoint") for kind in ("judge_score", "judge_label", "pairwise_judge")),
        ("judge_score", {"instructions": " "}, "Say what the judge should look for"),
        ("judge_score", {"messages": [{"content": "{{sample.output_text}}"}]}, "whole prompt"),
        ("judge_score", {"instructions": "", "messages": [{"content": "Grade it."}]}, "never see the reply"),
        ("judge_score", {"minimum": 10}, "more than the lowest"),
        ("judge_score", {"sampling": {"model": "dearer"}}, "cannot be set here"),
        ("judge_label", {"labels": ["MET", "met"]}, "different labels"),
        ("judge_label", {"passing_labels": ["MEET"]}, "Did you mean “MET”"),
    ],
)
def test_settings_that_cannot_work_are_refused(kind, settings, cause):
    written = {"kind": kind, "judge": {"name": "Ours"}, **SETTINGS[kind], **settings}
    with pytest.raises(Refusal, match=cause):
        validated(RewardSpec, {"terms": [written]}, "reward.toml")
