"""The faster layers must give what PEFT's and torch's own give."""

from contextlib import nullcontext
from copy import deepcopy

import pytest
import torch
from peft import LoraConfig, get_peft_model

from tests.support.tiny_models import STOP_IDS, tiny_model
from workers.engine import frozen_head
from workers.engine.linear_layers import sampling_copy, speed_up
from workers.engine.transformers_sampler import TransformersSampler
from workers.types import Request

PROMPT = [1, 10, 11, 12]


def adapted_model():
    wide = tiny_model("qwen2", hidden_size=256, intermediate_size=256, head_dim=64, initializer_range=0.05)
    return get_peft_model(wide, LoraConfig(r=4, lora_alpha=8, target_modules="all-linear", init_lora_weights=False))


@pytest.mark.parametrize("adapter", [True, False])
def test_the_sampling_copy_has_the_adapter_in_it_and_leaves_the_model_as_it_was(adapter):
    plain = adapted_model()
    fast = deepcopy(plain)
    speed_up(fast)
    sampler = TransformersSampler(fast.get_base_model(), frozenset(STOP_IDS), 8, nullcontext)
    with nullcontext() if adapter else fast.disable_adapter():
        samples = sampler.sample([Request(PROMPT, 12)] * 8, 1.0, seed=0)
    with torch.no_grad(), nullcontext() if adapter else plain.disable_adapter():
        for sample in samples:
            logits = plain(torch.tensor([PROMPT + sample.token_ids])).logits[0, len(PROMPT) - 1 : -1]
            expected = logits.log_softmax(-1)[range(len(logits)), sample.token_ids]
            assert sample.logprobs == pytest.approx(expected.tolist(), abs=1e-4)

    for model in (plain, fast):
        model(torch.tensor([PROMPT])).logits.square().mean().backward()
    for theirs, ours in zip(plain.parameters(), fast.parameters(), strict=True):
        assert torch.equal(theirs, ours)
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-3)


def test_a_sampling_that_is_abandoned_leaves_no_stale_copy_behind():
    def stop():
        raise InterruptedError

    model = adapted_model()
    with pytest.raises(InterruptedError):
        TransformersSampler(model.get_base_model(), frozenset(), 8, nullcontext, stop).sample(
            [Request(PROMPT, 12)] * 8, 1.0, seed=0
        )
    assert [name for name, layer in model.named_modules() if "forward" in vars(layer)] == []


def test_bfloat16_gives_nearly_what_peft_does():
    plain = adapted_model()
    plain.get_base_model().to(torch.bfloat16)
    for weights in plain.parameters():
        weights.data = weights.data.float() if weights.requires_grad else weights.data
    fast = deepcopy(plain)
    speed_up(fast)
    gradients = []
    for model in (plain, fast):
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(torch.tensor([PROMPT]), labels=torch.tensor([PROMPT])).loss
        loss.backward()
        gradients.append(torch.cat([one.grad.flatten() for one in model.parameters() if one.requires_grad]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.995


@pytest.mark.parametrize("shares", [(1.0, None), (None, 1.0), (1.0, 0.3)])
def test_the_frozen_head_has_the_values_and_gradients_of_a_softmax(shares, monkeypatch):
    monkeypatch.setattr(frozen_head, "_CHUNK_LOGITS", 3 * 300)
    torch.manual_seed(0)
    hidden, weight, targets = torch.randn(10, 256, requires_grad=True), torch.randn(300, 256) / 8, torch.arange(10)
    logits = hidden.double() @ weight.double().T / 0.7
    distribution = torch.distributions.Categorical(logits=logits)
    expected = distribution.log_prob(targets), distribution.entropy()
    found = frozen_head.logprobs_and_entropy(hidden, weight, targets, 0.7)

    def gradient(outputs):
        weighted = ((share * one * targets).sum() for share, one in zip(shares, outputs, strict=True) if share)
        return torch.autograd.grad(sum(weighted), hidden)[0]

    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0, check_dtype=False)
    torch.testing.assert_close(gradient(found), gradient(expected), atol=1e-4, rtol=0)


def test_a_layer_that_is_given_no_tokens_gives_none_back():
    layer = torch.nn.Linear(256, 300)
    speed_up(layer)
    layer(torch.empty(2, 0, 256)).sum().backward()
    assert not layer.weight.grad.any()
    with torch.no_grad(), sampling_copy(layer, rows=8, new_tokens=8):
        assert layer(torch.empty(2, 0, 256)).shape == (2, 0, 300)
