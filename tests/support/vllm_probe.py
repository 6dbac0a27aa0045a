"""Trains with vLLM, and writes what it answered beside what plain transformers answers from the saved weights."""

import json
import sys
from pathlib import Path

import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM

from tests.support import folders
from workers.engine.attempt import Attempt
from workers.events import Started, StepDone


def greedy(model, prompts, limit):
    return [model.generate(torch.tensor([ids]), max_new_tokens=limit)[0, len(ids) :].tolist() for ids in prompts]


def wipe_weights_on_sleep(generation):
    """vLLM cannot sleep on a CPU. On a GPU, the sleep that TRL asks for discards the weights, so this does."""

    def sleep(level):
        for weights in generation.llm.llm_engine.model_executor.driver_worker.model_runner.model.parameters():
            weights.data.zero_()

    generation.enable_sleep_mode = True
    generation.llm.sleep, generation.llm.wake_up = sleep, lambda tags: None


def keep_weights_loadable():
    """On some CPUs vLLM computes from a packed copy of each weight, which no sync can reach. On a GPU it does not."""
    from vllm.model_executor.layers import utils

    def use_plain_kernel(layer, remove_weight):
        layer.cpu_linear = torch.nn.functional.linear

    utils.dispatch_cpu_unquantized_gemm = use_plain_kernel


def sample_from_an_adapter(model, path):
    """A stage that only samples, from what an earlier one trained. Each prompt's first sample is greedy."""
    adapter = folders.train(path / "earlier", model, learning_rate=0.01, sampler="transformers").output_path()
    objective = {"kind": "sample", "samples": 2, "temperature": 0, "top_temperature": 2}
    folder = folders.train(path / "run", adapter, sampler="vllm", objective=objective, steps=1, prompts_per_step=7)
    groups, limit = folders.trace(folder, 1), folder.job().spec.max_new_tokens
    prompts = [group["prompt_ids"] for group in groups]
    return {
        "sampler": folders.events(folder, Started)[0].setup["Sampler"],
        "vllm_greedy": [group["rollouts"][0]["token_ids"] for group in groups],
        "vllm_hot": [group["rollouts"][1]["token_ids"] for group in groups],
        "trained_greedy": greedy(AutoPeftModelForCausalLM.from_pretrained(adapter), prompts, limit),
        "base_greedy": greedy(AutoModelForCausalLM.from_pretrained(model), prompts, limit),
    }


def main(model, path, skip_sync=False, sleep=False, frozen=False, **settings):
    keep_weights_loadable()
    if frozen:
        (path / "probe.json").write_text(json.dumps(sample_from_an_adapter(model, path)))
        return
    defaults = {"sampler": "vllm", "learning_rate": 0.01, "prompts_per_step": 3, "samples_per_prompt": 4}
    folder = folders.prepare(path, model, held_out=folders.EXAMPLES, **defaults | settings)
    spec, number = folder.job().spec, folder.last_attempt() + 1
    folder.attempt_path(number).mkdir(parents=True)
    attempt = Attempt(folder, number, folder.events(number))
    if skip_sync:
        attempt.parts.trainer.vllm_generation.sync_weights = lambda: None
    if sleep:
        wipe_weights_on_sleep(attempt.parts.trainer.vllm_generation)
    attempt.run()

    base = AutoModelForCausalLM.from_pretrained(model)
    loader = AutoPeftModelForCausalLM if spec.tuning == "lora" else AutoModelForCausalLM
    trained = loader.from_pretrained(folder.checkpoint_path(spec.steps))
    answers = folders.trace(folder, spec.steps, held_out=True)
    prompts = [group["prompt_ids"] for group in answers]

    for _ in range(50):
        attempt.parts.trainer.vllm_generation.sync_weights()
    original = base.state_dict()
    frozen = {
        name.replace(".base_layer", ""): weights
        for name, weights in attempt.parts.trainer.language_model.named_parameters()
        if not weights.requires_grad
    }
    result = {
        "sampler": folders.events(folder, Started)[0].setup["Sampler"],
        "vllm_greedy": [group["rollouts"][0]["token_ids"] for group in answers],
        "trained_greedy": greedy(trained, prompts, spec.max_new_tokens),
        "base_greedy": greedy(base, prompts, spec.max_new_tokens),
        "sampler_gaps": [step.metrics["sampler_gap"] for step in folders.events(folder, StepDone)],
        "frozen_weights_changed": [name for name, now in frozen.items() if not now.equal(original[name].to(now.dtype))],
    }
    (path / "probe.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), **json.loads(sys.argv[3]))
