import io
import math
import shutil
from statistics import fmean

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from rewards.refusals import Refusal
from tests.support import folders, tiny_models
from tests.support.examples import example
from workers.catalogue import entries
from workers.commands import Stop
from workers.engine import divergences, teachers
from workers.engine.distillation import DistillationAttempt
from workers.events import Evaluated, Notice, Started, StepDone
from workers.folder import Job
from workers.inference.caller import Caller
from workers.inference.preflight import preflight
from workers.inference.requests import Preflight, Split
from workers.methods.objectives.distillation import Distillation

A, B = 68, 69
BY_DOMAIN = [example("One", domain="maths"), example("Two and more", domain=" Code")]


def prepare(path, student, objective, *, rewarded=False, **settings):
    folder = folders.prepare(path, student, recipe="on-policy-distillation", objective=objective, **settings)
    if not rewarded:
        (path / "spec.json").write_text(Job(spec=folder.job().spec).model_dump_json())
    return folder


def distil(path, student, objective, **settings):
    folder = prepare(path, student, objective, **settings)
    finished = folders.attempt(folder)
    assert finished.outcome == "succeeded", finished.reason
    return folder


def metrics(folder):
    return [step.metrics for step in folders.events(folder, StepDone)]


def save(model, folder):
    model.save_pretrained(folder)
    tiny_models.tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def save_coin(folder, chance, other_logits=-40):
    """A model that writes A with this chance and otherwise B, whatever it has read."""
    model = tiny_models.tiny_model("phi")
    model.lm_head.weight.data.zero_()
    model.lm_head.bias.data.fill_(other_logits)[[A, B]] = torch.tensor([chance, 1 - chance]).log()
    return save(model, folder)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """Of another family than the student, and with a padded vocabulary."""
    return str(tiny_models.save_tiny_model(tmp_path_factory.mktemp("teacher"), "qwen3", vocab_size=272, hidden_size=32))


@pytest.mark.parametrize(("kind", "expected"), [("forward", 0.693147), ("reverse", 0.510826), ("mixed", 0.601986)])
def test_nails_worked_example(tmp_path, kind, expected):
    objective = {"teacher": save_coin(tmp_path / "teacher", 0.9), "divergence": kind, "greedy": True}
    folder = distil(tmp_path / "run", save_coin(tmp_path / "student", 0.5), objective, steps=1, max_new_tokens=2)
    (step,) = metrics(folder)
    assert (step["loss"], step["teacher_kl"], step["entropy"]) == pytest.approx(
        (expected, 0.510826, math.log(2)), abs=1e-6
    )
    assert {tuple(group["rollouts"][0]["token_ids"]) for group in folders.trace(folder, 1)} == {(A, A)}
    assert not {"reward", "unscored_share", "tied_share"} & step.keys()


def test_nebulas_worked_example_sends_each_domain_to_its_own_teacher(tmp_path, monkeypatch):
    sure, unsure = save_coin(tmp_path / "sure", 0.9), save_coin(tmp_path / "unsure", 0.6)
    loaded, load = [], teachers.load_model
    monkeypatch.setattr(teachers, "load_model", lambda spec, at: loaded.append(spec.model) or load(spec, at))
    objective = {"teacher": sure, "teachers": {"code": unsure, "law": "never/loaded"}}
    student = save_coin(tmp_path / "student", 0.5)
    folder = distil(tmp_path / "run", student, objective, examples=BY_DOMAIN, steps=2, max_new_tokens=1)
    step = metrics(folder)[0]
    assert (step["loss"], step["teacher_kl/code"]) == pytest.approx((0.265618, 0.020411), abs=1e-6)
    assert loaded == [sure, unsure]
    assert Notice(text="No training example is in the domain “law”.") in folders.events(folder, Notice)


