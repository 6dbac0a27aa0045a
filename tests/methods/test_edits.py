"""Replies that are lists of edits, and the classifier that reads the edited text."""

import json

import pytest
import torch
from pydantic import ValidationError
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from rewards import local_models
from rewards.editing.edits import Original
from rewards.editing.patterns import operations
from rewards.spec import RewardSpec
from tests.support.catalogue import reward_of
from tests.support.examples import example, reward, score_one
from tests.support.replying import assert_a_run_prefers, results_of
from tests.support.stand_ins import stand_in
from tests.support.tiny_judges import save_tiny_entailment_model

SOURCE = "Your plan is stupid. It would cost a damn fortune to build."
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SMALL = (1, "stupid", "risky")
SWEEPING = (2, "It would cost a damn fortune to build", "Building it could be rather dear for everyone here")


def edits(*given):
    return json.dumps([dict(zip(("sentence", "span", "replacement"), edit, strict=True)) for edit in given])


def lenient(classifier=None):
    """The entry, with thresholds that leave no verdict to a random model."""
    spec = reward_of("human-like-editing").model_dump()
    similarity, fluency, _, _, overall = spec["terms"]
    similarity["threshold"], fluency["tolerance"] = -1, 100
    overall["model"] = classifier or overall["model"]
    return RewardSpec.model_validate(spec)


def test_the_worked_example(tmp_path):
    folder = save_tiny_entailment_model(tmp_path, labels=("NEGATIVE", "POSITIVE"))
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([0.3, 0.7]).log()
    model.save_pretrained(folder)

    replies = [edits(SMALL, SWEEPING), edits(SWEEPING), edits(SMALL, (3, "stupid", "risky")), "[]"]
    both, none_passes, misplaced, empty = results_of(lenient(str(folder)), example(source=SOURCE), *replies)
    assert [both.terms["local"].value, both.terms["global"].value] == pytest.approx([0.8333, 0.7], abs=1e-4)
    assert both.value == pytest.approx(0.7267, abs=1e-4)
    assert both.terms["local"].extracted == "Your plan is risky. It would cost a damn fortune to build."
    assert [none_passes.value, misplaced.value, empty.value] == pytest.approx([0.2 * 2 / 3, 0.1 + 0.56, 0])


@pytest.mark.parametrize(
    ("reply", "valid", "edited"),
    [
        (f"Sure:\n```json\n{edits((1, 'is', 'was'), (2, 'damn', ''))}\n```", 2, "This was bad.\n\nA shame."),
        ('{"edits": [{"Sentence": "2", "span": "damn ", "replacement": ""}]}', 1, "This is bad.\n\nA shame."),
        ('{"sentence": 1, "span": "bad", "replacement": "odd", "why": ["rude"]}', 1, "This is odd.\n\nA damn shame."),
        ('[[1, "This", "That one"], [1, "bad", "odd"]]', 2, "That one is odd.\n\nA damn shame."),
        (edits((1, "bad", "odd"), (1, "bad", "odd"), (1, "is bad", "hurts")), 1, "This is odd.\n\nA damn shame."),
        (edits((1, "bad", "bad "), (0, "damn", ""), (1, "damn", ""), (1, "", "x"), (True, "bad", "x")), 0, None),
    ],
)
def test_edits_are_placed_and_applied(reply, valid, edited):
    original = Original.of(example(source="This is bad.\n\nA damn shame."), "source")
    placed = [edit for edit in original.edits_in(reply) if edit]
    assert len(placed) == valid
    assert original.with_edits(placed) == (edited or original.text)


def test_conformity_is_learnt_from_the_examples():
    assert operations("It is a bad plan.", "It is not a very good plan.") == [
        "keep",
        "insert 1",
        "keep",
        "replace 2",
        "keep",
    ]
    term, reply = {"kind": "edit_conformity", "column": "edits"}, edits(SMALL, SMALL, (2, "damn", ""))
    replacing, deleting = ["A bad idea. => A poor idea."] * 5, [["A damn shame.", "A shame."]] * 5
    assert json.loads(score_one(term, reply, source=SOURCE, edits=replacing).extracted)[0]["span"] == "stupid"
    assert score_one(term, reply, source=SOURCE, edits=deleting).extracted == edits((2, "damn", ""))
    assert score_one(term, reply, source=SOURCE, edits=deleting[:4]).value is None
    with pytest.raises(ValidationError, match="Give at least 5"):
        reward({"kind": "edit_conformity"})


def test_fluency_is_the_rise_in_a_language_models_loss():
    folder = stand_in("distilbert/distilgpt2")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    def loss(text):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)]])
        return model(ids, labels=ids).loss.item()

    rise = loss("Your plan is risky.") - loss("Your plan is stupid.")
    term = {"kind": "edit_fluency", "model": folder}
    values = [score_one(term | {"tolerance": rise + by}, edits(SMALL), source=SOURCE).value for by in (-1e-3, 1e-3)]
    assert values == [0, 1]


def test_fluency_may_be_a_classifiers_verdict():
    term = {"kind": "edit_fluency", "model": stand_in(CLASSIFIER)}
    values = [
        score_one(term | {"label": label}, edits(SMALL), source=SOURCE).value for label in ("positive", "negative")
    ]
    assert sorted(values) == [0, 1]


def test_similarity_is_that_of_the_sentence_before_and_after():
    model = stand_in("sentence-transformers/all-MiniLM-L6-v2")
    cosine = score_one(
        {"kind": "similarity", "metric": "cosine", "model": model}, "Your plan is risky.", SOURCE[:20]
    ).value
    term = {"kind": "edit_similarity", "model": model}
    values = [score_one(term | {"threshold": cosine + by}, edits(SMALL), source=SOURCE).value for by in (-1e-4, 1e-4)]
    assert values == [1, 0]


def test_the_classifier_agrees_with_transformers_and_takes_a_long_texts_worst_part():
    folder = stand_in(CLASSIFIER)
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    negative, positive = model(**tokenizer(SOURCE, return_tensors="pt")).logits.softmax(-1)[0].tolist()
    term = {"kind": "text_classifier", "model": folder, "label": "negative"}
    assert score_one(term, f"<think>Hm.</think>{SOURCE}").value == pytest.approx(negative, abs=1e-5)
    assert score_one(term | {"avoid": True}, SOURCE).value == pytest.approx(positive, abs=1e-5)
    assert score_one(term | {"avoid": True}, " ").value == 0
    assert "It has NEGATIVE, POSITIVE" in score_one(term | {"label": "rude"}, SOURCE).explanation

    (parts,) = local_models.label_probabilities(folder, [SOURCE * 6], "negative")
    assert len(parts) == 3
    assert score_one(term | {"avoid": True}, SOURCE * 6).value == pytest.approx(1 - max(parts))


def test_a_term_that_checks_no_edits_is_refused_as_a_check():
    spec = reward({"kind": "length"}, {"kind": "accepted_edits", "checks": ["length"]})
    assert "“length” is not a term that checks edits" in results_of(spec, example(source=SOURCE), edits(SMALL))[0].error


def test_a_run_ranks_the_small_edit_highest(tmp_path):
    replies = ["Nothing.", edits(SWEEPING), edits(SMALL)]
    assert_a_run_prefers("human-like-editing", lenient(), example(source=SOURCE), replies, tmp_path)
