"""Trains with vLLM, and writes what it answered beside what plain transformers answers from the saved weights."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import psutil
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM

from rewards.scoring import score_groups
from tests.support import folders, vllm_on_cpu
from workers import pipeline
from workers.engine import gang
from workers.engine.attempt import Attempt
from workers.events import Finished, Started, StepDone
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.types import Request, seeded


def greedy(model, prompts, limit):
    return [model.generate(torch.tensor([ids]), max_new_tokens=limit)[0, len(ids) :].tolist() for ids in prompts]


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


def train_two_roles(model, path):
    """The second role answers the same prompts, and is rewarded for the opposite. So the two adapters part ways."""

    def score_both(reward, groups, context, **options):
        written = context.second_role.write([(group.index, group.example.prompt) for group in groups], 4)
        for group, results in zip(written, score_groups(reward, written), strict=True):
            context.second_role.reward(group, [replace(result, value=-result.value) for result in results])
        return score_groups(reward, groups, context, **options)

    objective = {"kind": "two_roles", "max_new_tokens": 8}
    with mock.patch.object(pipeline, "score_groups", score_both):
        folder = folders.train(path, model, sampler="vllm", learning_rate=0.01, objective=objective)
    steps = [step.metrics for step in folders.events(folder, StepDone)]
    group = folders.trace(folder, 4)[0]
    tokens, checkpoint = torch.tensor([group["prompt_ids"] + group["rollouts"][0]["token_ids"]]), folder.output_path()
    policy, second = (
        AutoPeftModelForCausalLM.from_pretrained(adapter)(tokens).logits.log_softmax(-1)
        for adapter in (checkpoint, checkpoint / "roles/second")
    )
    return {
        "sampler": folders.events(folder, Started)[0].setup["Sampler"],
        "sampler_gaps": [step[name] for step in steps for name in ("sampler_gap", "second_role/sampler_gap")],
        "gap_between_roles": (policy - second).abs().mean().item(),
    }


def own_settings(sampler, prompt):
    """Hot samples of one prompt: in one call, then one at a time in reverse, and then with lengths of their own."""
    requests, told = seeded([Request(prompt, 6, temperature=2.0)] * 6, seed=1), {}
    together = sampler.sample(requests, 0.0, 2, lambda place, sample: told.update({place: sample.token_ids}))
    apart = [sampler.sample([request], 0.0, 3)[0] for request in requests[::-1]][::-1]
    limited = sampler.sample([Request(prompt, limit) for limit in (3, 1, 2) * 4], 2.0, 1)
    return {
        "together": [sample.token_ids for sample in together],
        "told": [told[place] for place in sorted(told)],
        "apart": [sample.token_ids for sample in apart],
        "lengths": [max(len(each.token_ids) for each in limited[at::3]) for at in range(3)],
    }


def kill_the_server(sampler, prompt):
    """Kills one of its engines, as a lack of memory would."""
    processes = psutil.Process().children(recursive=True)
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    os.kill(next(each.pid for each in processes if "EngineCor" in each.name()), signal.SIGKILL)
    try:
        sampler.sample([Request(prompt, 2)] * 4, 1.0, 0)
    except RunFailure as failure:
        left = [each for each in psutil.wait_procs(processes, timeout=5)[1] if each.status() != "zombie"]
        return {"death": failure.reason, "left": len(left), "listening": sorted({each.laddr.ip for each in sockets})}


def train(model, path, told, skip_sync=False, **settings):
    defaults = {"sampler": "vllm", "learning_rate": 0.01, "prompts_per_step": 3, "samples_per_prompt": 4}
    folder = folders.prepare(path, model, held_out=folders.EXAMPLES, **defaults | settings)
    spec, number = folder.job().spec, folder.last_attempt() + 1
    folder.attempt_path(number).mkdir(parents=True)
    attempt = Attempt(folder, number, folder.events(number))
    trainer = attempt.parts.trainer
    if skip_sync:
        trainer.vllm_generation.sync_weights = lambda: None
    if told is not None:
        trainer.language_model.model.norm.register_forward_pre_hook(lambda *_: told.append("forward"))
    attempt.run()

    base = AutoModelForCausalLM.from_pretrained(model)
    loader = AutoPeftModelForCausalLM if spec.tuning == "lora" else AutoModelForCausalLM
    trained = loader.from_pretrained(folder.checkpoint_path(spec.steps))
    answers = folders.trace(folder, spec.steps, held_out=True)
    prompts = [group["prompt_ids"] for group in answers]
    result = {
        "sampler": folders.events(folder, Started)[0].setup["Sampler"],
        "vllm_greedy": [group["rollouts"][0]["token_ids"] for group in answers],
        "trained_greedy": greedy(trained, prompts, spec.max_new_tokens),
        "base_greedy": greedy(base, prompts, spec.max_new_tokens),
        "sampler_gaps": [step.metrics["sampler_gap"] for step in folders.events(folder, StepDone)],
    }
    if spec.top_k:
        (turn,) = attempt.parts.policy.generate([Request(prompts[0], 6)], 0.7, 0)
        logits = trained(torch.tensor([prompts[0] + turn.token_ids])).logits[0, len(prompts[0]) - 1 : -1]
        expected, told_top = (logits / 0.7).log_softmax(-1), torch.tensor(turn.likeliest)
        result["likeliest_gap"] = (expected.topk(spec.top_k).values - told_top[..., 1]).abs().mean().item()
        result["named_gap"] = (expected.gather(1, told_top[..., 0].long()) - told_top[..., 1]).abs().mean().item()
    sampler = attempt.parts.policy._sampler
    result |= own_settings(sampler, prompts[0]) | {"told_to": told}
    if spec.sampler_devices:
        return result | kill_the_server(sampler, prompts[0])
    if spec.precision == "bfloat16":
        for _ in range(50):
            trainer.vllm_generation.sync_weights()
        original, named = base.state_dict(), trainer.language_model.named_parameters()
        frozen = {name.replace(".base_layer", ""): weights for name, weights in named if not weights.requires_grad}
        changed = [name for name, now in frozen.items() if not now.equal(original[name].to(now.dtype))]
        result["frozen_weights_changed"] = changed
    return result


def on_ranks(path, probe):
    """Under torchrun. Each rank has had its stand-ins put in place."""
    if int(os.environ["RANK"]):
        return gang.follow()

    def course():
        probe()
        return Finished(outcome="succeeded")

    (path / "gang").mkdir()
    folder = RunFolder(path / "gang")
    folder.attempt_path(1).mkdir(parents=True)
    gang.Leader(folder, folder.events(1)).lead(course)


def main(model, path, sleep=False, frozen=False, two_roles=False, **settings):
    vllm_on_cpu.install()
    vllm_on_cpu.let_a_cpu_send_weights()
    told = vllm_on_cpu.wipe_weights_on_sleep() if sleep else None

    def probe():
        if two_roles:
            result = train_two_roles(model, path)
        else:
            result = sample_from_an_adapter(model, path) if frozen else train(model, path, told, **settings)
        (path / "probe.json").write_text(json.dumps(result))

    return on_ranks(path, probe) if "RANK" in os.environ else probe()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), **json.loads(sys.argv[3]))
