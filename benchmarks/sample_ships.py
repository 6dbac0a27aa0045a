"""Trains the sample task, compares its checkpoint with its base and each with itself, and checks its exports.

Prints a JSON line for each comparison, then one for each export: on how many held-out prompts it gives the playground's
greedy reply, when loaded by plain transformers and PEFT.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.cli.startup import set_up
from webapp.sample import write_sample

if TYPE_CHECKING:
    from webapp.models import Evaluation, Run

_SAMPLES = 4
_PLAIN_PYTHON = """
import json, sys
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
folder, form, limit, prompts = json.load(sys.stdin)
loader = AutoPeftModelForCausalLM if form == "adapter" else AutoModelForCausalLM
model = loader.from_pretrained(folder, dtype="float32")
tokenizer, config = AutoTokenizer.from_pretrained(folder), GenerationConfig.from_pretrained(folder)
config.max_new_tokens, replies = limit, []
for prompt in prompts:
    chat = [{"role": "user", "content": prompt}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    written = model.generate(**inputs, generation_config=config)[0, inputs["input_ids"].shape[1]:]
    replies.append(tokenizer.decode(written, skip_special_tokens=True))
print(json.dumps(replies))
"""


def _trained(folder: Path) -> "Run":
    from jobs.dispatch import train_next
    from webapp.actions.run_files import import_from_disk
    from webapp.actions.runs import launch_run

    file, dataset, reward = import_from_disk(write_sample(folder))
    run = launch_run(file.spec, dataset, reward, "Sample task", wake=False)
    train_next(threading.Event(), run.pk)
    run.refresh_from_db()
    return run


def _evaluated(run: "Run", step: int, **settings: Any) -> "Evaluation":
    from jobs.dispatch import train_next
    from webapp.actions.evaluations import launch_evaluation
    from webapp.candidates import candidate_of
    from webapp.models import Evaluation

    inputs = candidate_of(run, step), run.dataset_version, run.first_reward_version
    queued = launch_evaluation(*inputs, wake=False, max_new_tokens=run.spec.max_new_tokens, **settings)
    train_next(threading.Event(), queued.pk)
    return Evaluation.objects.get(pk=queued.pk)


def _compare(run: "Run") -> None:
    from webapp.queries.comparisons import compare_evaluations

    greedy = [_evaluated(run, step) for step in (0, run.step, run.step)]
    sampled = [_evaluated(run, step, samples=_SAMPLES, seed=seed) for step, seed in ((0, 0), (0, 1), (run.step, 0))]
    pairs = {
        "checkpoint against base, greedy": (greedy[0], greedy[1]),
        "checkpoint against base, sampled": (sampled[0], sampled[2]),
        "checkpoint against itself, greedy": (greedy[1], greedy[2]),
        "base against itself, sampled with two seeds": (sampled[0], sampled[1]),
    }
    for name, pair in pairs.items():
        found = compare_evaluations(*pair)
        print(json.dumps({"comparison": name, **(asdict(found) if found else {})}), flush=True)


def _playground_reply(run: "Run", prompt: str) -> str:
    from jobs.errands import run_errands
    from webapp.actions.chats import start_chat
    from webapp.models import ChatReply, ChatSettings
    from webapp.queries.chat_setups import Setup, side_for

    setup = Setup([side_for(f"run:{run.pk}")], ChatSettings(max_new_tokens=run.spec.max_new_tokens), None)
    chat = start_chat(setup, prompt, "", None)
    run_errands(threading.Event())
    return ChatReply.objects.get(turn__chat=chat).text


def _check_exports(run: "Run") -> None:
    from jobs.errands import run_errands
    from webapp.actions.exports import start_export

    prompts = [example.prompt[-1].content for example in run.examples("held_out")]
    expected = [_playground_reply(run, prompt) for prompt in prompts]
    for form in ("adapter", "merged"):
        export = start_export(run, None, form, None)
        run_errands(threading.Event())
        # Without `site`, the file that makes this checkout importable is never read.
        printed = subprocess.run(
            [sys.executable, "-S", "-P", "-c", _PLAIN_PYTHON],
            input=json.dumps([str(export.path), form, run.spec.max_new_tokens, prompts]),
            env=os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        same = sum(one == other for one, other in zip(json.loads(printed), expected, strict=True))
        print(json.dumps({"export": form, "prompts": len(prompts), "same_as_playground": same}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", help="keep the results in this folder, to open with `gradeloop up`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(GRADELOOP_HOME=arguments.home or f"{scratch}/home", DATABASE_URL="", BROKER_URL="")
        set_up()
        run = _trained(Path(scratch))
        _compare(run)
        _check_exports(run)


if __name__ == "__main__":
    main()
