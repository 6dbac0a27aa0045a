"""A teacher's KL beside the policy gradient, and the terms for answers that cross languages."""

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM

from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders, ranks
from tests.support.examples import example, reward, score_one
from tests.support.judge_server import judge_server
from tests.support.tiny_models import save_tiny_model, tiny_tokenizer
from workers.catalogue import entries
from workers.engine.teacher_pass import _reverse_kl
from workers.events import StepDone

GERMAN, ENGLISH = "Die Bibliothek ist am Montag geschlossen.", "The library is closed on Mondays."


def test_the_worked_example():
    terms = [term.model_dump() for term in entries()["tr-rag"].reward.terms]
    with judge_server({"explanation": "Mostly.", "score": 4}) as server:
        terms[2]["judge"] = server.settings()
        group = CompletionGroup(example(reference="abcdef", language="de"), [Completion(f"{GERMAN} abcdx")])
        ((result,),) = score_groups(reward(*terms), [group])
    assert [score.value for score in result.terms.values()] == pytest.approx([1, 0.5, 0.8])
    assert result.value == pytest.approx(0.766667, abs=1e-5)
    student, teacher = torch.tensor([[[0.5, 0.5]], [[0.9, 0.1]]]).log()
    assert _reverse_kl(student, teacher).item() == pytest.approx(0.510826, abs=1e-5)


@pytest.mark.parametrize(
    ("reply", "reference", "settings", "expected"),
    [
        ("abcdx", "abcdef", {}, 0.5),
        ("abcdx", "abcdef", {"measure": "f1"}, 4 / 7),
        ("aaa", "aaaaa", {}, 1 / 3),
        ("ＳＴＲＡＳＳＥ  12", "Straße 12", {}, 1),
        ("首都は東京です", "東京", {}, 1),
        ("<think>abcdef</think>", "abcdef", {}, 0),
    ],
)
def test_character_overlap(reply, reference, settings, expected):
    assert score_one({"kind": "character_overlap", **settings}, reply, reference).value == pytest.approx(expected)


def test_the_language_is_the_questions_or_a_columns():
    def value(reply, **settings):
        fields = {
            "prompt": "An welchem Tag ist die Bibliothek geschlossen?",
            "asked": ENGLISH,
            "code": "EN_gb",
            "sum": "1+1",
        }
        return score_one({"kind": "language_match", **settings}, reply, **fields).value

    assert [value(reply) for reply in (GERMAN, ENGLISH, "42", f"<think>{ENGLISH * 9}</think>{GERMAN}")] == [1, 0, 0, 1]
    assert [value(ENGLISH, column="asked"), value(ENGLISH, column="code", column_holds="code")] == [1, 1]
    assert [value(ENGLISH, column="sum"), value(ENGLISH, column="sum", column_holds="code")] == [None, None]


@pytest.mark.parametrize("terms", [(), [{"kind": "regex", "pattern": "never written"}]], ids=["varied", "tied"])
def test_the_gradient_is_the_policy_gradient_plus_beta_times_that_of_the_kl(tiny_model, tmp_path, terms):
    teacher = save_tiny_model(tmp_path / "teacher", hidden_size=32, vocab_size=264)  # Padded past the tokenizer.
    settings = {"steps": 2, "checkpoint_every": 1, "temperature": 0.7, "max_grad_norm": 1e6, "micro_batch_tokens": 64}
    penalties = [{"kind": "teacher_kl", "teacher": str(teacher), "beta": 0.3}]
    folder = folders.prepare(tmp_path / "run", tiny_model, terms, penalties=penalties, **settings)
    with ranks.watched(folder):
        assert folders.attempt(folder).outcome == "succeeded"

    student = AutoPeftModelForCausalLM.from_pretrained(folder.checkpoint_path(1), is_trainable=True)
    frozen, losses, kls = AutoModelForCausalLM.from_pretrained(teacher), [], []
    for group in folders.trace(folder, 2):
        for rollout in group["rollouts"]:
            prompt, reply = group["prompt_ids"], rollout["token_ids"]
            ours, theirs = (
                model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1, :260]
                for model in (student, frozen)
            )
            kls.append(
                torch.distributions.kl_divergence(
                    *(torch.distributions.Categorical(logits=each) for each in (ours, theirs))
                )
            )
            losses.append(-rollout["advantage"] * (ours / 0.7).log_softmax(-1)[range(len(reply)), reply])
    (torch.cat(losses).mean() + 0.3 * torch.cat(kls).mean()).backward()
    expected = torch.cat([weights.grad.flatten() for weights in student.parameters() if weights.requires_grad])
    assert (ranks.gradients(folder)[1] - expected).norm() < 1e-3 * expected.norm()
    charted = folders.events(folder, StepDone)[1].metrics["teacher_kl"]
    assert charted == pytest.approx(torch.cat(kls).mean().item(), rel=1e-3)


def test_a_teacher_with_another_tokenizer_fails_the_run_with_the_reason(tiny_model, tmp_path):
    teacher, tokenizer = save_tiny_model(tmp_path / "teacher"), tiny_tokenizer()
    tokenizer.add_tokens(["extra"])
    tokenizer.save_pretrained(teacher)
    folder = folders.prepare(tmp_path / "run", tiny_model, penalties=[{"kind": "teacher_kl", "teacher": str(teacher)}])
    assert "has another tokenizer" in folders.attempt(folder).reason
