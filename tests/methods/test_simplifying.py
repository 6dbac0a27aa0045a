import pytest
import torch
from pydantic import ValidationError
from transformers import AutoModel, AutoTokenizer

from rewards import local_models
from rewards.spec import RewardSpec
from tests.support.catalogue import reward_of
from tests.support.examples import example, reward, score_one
from tests.support.judge_server import error, judge_server
from tests.support.replying import assert_a_run_prefers, results_of
from tests.support.stand_ins import stand_in

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = "word,pos,level\nchild,noun,A1\neat,verb,A1\nbig\tA1\ndog A1\nhouse,B1\nhouse,A2\nconsume,B2"
LEVEL = {"kind": "vocabulary_level", "word_list": WORDS}
KEPT, HARD, EASY = "Doctors construct.", "They require food.", "They need food at home."
ROW = example(source=f"{KEPT} {HARD}", level="a2")


def judging(unsupported=(), rating=8):
    def answer(request):
        if len(request.replies) == 1:
            return {"explanation": "It reads well.", "score": rating}
        return {"explanation": "So.", "relation": "neither" if request.replies[1] in unsupported else "supported"}

    return answer


def judged_by(server):
    spec = reward_of("re-right").model_dump()
    terms = [term | {"judge": server.settings()} if "judge" in term else term for term in spec["terms"]]
    return RewardSpec.model_validate(spec | {"terms": terms})


def meaning(server, reply, source):
    return score_one(
        {"kind": "meaning_kept", "model": stand_in(ENCODER), "judge": server.settings()}, reply, source=source
    )


def test_re_rights_worked_example():
    """Of the content words, 2 of 4 are easy, and then 4 of 5. The texts share 4 of their 8 words."""
    with judge_server(judging(unsupported=[EASY])) as server:
        (result,) = results_of(judged_by(server), ROW, f"{KEPT} {EASY}")
    values = {name: score.value for name, score in result.terms.items()}
    assert values == pytest.approx(
        {"vocabulary": 0.3, "meaning": 0.75, "rating": 0.8, "coherence": 0.75, "copying": 0.5}
    )
    assert result.value == pytest.approx(1.70)


@pytest.mark.parametrize(
    ("reply", "share"),
    [
        ("The children ate in their houses.", 1),
        ("The dog’s big, and it doesn't consume 3.", 2 / 3),
        ("Big dog, big dog, big dog consumes.", 2 / 3),
        ("The dog of Okafor eats.", 1),
        ("The dog can **Consume** Photosynthesis.", 1 / 3),
        ("It is.", 0),
    ],
)
def test_only_distinct_content_lemmas_count(reply, share):
    assert score_one(LEVEL, reply).value == pytest.approx(share)


def test_the_originals_names_are_left_out_and_its_share_is_taken_off():
    term = LEVEL | {"source": "source", "level": "A1"}
    assert score_one(term, "A dog eats with Baker.", source="A dog consumes with Baker.").value == 0.5
    assert score_one(term | {"level_column": "level"}, "A dog.", source="A dog.", level="Z9").value is None


def test_text_without_spaces_is_split_at_listed_words():
    chinese = {"levels": ["1", "2"], "level": "1", "word_list": "喜欢,1\n苹果,1\n品尝,2", "language": ""}
    assert score_one(LEVEL | chinese | {"function_words": ["我们"]}, "我们喜欢品尝苹果。").value == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"word_list": "dog,A1\ncat,easy"}, "Line 2, “cat,easy”, must be a word and one of A1"),
        ({"level": "D1"}, "Choose one of the levels"),
        ({"language": "xx"}, "no dictionary for “xx”"),
    ],
)
def test_faulty_settings_are_refused(settings, said):
    with pytest.raises(ValidationError, match=said):
        reward(LEVEL | settings)


def test_bert_score_matches_each_token_with_its_nearest():
    folder = stand_in(ENCODER)
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    one, other = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 1:-1] for text in (HARD, EASY))
    cosines = torch.cosine_similarity(one[:, None], other[None], dim=-1)
    recall, precision = (cosines.max(side).values.mean().item() for side in (1, 0))
    expected = [2 / (1 / recall + 1 / precision), 1]
    assert local_models.bert_scores(folder, [HARD], [EASY, HARD]) == [pytest.approx(expected, abs=1e-4)]


def test_a_split_sentence_is_weighed_whole_and_a_dropped_one_is_missed():
    with judge_server(judging(unsupported=[HARD, KEPT])) as server:
        assert meaning(server, "They eat. They drink.", "They eat and drink.").value == 1
        assert {tuple(request.replies) for request in server.requests} == {
            ("They eat and drink.", "They eat. They drink."),
            ("They eat. They drink.", "They eat and drink."),
        }
        assert meaning(server, KEPT, f"{KEPT} {HARD}").value == 0.5
        assert meaning(server, f"{HARD} {KEPT}", f"{KEPT} {HARD}").value == 1


def test_a_failed_judge_leaves_the_meaning_unscored():
    with judge_server(error(400)) as server:
        assert meaning(server, EASY, HARD).value is None


def test_a_run_ranks_the_simpler_text_above_a_copy(tmp_path):
    with judge_server(judging(unsupported=["It is."])) as server:
        row = example(source="They require food and assistance.", level="A2")
        replies = ["It is.", row.value("source"), "They need food and help."]
        assert_a_run_prefers("re-right", judged_by(server), row, replies, tmp_path)
