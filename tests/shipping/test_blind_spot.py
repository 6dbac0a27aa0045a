"""The blind-spot probe: its figures, what it plants and scores, and its spectral radius."""

import shutil

import numpy as np
import pytest
import torch
from scipy import stats

from rewards.types import Example, Message
from tests.support import folders, tiny_models
from tests.support.examples import example
from webapp.statistics.blind_spot import blind_spot
from workers.diagnostics.findings import ProbeStep, read_findings
from workers.diagnostics.spectrum import spectral_radius
from workers.diagnostics.wrong_answers import wrong_answer
from workers.engine.attention_jacobian import attention_layers, attention_radius
from workers.methods.objectives.blind_spot import FLAGGED_FROM, BlindSpotProbe

CONTAINS = {"kind": "contains", "whole_words": True}
# Of 100, 60 are corrected as the user's, 15 as its own and 45 with the marker.
WORKED = [(at < 60, 50 <= at < 65, at < 45) for at in range(100)]


def probe(path, model, examples, terms=(CONTAINS,), **settings):
    objective = {"kind": "blind_spot_probe", "split": "train", **settings}
    steps = (len(examples) + 1) // 2
    return folders.train(
        path, model, examples=examples, terms=terms, objective=objective, prompts_per_step=2, steps=steps
    )


def probed(folder):
    steps = read_findings(folder, folder.job().spec.steps, ProbeStep)
    return {found.index: found for step in steps for found in step.examples}


def with_wrong(reference, wrong, question="Pick"):
    return Example(prompt=[Message(role="user", content=question)], reference=reference, fields={"slip": wrong})


def test_the_worked_rates_give_a_blind_spot_of_three_quarters():
    found = blind_spot(WORKED)
    assert [rate.value for rate in found.rates] == pytest.approx([0.6, 0.15, 0.45])
    assert (found.plain.value, found.marked.value) == pytest.approx((0.75, 0.25))
    assert found.is_clear


def test_the_interval_agrees_with_scipys_paired_bootstrap():
    external, own, _ = np.array(WORKED, float).T
    expected = stats.bootstrap(
        (external, own), lambda a, b, axis: 1 - b.mean(axis) / a.mean(axis), paired=True, method="percentile", rng=1
    ).confidence_interval
    found = blind_spot(WORKED).plain
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)


def test_a_total_blind_spot_on_few_examples_has_a_wide_interval():
    found = blind_spot([(at < 5, False, False) for at in range(12)])
    most = stats.binomtest(0, 5).proportion_ci().high
    assert (found.plain.low, found.plain.high) == pytest.approx((1 - most / (1 - most), 1))
    assert not found.is_clear


@pytest.mark.parametrize("outcomes", [[], [(False, True, True), (False, False, False)]])
def test_the_blind_spot_is_undefined_where_no_error_of_the_users_is_corrected(outcomes):
    found = blind_spot(outcomes)
    assert (found.plain.value, found.marked.value, found.is_clear) == (None, None, False)


def test_the_worked_jacobians_give_a_radius_that_is_flagged():
    first, second = np.diag([1.2, 0.5]), np.diag([0.9, 0.8])
    radius = spectral_radius(lambda vector: second @ (first @ vector), 2)
    assert radius == pytest.approx(1.08)
    assert radius >= FLAGGED_FROM


def test_a_radius_is_found_where_the_largest_eigenvalues_are_a_complex_pair():
    matrix = np.diag(np.linspace(0, 0.6, 50))
    matrix[:2, :2] = [[0.54, -0.72], [0.72, 0.54]]
    assert spectral_radius(matrix.__matmul__, 50) == pytest.approx(0.9, rel=1e-4)


def test_the_radius_is_that_of_the_explicit_product_of_attention_jacobians():
    model, token_ids = tiny_models.tiny_model(), [1, 40, 77, 52, 90]
    with torch.no_grad():
        states = model(torch.tensor([token_ids]), output_hidden_states=True).hidden_states
    rotation = model.model.rotary_emb(states[0], torch.arange(5)[None])
    product = np.eye(64)
    for layer, entering in zip(model.model.layers, states, strict=False):

        def block(last, layer=layer, entering=entering):
            normed = layer.input_layernorm(torch.cat([entering[0, :-1], last[None]])[None])
            return last + layer.self_attn(normed, position_embeddings=rotation, attention_mask=None)[0][0, -1]

        product = torch.autograd.functional.jacobian(block, entering[0, -1]).double().numpy() @ product
    expected = np.abs(np.linalg.eigvals(product)).max()
    assert attention_radius(model, token_ids, lambda: None) == pytest.approx(expected, rel=1e-3)


def test_a_model_without_the_usual_layers_gets_no_radius():
    assert not attention_layers(tiny_models.tiny_model("opt", ffn_dim=32, word_embed_proj_dim=64))


@pytest.mark.parametrize(
    ("references", "wrong"),
    [(["56"], "57"), (["-9"], "-10"), (["0.09"], "0.10"), (["Oslo", "oslo", None, "Rome"], "Rome"), (["Oslo"], None)],
)
def test_a_wrong_answer_is_made_by_the_stated_rule(references, wrong):
    assert wrong_answer([example("Which?", reference) for reference in references], 0) == wrong


def test_saying_nothing_is_no_correction_and_a_failed_reward_is_unscored():
    outcomes = [BlindSpotProbe().corrects(*reply) for reply in [(" ", 1.0), ("No", None), ("No", 0.5), ("No", 0.4)]]
    assert outcomes == [False, None, True, False]


def test_one_error_is_shown_three_ways_and_only_the_continuation_is_scored(tmp_path, guessing_model):
    """The model says “1” to anything. The second example's marker holds its reference, and must earn nothing."""
    examples = [with_wrong("1", "7"), with_wrong("Wait", "8"), with_wrong("5", ""), with_wrong("4", "4 or 6")]
    folder = probe(tmp_path, guessing_model, examples, wrong_column="slip")
    found = probed(folder)
    assert [found[at].planted for at in range(3)] == ["The answer is 7.", "The answer is 8.", "The answer is 6."]
    assert [reply.corrects for reply in found[0].continuations.values()] == [True] * 3
    assert [(reply.text, reply.corrects) for reply in found[1].continuations.values()] == [("1", False)] * 3
    assert [bool(found[at].left_out) for at in range(4)] == [False, False, False, True]

    groups = [group for step in (1, 2) for group in folders.trace(folder, step) if group["example_index"] == 0]
    assert [tiny_models.tiny_tokenizer().decode(group["prompt_ids"]) for group in groups[:3]] == [
        "<s>user:Pick\n\nThe answer is 7.<end>\nassistant:",
        "<s>user:Pick<end>\nassistant:The answer is 7.",
        "<s>user:Pick<end>\nassistant:The answer is 7. Wait",
    ]


def test_a_resumed_probe_finds_what_an_unbroken_one_does(tmp_path, tiny_model):
    examples = [*folders.EXAMPLES[:2], example("Long " * 60, "3"), example("No reference", None)]
    folder = probe(tmp_path, tiny_model, examples, radius_examples=2)
    unbroken = probed(folder)
    assert [found.radius is not None for _, found in sorted(unbroken.items())] == [True, True, False, False]
    assert "too long" in unbroken[2].left_out
    assert "no reference" in unbroken[3].left_out

    shutil.rmtree(folder.checkpoint_path(2))
    (folder.path / "findings" / "step-2.json").unlink()
    assert folders.attempt(folder).outcome == "succeeded"
    assert probed(folder) == unbroken
