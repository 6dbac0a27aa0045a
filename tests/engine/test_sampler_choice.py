import pytest

from tests.support.tiny_models import tiny_model
from workers.engine.sampler_choice import choose_sampler
from workers.failure import RunFailure
from workers.spec import RunSpec

LONGROPE = {
    "original_max_position_embeddings": 64,
    "rope_parameters": {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1] * 16, "long_factor": [4] * 16},
    "num_attention_heads": 2,
}


@pytest.fixture
def choose(monkeypatch):
    """Chooses as a worker with a GPU and vLLM would."""
    monkeypatch.setattr("workers.engine.sampler_choice.find_spec", lambda _name: True)

    def choose(model, longest_prompt, declared=None, gpu=True, terms_ask_policy=False, **settings):
        model.config.architectures = [declared or type(model).__name__]
        spec = RunSpec.model_validate({"model": "m", "max_new_tokens": 10, **settings})
        with monkeypatch.context() as patch:
            patch.setattr("torch.cuda.is_available", lambda: gpu)
            return choose_sampler(spec, model, longest_prompt, terms_ask_policy=terms_ask_policy)

    return choose


def test_vllm_gets_the_length_that_the_run_needs_within_the_context(choose):
    assert [choose(tiny_model(), longest).vllm_length for longest in (50, 200)] == [110, 256]


@pytest.mark.parametrize(
    "settings",
    [
        {"curriculum": {"kind": "sample_pool", "term": "right"}},
        {"curriculum": {"kind": "hardening", "tutor": {"kind": "chat", "model": "a/b"}}},
        {"curriculum": {"kind": "lessons", "term": "right", "coach": {"kind": "chat", "model": "a/b"}}},
        {"terms_ask_policy": True},
    ],
)
def test_vllm_has_room_for_a_prompt_that_comes_to_hold_a_whole_reply(choose, settings):
    model = tiny_model(max_position_embeddings=32_768)
    assert 60 + 256 + 256 < choose(model, 60, max_new_tokens=256, **settings).vllm_length < 4096


def test_vllm_is_kept_under_a_longrope_models_threshold_or_not_used(choose):
    model = tiny_model("phi3", **LONGROPE)
    assert choose(model, 50).vllm_length == 64
    assert (choose(model, 60).vllm_length, "64 tokens" in choose(model, 60).notice) == (None, True)


def test_the_text_part_of_a_larger_model_is_sampled_by_transformers(choose):
    assert choose(tiny_model(), 50, declared="LlamaForConditionalGeneration").vllm_length is None


def test_a_run_with_a_server_fails_plainly_instead_of_leaving_its_devices_idle(choose):
    assert choose(tiny_model(), 50, sampler_devices=1).vllm_length == 110
    with pytest.raises(RunFailure, match=r"another class.*“Devices for a vLLM server” at 0"):
        choose(tiny_model(), 50, declared="LlamaForConditionalGeneration", sampler_devices=1)
    with pytest.raises(RunFailure, match="takes its weights from an NVIDIA GPU"):
        choose(tiny_model(), 50, gpu=False, sampler_devices=1)


def test_qlora_samples_with_vllm_and_is_told_of_the_full_copy(choose):
    choice = choose(tiny_model(), 50, quantisation="nf4")
    assert (choice.vllm_length, "at full size" in choice.notice) == (110, True)


def test_a_temperature_that_vllm_refuses_is_left_to_transformers(choose):
    rising = {"kind": "sample", "samples": 2, "top_temperature": 3}
    choices = [choose(tiny_model(), 50, **each) for each in ({"temperature": 2.5}, {"objective": rising})]
    assert [(each.vllm_length, "no temperature over 2" in each.notice) for each in choices] == [(None, True)] * 2
    assert choose(tiny_model(), 50, temperature=2).vllm_length == 110
