"""SELF-EMO: the overlap of weighted sets, and the pool of best samples."""

import shutil

import pytest

from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import example, score_one
from tests.support.guessing import save_guessing_model
from workers.catalogue import entries

TERM = {"kind": "set_overlap", "part": "Emotions"}


def test_the_worked_example_with_its_consistency():
    replies = ["Emotions: joy 0.6, sadness 0.4\nReply: Well.", "Emotions: joy\nReply: Yes!", "..."]
    group = CompletionGroup(example(reference="joy"), [Completion(reply) for reply in replies])
    ((mixed, sure, silent),) = score_groups(entries()["self-emo"].reward, [group])
    assert mixed.terms["overlap"].value == pytest.approx(0.4667, abs=1e-4)
    # The mean is (0.8, 0.2), and each shares 0.8 of 1.2 with it.
    assert [mixed.value, sure.value, silent.value] == pytest.approx([0.7 / 1.5 + 0.09 / 1.3, 1 + 0.09 / 1.3, 0])


@pytest.mark.parametrize(
    "reply",
    [
        "**Emotions:** Joy (60%), *sadness* (40%).\n\nReply: anger",
        "<think>Emotions: anger</think>Emotions：joy ０．６ and sadness ０．４",
        "## Emotions\n- joy: 0,6\n- sadness - 0,4\nReply: Oh.",
        'Here: ```json\n{"emotions": {"joy": 3, "sadness": 2, "fear": 0}, "reply": "Oh"}```',
        '<emotions>[{"label": "joy", "weight": "60%"}, {"label": "sadness", "weight": 0.4}]</emotions>',
        "0.6 joy; 0.4 sadness; 0.6 joy\nOh.",
        "Emotions: Joy: 0.6, Sadness: 0.4. **Reply:** Oh, well",
        "Emotion: joy (0.6) sadness (40%) | Reply: Oh",
        "Emotions:\njoy: 0.6\nsadness: 0.4\nReply: I am 40",
        "**Emotions**\n\n- joy 0.6\n\n- sadness 0.4\n\n**Reply**\nOh",
        '{"emotions": [{"emotion": "joy", "weight": 0.6}, {"Name": "sadness", "Score": 0.4}]}',
        "```\njoy 0.6, sadness 0.4\n```",
    ],
)
def test_a_set_is_read_however_it_is_written(reply):
    assert score_one(TERM, reply, '{"joy": 1}').value == pytest.approx(0.7 / 1.5)


def test_a_number_may_be_part_of_a_label():
    assert score_one({"kind": "set_overlap"}, "type 2 diabetes 0.6", '{"type 2 diabetes": 1}').value == 1


@pytest.mark.parametrize("faulty", ['{"fear": 1, "fear": 2}', '{"fear": NaN}', "[" * 200 + "]" * 200], ids=range(3))
def test_faulty_json_scores_low_and_leaves_its_group_scored(faulty):
    group = CompletionGroup(example(reference="joy"), [Completion(f"Emotions: {faulty}"), Completion("Emotions: joy")])
    ((broken, sound),) = score_groups(entries()["self-emo"].reward, [group])
    assert broken.terms["overlap"].value <= 0.1 / 2.1 + 1e-9
    assert sound.terms["overlap"].value == 1


def test_plain_sets_give_the_jaccard_index_and_naming_everything_does_not_pay():
    jaccard = {"kind": "set_overlap", "smoothing": 0, "normalise": False, "column": "tags"}
    assert score_one(jaccard, "a, b, c", tags=["b", "c", "d"]).value == 0.5
    assert score_one(TERM, "Emotions: joy, sadness, anger, fear, surprise", "joy").value == pytest.approx(0.3 / 1.9)
    assert score_one(TERM, "Emotions: joy -1", "joy").value == 0
    assert score_one(TERM, "Emotions: joy", "").value is None


def test_only_a_best_sample_that_passes_joins_the_next_round_and_a_resume_keeps_it(tmp_path):
    good, middling = "Emotions: joy\nReply: Hooray!", "Emotions: joy 0.6, fear 0.4\nReply: Oh."
    model = save_guessing_model(tmp_path / "model", (middling, good, "Emotions: joy 0.9, fear 0.1\nReply: Good."))
    entry = entries()["self-emo"]
    # Against fear, the best has (0.4 + 0.1) / (1.6 + 0.1), which is below the mark.
    settings = {"examples": [example("Won", "joy"), example("Lost", "fear")], "terms": entry.reward.terms}
    settings |= {"steps": 3, "samples_per_prompt": 12, "max_new_tokens": 2, "checkpoint_every": 1, **entry.settings}
    folder = folders.train(tmp_path / "run", model, **settings)
    shutil.rmtree(folder.checkpoint_path(3))
    assert folders.attempt(folder).outcome == "succeeded"

    drawn = [group for step in (1, 2, 3) for group in folders.trace(folder, step)]
    rounds = [
        sorted([turn["content"] for turn in group["prompt"]] for group in each) for each in (drawn[:2], drawn[2:5])
    ]
    pooled = ["Won", "Hooray!", entry.settings["curriculum"]["follow_up"]]
    assert rounds == [[["Lost"], ["Won"]], [["Lost"], ["Won"], pooled]]
