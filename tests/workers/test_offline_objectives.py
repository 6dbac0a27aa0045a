"""The published worked examples, and what the objectives find in the usual files."""

import json

import pytest
import torch

from tests.support.examples import example
from webapp.importers.opening import Reading, ReadOptions
from webapp.importers.table import Source
from workers.engine.stored_replies import find_pairs, find_replies
from workers.spec import RunSpec


def spec(recipe, **objective):
    return RunSpec.model_validate({"model": "any", "recipe": recipe, "objective": objective})


def turn(role, text):
    return {"role": role, "content": text}


ASKED, YES, NO = turn("user", "Is it?"), turn("assistant", "Yes"), turn("assistant", "No")


@pytest.fixture
def imported(tmp_path):
    def imported(content):
        path = tmp_path / ("data.csv" if isinstance(content, str) else "data.jsonl")
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return list(Reading(Source.at(path), ReadOptions()).rows())

    return imported


@pytest.mark.parametrize(
    ("recipe", "settings", "reward", "expected"),
    [
        ("sft", {}, 0, 2.079442),
        ("dft", {}, 0, 0.693147),
        ("rft", {}, 1, 2.079442),
        ("rft", {}, 0, 0),
        ("rft", {"threshold": 0.5}, 0.5, 2.079442),
        ("rift", {}, 1, 2.079442),
        ("rift", {}, 0, 0.025),
        ("rift", {"normalise_length": True, "negative_reward": -1}, 0, 0.125**0.5),
    ],
)
def test_the_loss_of_a_reply_whose_tokens_have_a_half_and_a_quarter(recipe, settings, reward, expected):
    objective = spec(recipe, **settings).objective
    logprobs, mask = torch.tensor([[0.5, 0.25, 0.9]]).log(), torch.tensor([[1.0, 1.0, 0.0]])
    loss = objective.reply_loss(logprobs, mask, torch.tensor(objective.coefficients([reward])))
    assert loss.item() == pytest.approx(expected, abs=1e-6)


def test_offline_grpo_compares_the_replies_to_a_prompt_wherever_they_are():
    scored = [("A", 1), ("B", 1), ("A", 0), ("A", "0"), ("B", True), ("A", 0), ("A", None)]
    examples = [example(prompt, completion="Reply", reward=reward) for prompt, reward in scored]
    found = find_replies(examples, spec("offline-grpo").objective)
    assert [stored.coefficient for stored in found.usable] == pytest.approx([0.85, 0.1, -0.15, -0.15, 0.1, -0.15])
    assert found.skipped == {"no number in “reward”": 1}


@pytest.mark.parametrize(("settings", "expected"), [({}, 0.598139), ({"beta": 0.5, "nll_weight": 1}, 0.813262)])
def test_the_loss_of_dpo_and_of_coact(settings, expected):
    logprobs, reference = torch.tensor([[-10.0, -12.0]]), torch.tensor([[-11.0, -11.0]])
    measured = spec("dpo", **settings).objective.measure(logprobs, reference, pairs=1, chosen_tokens=20)
    assert measured["loss"].item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("epochs", "examples", "steps"), [(0, 9, 30), (2, 9, 6), (1.1, 200, 55), (0.01, 1, 1)])
def test_epochs_decide_the_steps(epochs, examples, steps):
    assert spec("sft", epochs=epochs).sized_for(examples).steps == steps


@pytest.mark.parametrize(
    "content",
    [
        {"messages": [ASKED, YES]},
        {"conversations": [{"from": "human", "value": "Is it?"}, {"from": "gpt", "value": "Yes"}]},
        {"prompt": "Is it?", "completion": "Yes"},
        {"prompt": [ASKED], "completion": [YES]},
        {"prompt": [ASKED], "completion": [turn("assistant", [{"type": "text", "text": "Yes"}])]},
        {"instruction": "Is it?", "input": "", "output": "Yes"},
        "question,response\nIs it?,Yes\n",
        {"messages": [ASKED, YES], "answer": "y"},
        {"problem": "Is it?", "solution": "Yes", "answer": "y"},
        "prompt,completion,label\nIs it?,No,false\nIs it?,Yes,true\n",
    ],
)
def test_the_usual_sft_files_are_understood(imported, content):
    (stored,) = find_replies(imported(content), spec("sft").objective).usable
    assert ([message.content for message in stored.example.prompt], stored.replies) == (["Is it?"], ("Yes",))


@pytest.mark.parametrize(
    ("content", "replies"),
    [
        ({"prompt": "Is it?", "chosen": "Yes", "rejected": "No"}, ("Yes", "No")),
        ({"prompt": "Is it?", "chosen": "Is it? Yes", "rejected": "Is it? No"}, ("Is it? Yes", "Is it? No")),
        ({"prompt": [ASKED], "chosen": [YES], "rejected": [NO]}, ("Yes", "No")),
        ({"prompt": "Is it?", "chosen": [ASKED, YES], "rejected": [ASKED, NO]}, ("Yes", "No")),
        ({"chosen": [ASKED, YES], "rejected": [ASKED, NO]}, ("Yes", "No")),
        ({"input": {"messages": [ASKED]}, "preferred_output": [YES], "non_preferred_output": [NO]}, ("Yes", "No")),
        ({"chosen": "Is it? Yes", "rejected": "Is it? No"}, (" Yes", " No")),
        (
            {
                "conversations": [{"from": "human", "value": "Is it?"}],
                "chosen": {"from": "gpt", "value": "Yes"},
                "rejected": {"from": "gpt", "value": "No"},
            },
            ("Yes", "No"),
        ),
        (f'prompt,Chosen,Rejected\nIs it?,"{[YES]}","{[NO]}"\n', ("Yes", "No")),
    ],
)
def test_the_usual_preference_files_are_understood(imported, content, replies):
    examples = imported(content)
    (stored,) = find_pairs(examples).usable
    assert ([message.content for message in stored.example.prompt], stored.replies) == (["Is it?"], replies)
    assert find_replies(examples, spec("sft").objective).usable[0].replies == replies[:1]


@pytest.mark.parametrize(("recipe", "of_a_wrong_reply"), [("rft", 0), ("rift", -0.2)])
def test_full_marks_that_rounding_left_short_of_one_are_correct(recipe, of_a_wrong_reply):
    assert spec(recipe).objective.coefficients([0.7 + 0.2 + 0.1, 0.999]) == [1, of_a_wrong_reply]