@pytest.mark.parametrize("own", ["sampled", "greedy", "padding"])
@pytest.mark.parametrize(
    # For logits z and p = (0.5, 0.5): ∂/∂z₁ is p₁ - q₁ forward, and p₁p₂ · log(q₂/q₁) in reverse.
    ("kind", "value", "slope"),
    [("forward", 0.693147, -0.4), ("reverse", 0.510826, -0.549306), ("mixed", 0.601986, -0.474653)],
)
def test_sampled_estimators_average_to_the_exact_loss_and_gradient(monkeypatch, own, kind, value, slope):
    count = 100_000
    monkeypatch.setattr(divergences, "_LOGITS_AT_ONCE", count // 2)
    tokens = {"sampled": torch.arange(count) % 2, "greedy": None, "padding": torch.arange(count) % 3}[own]
    for estimator, tolerance in (("exact", 1e-4), ("sampled", 0.01)):
        logits = torch.zeros(2, requires_grad=True)
        objective = Distillation(divergence=kind, estimator=estimator, teacher_temperature=2)
        teacher = 2 * torch.tensor([0.9, 0.1]).log().expand(count, 2)
        generator = torch.Generator().manual_seed(0)
        losses = divergences.divergence(objective, logits.expand(count, 2), teacher, tokens, generator).loss_N
        losses.mean().backward()
        assert (losses.mean().item(), logits.grad[0].item()) == pytest.approx((value, slope), abs=tolerance)
    assert kind == "forward" or losses.std() > 0.5


def test_greedy_rollouts_get_a_fresh_student_sample_for_the_reverse_term(tmp_path):
    objective = {"teacher": save_coin(tmp_path / "teacher", 0.9), "estimator": "sampled", "greedy": True}
    folder = distil(tmp_path / "run", save_coin(tmp_path / "student", 0.5), objective, steps=1, prompts_per_step=64)
    # The greedy token would give log(0.5 / 0.9) = -0.59 every time. The standard error over 512 tokens is 0.05.
    assert metrics(folder)[0]["loss"] == pytest.approx(0.510826, abs=0.15)


@pytest.mark.parametrize(("student_size", "teacher_size", "micro_batch"), [(260, 272, 2048), (320, 260, 16)])
def test_the_loss_is_the_mean_over_the_steps_tokens_however_they_are_batched_or_padded(
    tmp_path, student_size, teacher_size, micro_batch
):
    student = tiny_models.tiny_model(vocab_size=student_size)
    base = save(
        tiny_models.tiny_model("gemma2", vocab_size=teacher_size, final_logit_softcapping=2.0), tmp_path / "base"
    )
    teacher = get_peft_model(AutoModelForCausalLM.from_pretrained(base), LoraConfig(init_lora_weights=False))
    objective = {"teacher": save(teacher, tmp_path / "adapter"), "samples": 4, "teacher_temperature": 0.5}
    settings = {"steps": 1, "micro_batch_tokens": micro_batch, "kl_weight": 9, "updates_per_step": 3}
    folder = distil(tmp_path / "run", save(student, tmp_path / "student"), objective, **settings)

    divergences = []
    for group in folders.trace(folder, 1):
        for rollout in group["rollouts"]:
            tokens, start = torch.tensor([group["prompt_ids"] + rollout["token_ids"]]), len(group["prompt_ids"]) - 1
            ours = student(tokens).logits[0, start:-1, :260].log_softmax(-1)
            theirs = (teacher(tokens.clamp(max=teacher_size - 1)).logits[0, start:-1, :260] / 0.5).log_softmax(-1)
            divergences.append(torch.nn.functional.kl_div(theirs, ours, reduction="none", log_target=True).sum(-1))
    assert len({len(each) for each in divergences}) > 1
    assert metrics(folder)[0]["loss"] == pytest.approx(torch.cat(divergences).mean().item(), rel=1e-4)


@pytest.mark.parametrize(
    ("tuning", "objective"),
    [("lora", {}), ("full", {"divergence": "mixed", "estimator": "sampled", "greedy": True})],
    ids=["nebula", "nail"],
)
def test_the_student_moves_towards_its_teacher(tiny_model, tmp_path, tuning, objective):
    objective = objective | {"teacher": save_coin(tmp_path / "teacher", 0.7, other_logits=-7)}
    settings = {"steps": 8, "prompts_per_step": 16, "max_new_tokens": 3, "learning_rate": 1e-2}
    folder = distil(tmp_path / "run", tiny_model, objective, tuning=tuning, **settings)
    distances = [step["teacher_kl"] for step in metrics(folder)]
    assert distances[-1] < 0.6 * distances[0]


def test_a_stopped_run_resumes_to_the_same_weights_and_a_reward_changes_none(
    tiny_model, teacher, tmp_path, monkeypatch
):
    objective = {"teacher": teacher, "divergence": "mixed", "estimator": "sampled"}
    settings = {"steps": 3, "held_out": BY_DOMAIN, "schedule": "cosine"}
    whole = distil(tmp_path / "whole", tiny_model, objective, **settings)
    folder = prepare(tmp_path / "split", tiny_model, objective, rewarded=True, **settings)
    end_step = DistillationAttempt.end_step
    monkeypatch.setattr(
        DistillationAttempt, "end_step", lambda *given: (folder.commands().append(Stop(attempt=1)), end_step(*given))
    )

    assert folders.attempt(folder).outcome == "stopped"
    assert folder.checkpoint_steps() == [1]
    assert folders.attempt(folder).outcome == "succeeded"
    steps = folders.events(folder, StepDone)
    assert [step.step for step in steps] == [2, 3]
    torch.testing.assert_close(folders.weights(folder, 3), folders.weights(whole, 3), atol=0, rtol=0)
    assert steps[0].metrics["reward"] == pytest.approx(fmean(group.rollouts[0].reward for group in steps[0].groups))
    assert [event.step for number in (1, 2) for event in folders.events(folder, Evaluated, number)] == [0, 3]
    assert not folders.events(whole, Evaluated)


@pytest.mark.parametrize("fault", ["none", "domain", "tokenizer", "context", "missing"])
def test_a_teacher_that_cannot_teach_fails_the_run_before_its_first_step(tiny_model, teacher, tmp_path, fault):
    other = shutil.copytree(teacher, tmp_path / "other")
    if fault == "tokenizer":
        tokenizer = tiny_models.tiny_tokenizer()
        tokenizer.add_tokens(["<think>"])
        tokenizer.save_pretrained(other)
    elif fault == "context":
        tiny_models.save_tiny_model(other, max_position_embeddings=16)
    objective, cause = {
        "none": ({}, "Distillation needs a teacher."),
        "domain": (
            {"teachers": {"maths": teacher}},
            "Training example 2 is in the domain “Code”, and so has no teacher",
        ),
        "tokenizer": (
            {"teacher": str(other)},
            "'<think>' is number 260 in the teacher's, and missing in the student's",
        ),
        "context": ({"teacher": str(other)}, "has a context of 16 tokens"),
        "missing": ({"teacher": str(tmp_path / "gone")}, "A teacher could not be loaded. There is no model in"),
    }[fault]
    folder = prepare(tmp_path / "run", tiny_model, objective, examples=BY_DOMAIN)
    assert cause in folders.attempt(folder).reason
    assert not folders.events(folder, Started)


def test_the_checks_before_a_launch_need_no_reward_and_look_at_each_teacher(tiny_model, teacher, tmp_path):
    def findings(objective):
        folder = prepare(tmp_path, tiny_model, objective)
        splits = [Split(name="training", path=folder.train_path, longest_prompts=[0])]
        return preflight(Preflight(spec=folder.job().spec, splits=splits, groups=2), Caller(io.BytesIO()))

    good = findings({"teacher": teacher})
    assert [one.subject for one in good.findings] == ["Teacher", "Prompt length", "Memory", "Cut off", "Time"]
    assert "teachers 0.0" in good.findings[2].text
    assert [len(group.rollouts) for group in good.groups] == [1, 1]
    bad = findings({"teacher": teacher, "teachers": {"law": str(tmp_path / "gone")}})
    assert [one.level for one in bad.findings if one.subject == "Teacher"] == ["good", "error"]


def test_every_teacher_is_located_and_the_domain_column_is_needed_only_to_choose_one():
    objective = Distillation(teachers={"maths": "a", "code": "b"}, domain_column="task").with_models(str.upper)
    assert (objective.teacher, objective.teachers) == ("", {"maths": "A", "code": "B"})
    assert objective.needs().columns == {"task"}
    assert not Distillation(teacher="a").needs().columns
    with pytest.raises(Refusal, match="Greedy rollouts of a prompt are all the same"):
        Distillation(teacher="a", greedy=True, samples=2).check()


def test_the_catalogues_example_has_something_to_learn_from_its_own_starting_model(tiny_model, tmp_path):
    objective = entries()["on-policy-distillation"].example_run().objective.with_models(lambda _: str(tiny_model))
    (step,) = metrics(distil(tmp_path, tiny_model, objective.model_dump(), steps=1))
    assert step["teacher_kl"] > 0.01
