"""Terms that compare a reply's likelihood under two models, or after two prompts."""

import math

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM

from rewards.components.prompt_dependence import PromptDependence
from rewards.context import StepContext
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import example, reward
from tests.support.tiny_models import tiny_tokenizer
from workers.catalogue import entries


class Scripted:
    """Gives these probabilities, in turn."""

    def __init__(self, *probabilities):
        self._left = iter(probabilities)

    def logprobs(self, replies, untrained=False):
        return [list(map(math.log, next(self._left)))]

    def logprobs_under(self, model, replies):
        return self.logprobs(replies)


def result_of(spec, *probabilities, reply="go"):
    context = StepContext()
    context.policy = Scripted(*probabilities)
    group = CompletionGroup(example("Plan it. Be quick.", "go", constraints="Be quick."), [Completion(reply)])
    return score_groups(spec, [group], context)[0][0]


def test_the_worked_example_of_information_gain():
    probabilities = (0.9, 0.2), (0.9, 0.02)
    assert result_of(entries()["tcer"].reward, *probabilities).value == pytest.approx(0.9210, abs=1e-4)
    assert result_of(entries()["tcer"].reward, *probabilities, reply=" ").value == 0
    ungated = reward({"kind": "information_gain", "gate_power": 0, "confidence_weight": 1})
    assert result_of(ungated, *probabilities).value == pytest.approx(math.log(10 * 0.9 * 0.2) / 2)


def test_the_worked_example_of_prompt_dependence():
    result = result_of(entries()["carl"].reward, (0.8, 0.5, 0.3, 0.9), (0.4, 0.5, 0.6, 0.3))
    assert (result.terms["dependence"].value, result.value) == pytest.approx((0.274653, 1.027465), abs=1e-5)
    assert result_of(entries()["carl"].reward, (0.9,), (0.001,)).value == pytest.approx(1.1)


@pytest.mark.parametrize(
    ("prompt", "cell", "holds", "expected"),
    [
        ("Plan it. No  cars. Go.", "no cars.", "text_to_remove", "Plan it. Go."),
        ("Plan:\n- No cars\n- By noon\nGo.", '["No cars", "By noon"]', "text_to_remove", "Plan:\nGo."),
        ("No cars. Plan it. By noon.", "No cars.\n\nBy noon.", "text_to_remove", "Plan it."),
        ("Plan. No cars. By noon.", "['No cars.', 'By noon.']", "text_to_remove", "Plan."),
        ("Take a vegan van", "van", "text_to_remove", "Take a vegan"),
        ("Caravan by van", "van", "text_to_remove", "Caravan by"),
        ("请安排行程不要开车", "不要开车", "text_to_remove", "请安排行程"),
        ("Plan it. No cars.", "Plan it.", "stripped_prompt", "Plan it."),
        ("Plan it. No cars.", [{"role": "user", "content": "Plan."}], "stripped_prompt", "Plan."),
    ],
)
def test_a_prompt_is_stripped(prompt, cell, holds, expected):
    (message,) = PromptDependence(column_holds=holds).stripped(example(prompt, constraints=cell))
    assert message.content == expected


def test_a_constraint_that_is_not_in_the_prompt_is_unscored_and_none_at_all_does_not_apply():
    missing, empty = (PromptDependence().stripped(example("Plan it.", constraints=cell)) for cell in ("No cars", []))
    assert (missing.value, missing.applicable, empty.applicable) == (None, True, False)
    assert "“No cars”" in missing.explanation


@torch.no_grad()
def plainly(model, prompt, reply):
    return (
        model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)[range(len(reply)), reply]
    )


@pytest.fixture(scope="module")
def adapter(tiny_model, tmp_path_factory):
    return folders.train(tmp_path_factory.mktemp("earlier"), tiny_model, steps=1, learning_rate=0.02).output_path()


@pytest.mark.parametrize("case", ["from the adapter", "named, and full", "evaluation"])
def test_a_run_is_rewarded_by_the_gain_of_models_that_stay_frozen(tiny_model, adapter, tmp_path, case):
    model, term, settings = {
        "from the adapter": (adapter, {}, {}),
        "named, and full": (tiny_model, {"specialist": str(adapter)}, {"tuning": "full"}),
        "evaluation": (adapter, {}, {"objective": {"kind": "assess", "split": "train"}}),
    }[case]
    terms = [{"kind": "information_gain", **term}]
    folder = folders.train(tmp_path, model, terms=terms, steps=2, learning_rate=0.01, **settings)
    models = AutoPeftModelForCausalLM.from_pretrained(adapter), AutoModelForCausalLM.from_pretrained(tiny_model)
    for group in folders.trace(folder, 2):
        for rollout in group["rollouts"]:
            log_p, log_q = (plainly(each, group["prompt_ids"], rollout["token_ids"]) for each in models)
            gain = ((1 - log_p.exp()) * (log_p - log_q)).mean().item()
            assert abs(gain) > 1e-3
            assert rollout["reward"] == pytest.approx(gain if rollout["text"].strip() else min(gain, 0), abs=1e-4)


def test_dependence_on_the_constraints_separates_replies_that_the_task_leaves_tied(tiny_model, tmp_path):
    examples = [example("Plan a trip. No cars.", "Walk", constraints=["No cars."])]
    terms = [{"kind": "exact_match"}, {"kind": "prompt_dependence", "limit": 9}]
    folder = folders.train(tmp_path, tiny_model, terms=terms, examples=examples, steps=2, checkpoint_every=1)
    model, chat = (
        AutoPeftModelForCausalLM.from_pretrained(folder.checkpoint_path(1)),
        [{"role": "user", "content": "Plan a trip."}],
    )
    stripped = tiny_tokenizer().apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    group = folders.trace(folder, 2)[0]
    for rollout in group["rollouts"]:
        reply = rollout["token_ids"]
        gap = (plainly(model, group["prompt_ids"], reply) - plainly(model, stripped, reply)).mean().item()
        expected = {"exact_match": 0, "prompt_dependence": gap if rollout["text"].strip() else min(gap, 0)}
        assert {name: score["value"] for name, score in rollout["terms"].items()} == pytest.approx(expected, abs=1e-4)
    assert any(rollout["advantage"] for rollout in group["rollouts"])
