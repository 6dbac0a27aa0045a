"""Shortcuts must give the numbers of a plain forward pass, one sequence at a time."""

import random
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice

import pytest
import torch
from torch.nn.functional import cross_entropy
from trl.trainer.utils import disable_dropout_in_model

from tests.support import folders
from tests.support.tiny_models import STOP_IDS, save_tiny_model, tiny_model
from workers.engine.architectures import PLAIN_ATTENTION, shareable_length
from workers.engine.forward import model_inputs
from workers.engine.packing import Limits, pack
from workers.engine.transformers_sampler import TransformersSampler
from workers.engine.tree_mask import Tree
from workers.events import StepDone
from workers.pipeline import Lesson, Share
from workers.types import Request, Rollout, Turn

MODELS = [
    *((family, {}) for family in sorted(PLAIN_ATTENTION)),
    ("mistral", {"sliding_window": 4}),
    ("gemma2", {"sliding_window": 4}),
    ("bloom", {}),
    ("mamba", {"state_size": 4}),
]
PROMPTS = [[1, 10, 11, 12, 13, 14, 15], [1, 20, 21]]
CPU = torch.device("cpu")


def plain_logprobs(model, prompt, completion, temperature=1.0):
    with torch.no_grad():
        logits = model(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
    return (logits / temperature).log_softmax(-1)


def lesson(prompt, *completions):
    return Lesson(prompt, [Share(Rollout([Turn(ids, "", True, [0.0] * len(ids))]), 1.0) for ids in completions])


def sample(model, requests, temperature, seed=0, batch_size=5):
    return TransformersSampler(model, frozenset(STOP_IDS), batch_size, nullcontext).sample(requests, temperature, seed)


@pytest.mark.parametrize(("family", "overrides"), MODELS, ids=str)
def test_packed_rows_give_each_completion_its_own_logprobs(family, overrides):
    model = tiny_model(family, **overrides)
    prompt, completions = PROMPTS[0], [[2], [30, 31, 32], [40, 41, 42, 43, 44]]
    limits = Limits(micro_batch_tokens=512, shareable_length=shareable_length(model), hidden_size=64)
    batches = pack([lesson(prompt, *completions)], limits, CPU)
    assert (batches[0].segments_RL is not None) == (family in PLAIN_ATTENTION and not overrides)

    found = {}
    for batch in batches:
        mask = batch.attention_mask(torch.float32)
        shared = {} if mask is None else {"attention_mask": mask, "position_ids": batch.positions_RL}
        with torch.no_grad():
            logprobs = model(batch.token_ids_RL, **shared).logits.flatten(0, 1).log_softmax(-1)
        found |= dict(zip(batch.targets_N.tolist(), logprobs[batch.predictors_N], strict=True))
    for completion in completions:
        ours = torch.stack([found[token] for token in completion])
        torch.testing.assert_close(ours, plain_logprobs(model, prompt, completion), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("family", "overrides"), MODELS, ids=str)
def test_the_sampler_reports_the_logprobs_of_a_plain_forward_pass(family, overrides):
    model = tiny_model(family, **overrides)
    model.generation_config.repetition_penalty = 5.0
    requests = [Request(prompt, limit) for limit in (3, 9, 12, 12) for prompt in PROMPTS]
    for request, drawn in zip(requests, sample(model, requests, temperature=0.8), strict=True):
        expected = plain_logprobs(model, request.token_ids, drawn.token_ids, temperature=0.8)
        assert drawn.logprobs == pytest.approx(expected[range(len(expected)), drawn.token_ids].tolist(), abs=1e-3)
        assert not set(drawn.token_ids[:-1]) & set(STOP_IDS)
        assert drawn.token_ids[-1] in STOP_IDS or len(drawn.token_ids) == request.max_new_tokens


def test_greedy_sampling_equals_generate():
    model = tiny_model()
    for prompt, drawn in zip(PROMPTS, sample(model, [Request(prompt, 12) for prompt in PROMPTS], 0.0), strict=True):
        assert prompt + drawn.token_ids == model.generate(torch.tensor([prompt]), max_new_tokens=12)[0].tolist()


def test_tokens_are_drawn_as_often_as_the_model_says():
    model, count = tiny_model(initializer_range=0.5), 4000
    drawn = sample(model, [Request(PROMPTS[1], 1)] * count, temperature=1.0, batch_size=count)
    shares = torch.tensor([one.token_ids[0] for one in drawn]).bincount(minlength=260) / count
    probabilities = plain_logprobs(model, PROMPTS[1], [0])[0].exp()
    assert probabilities.max() > 0.1
    assert (shares - probabilities).abs().max() < 0.03


def test_a_system_prompt_and_each_prompt_are_computed_once_however_long_the_completions():
    def tokens_computed(prompts, completion_length):
        groups = [lesson(prompt, *[[9] * completion_length] * 8) for prompt in prompts]
        return sum(batch.token_ids_RL.numel() for batch in pack(groups, Limits(10**6, 10**6, 576), CPU))

    assert tokens_computed([[7] * 60], 16) == 60 + 8 * 15
    assert tokens_computed([[7] * 20], 2001) == 20 + 8 * 2000
    assert tokens_computed([[7] * 100 + [own] * 10 for own in (20, 21, 22)], 16) == 100 + 3 * (10 + 8 * 15)


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("family", sorted(PLAIN_ATTENTION))
def test_a_shared_row_gives_the_gradients_of_separate_rows_without_a_dense_mask(family, checkpointing, monkeypatch):
    model = tiny_model(family)
    disable_dropout_in_model(model.train())
    if checkpointing:
        model.gradient_checkpointing_enable()
    system = [1, 5, 6, 7]
    long, short = list(range(30, 180)), [[2], [30, 31, 32], [40, 41]]
    groups = [([*system, 10, 11], [*short, long]), ([*system, 20], short), (system, short)]

    def gradient(loss):
        return torch.cat([one.flatten() for one in torch.autograd.grad(loss, list(model.parameters()))])

    def plain_loss(prompt, completion):
        logits = model(torch.tensor([prompt + completion]), use_cache=False).logits[0, len(prompt) - 1 : -1]
        return cross_entropy(logits, torch.tensor(completion), reduction="sum")

    expected = gradient(sum(plain_loss(prompt, one) for prompt, completions in groups for one in completions))
    monkeypatch.delattr(Tree, "dense")
    (batch,) = pack([lesson(prompt, *completions) for prompt, completions in groups], Limits(512, 10**6, 64), CPU)
    logits = model(**model_inputs(model, batch), use_cache=False).logits[0, batch.predictors_N]
    found = gradient(cross_entropy(logits, batch.targets_N, reduction="sum"))
    assert (found - expected).norm() < 1e-4 * expected.norm()


def test_the_dense_mask_that_a_gpu_or_eager_attention_gets_gives_the_same_numbers():
    model = tiny_model()
    lessons = [lesson([1, 5, 6, own], [30, 31, 32], list(range(40, 180))) for own in (10, 11)]
    (batch,) = pack(lessons, Limits(512, 10**6, 64), CPU)
    by_blocks = model(**model_inputs(model, batch)).logits
    dense = model(**model_inputs(model, replace(batch, masks_densely=True))).logits
    model.set_attn_implementation("eager")
    for logits in (dense, model(**model_inputs(model, batch)).logits):
        torch.testing.assert_close(logits, by_blocks, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(20))
def test_any_step_is_packed_whole_and_within_the_budget(seed):
    chance = random.Random(seed)
    prompts = [[1] * chance.randint(1, 30) + chance.choices([5, 6], k=chance.randint(0, 9)) for _ in range(6)]
    tokens = iter(range(10, 10**6))
    completions = [[list(islice(tokens, chance.randint(1, 20))) for _ in range(4)] for _ in prompts]
    lessons = [lesson(prompt, *group) for prompt, group in zip(prompts, completions, strict=True)]
    batches = pack(lessons, Limits(budget := chance.randint(60, 200), 10**6, 64), CPU)

    assert max(batch.token_ids_RL.numel() for batch in batches) <= budget
    seen = {}
    for batch in batches:
        for place, target in zip(batch.predictors_N.tolist(), batch.targets_N.tolist(), strict=True):
            visible = batch.tree.dense(torch.float32)[0, 0, place] == 0 if batch.tree else slice(place + 1)
            seen[target] = batch.token_ids_RL[0, visible].tolist()
            assert batch.positions_RL[0, visible].tolist() == list(range(len(seen[target])))
    assert seen == {
        token: prompt + completion[:at]
        for prompt, group in zip(prompts, completions, strict=True)
        for completion in group
        for at, token in enumerate(completion)
    }


@pytest.mark.parametrize(("family", "overrides"), MODELS, ids=str)
def test_long_samples_after_a_shared_system_prompt_have_the_logprobs_of_a_plain_forward_pass(family, overrides):
    model, system = tiny_model(family, **overrides), [1, *range(100, 160)]
    lengths = [3, 140, 9] if family == "llama" else [3, 12, 9]  # The cache has to grow past 128.
    requests = [Request(system + prompt[1:], limit) for prompt in PROMPTS for limit in lengths]
    drawn = TransformersSampler(model, frozenset({259}), 64, nullcontext).sample(requests, 1.0, seed=1)
    assert max(len(one.token_ids) for one in drawn) == max(lengths)
    for request, one in zip(requests, drawn, strict=True):
        expected = plain_logprobs(model, request.token_ids, one.token_ids)
        assert one.logprobs == pytest.approx(expected[range(len(expected)), one.token_ids].tolist(), abs=1e-3)


def test_samples_do_not_depend_on_the_size_of_a_sampling_batch():
    model, requests = tiny_model(), [Request(prompt, 12) for prompt in PROMPTS * 4]
    whole, split = ([one.token_ids for one in sample(model, requests, 1.0, batch_size=size)] for size in (8, 3))
    assert whole == split
    assert len(set(map(tuple, whole))) > 4


def test_micro_batches_stay_within_their_budget():
    batches = pack([lesson([7] * 30, *[[9] * 11] * 8)], Limits(64, 10**6, 576), CPU)
    assert max(batch.token_ids_RL.numel() for batch in batches) <= 64
    assert sum(len(batch.targets_N) for batch in batches) == 88


@pytest.mark.parametrize("family", ["gpt2", "gemma3_text", "bloom"])
def test_the_trainer_and_the_sampler_agree_on_other_families(family, tmp_path):
    """At step 1 the policy is still the reference, so a KL above 0 would be a disagreement between the two."""
    folder = folders.train(tmp_path / "run", save_tiny_model(tmp_path / "model", family), steps=1)
    (step,) = folders.events(folder, StepDone)
    assert step.metrics["kl"] < 1e-6
    assert step.metrics["grad_norm"] > 0
