"""The entailment term, with a scripted endpoint and with a real, tiny entailment model."""

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from rewards.sentences import sentences_of
from tests.support.judge_server import error, judge_server
from tests.support.judged import scores, values
from tests.support.tiny_judges import save_tiny_entailment_model

EVIDENCE = "The shop is open. It sells maps."


def by_quotation(request):
    text, claim = request.replies
    relation = "supported" if claim in text else "contradicted" if "shut" in claim else "neither"
    return {"explanation": "By what it says.", "relation": relation}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1, 0, 1, 0]),
        ({"direction": "reply_to_text"}, [0, 0, 1, 0]),
        ({"direction": "both"}, [0, 0, 1, 0]),
        ({"direction": "both", "relation": "does_not_support"}, [1, 1, 0, 0]),
        ({"direction": "both", "relation": "contradicts"}, [0, 1, 0, 0]),
        ({"direction": "both", "relation": "does_not_contradict"}, [1, 0, 1, 0]),
        ({"by": "sentence"}, [1, 0.5, 1, 0]),
        ({"by": "sentence", "over_sentences": "lowest"}, [1, 0, 1, 0]),
        ({"by": "sentence", "over_sentences": "highest"}, [1, 1, 1, 0]),
        ({"by": "sentence", "direction": "reply_to_text"}, [0.5, 0.5, 1, 0]),
    ],
)
def test_relations_directions_and_sentences(settings, expected):
    replies = "<think>Is it shut?</think>It sells maps.", "The shop is shut. It sells maps.", EVIDENCE, " … "
    with judge_server(by_quotation) as server:
        term = {"kind": "entailment", "judge": server.settings(), "text": "{{item.evidence}}", **settings}
        assert values(term, *replies, evidence=EVIDENCE) == expected


def test_a_fault_of_the_dataset_or_the_judge_is_unscored():
    with judge_server(error(400)) as server:
        term = {"kind": "entailment", "judge": server.settings(max_attempts=1)}
        assert [values(term, "Yes.", reference=reference) for reference in (None, " ", "No.")] == [[None]] * 3
        assert {tuple(request.replies) for request in server.requests} == {("No.", "Yes.")}


def test_a_local_model_gives_the_probabilities_of_plain_transformers(tmp_path):
    folder = save_tiny_entailment_model(tmp_path)
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        contradiction, _, support = model(**tokenizer(EVIDENCE, "Never shut", return_tensors="pt")).logits[0].softmax(0)
    term = {"kind": "entailment", "judge": {"model": str(folder)}}
    assert values(term, "Never shut", reference=EVIDENCE) == [pytest.approx(float(support), abs=1e-5)]
    denying = term | {"relation": "contradicts"}
    assert values(denying, "Never shut", reference=EVIDENCE) == [pytest.approx(float(contradiction), abs=1e-5)]
    assert values(term, "語 and more " * 60, reference=EVIDENCE)[0] is not None  # Length is no way to escape a score.


def test_a_model_with_two_labels_cannot_find_contradictions(tmp_path):
    folder = save_tiny_entailment_model(tmp_path, ("entailment", "not_entailment"))
    term = {"kind": "entailment", "judge": {"model": str(folder)}}
    assert 0 < values(term, "Open", reference=EVIDENCE)[0] < 1
    (score,) = scores(term | {"relation": "contradicts"}, "Open", reference=EVIDENCE)
    assert (score.value, "no label for contradiction" in score.explanation) == (None, True)


def test_sentences():
    text = "Dr. Lee paid 3.50 for it. “Why?” she asked!\n1. First\n---\n好。不好！"
    assert sentences_of(text) == ["Dr. Lee paid 3.50 for it.", "“Why?”", "she asked!", "1. First", "好。", "不好！"]
    assert sentences_of("One. Two. Three. Four.", most=2) == ["One. Two.", "Three. Four."]
