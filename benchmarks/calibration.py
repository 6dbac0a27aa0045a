"""Held-out calibration after training for correctness alone, and with each of the catalogue's confidence rewards.

All start from one short fine-tuning, which teaches the format with confidences drawn at random. The model can do some
kinds of question and not others, so a useful confidence is there to be learned.
"""

import argparse
import json
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.in_process import prepared
from rewards.answers.confidence import stated_confidence
from rewards.spec import RewardSpec
from rewards.types import Example, Message
from webapp.evaluating.calibration import calibration_of
from workers.catalogue import entry
from workers.engine.__main__ import run_attempt
from workers.folder import RunFolder
from workers.records import read_trace
from workers.spec import STARTER_MODEL

ARMS = ("correctness", "c3rl", "rlsr")
KINDS = ("first word", "larger", "product", "remainder")
WARM_STEPS, WARM_PROMPTS, TRAINING, HELD_OUT = 30, 8, 400, 120

_SYSTEM = Message(role="system", content="Answer, with your confidence.")
_WORDS = "dog cat cow horse fox bear car hat cup bag pen box door bike chair lamp book shoe key bed clock apple lemon"
_SIZES = {"prompts_per_step": 4, "samples_per_prompt": 8, "max_new_tokens": 14, "learning_rate": 3e-4}
_QUIET = {"evaluate": False, "kl_every": 0}  # Every run would score the same starting model again.


def questions(count: int) -> list[Example]:
    """No two are the same."""
    rng, found = random.Random(0), dict[str, Example]()
    while len(found) < count:
        kind = KINDS[len(found) % len(KINDS)]
        words, (a, b) = rng.sample(_WORDS.split(), 3), rng.sample(range(23, 98), 2)
        question, answer = {
            "first word": (f"Which word is first: {', '.join(words)}?", words[0]),
            "larger": (f"Which is larger, {a} or {b}?", max(a, b)),
            "product": (f"What is {a} times {b}?", a * b),
            "remainder": (f"What is {a}{b} modulo 7?", int(f"{a}{b}") % 7),
        }[kind]
        reply = f"{answer}, confidence: 0.{rng.randint(1, 9)}"
        prompt = (_SYSTEM, Message(role="user", content=question))
        fields = {"kind": kind, "completion": reply}
        found.setdefault(question, Example(prompt=prompt, reference=str(answer), fields=fields))
    return list(found.values())


def run(
    path: Path, settings: dict[str, Any], reward: RewardSpec, examples: Sequence[Example], held_out: Sequence[Example]
) -> RunFolder:
    """In this process. A run that is already there goes on from its last checkpoint."""
    folder = prepared(path, _SIZES | settings, reward, examples, held_out)
    if settings["steps"] not in folder.checkpoint_steps():
        finished = run_attempt(folder, folder.last_attempt() + 1)
        if finished.outcome != "succeeded":
            raise SystemExit(finished.reason)
    return folder


def figures(scored: RunFolder, held_out: Sequence[Example]) -> dict[str, Any]:
    """Of the greedy held-out answers, as an evaluation works them out."""
    by_kind = defaultdict(list)
    for group in read_trace(scored.trace_path(0, held_out=True)):
        (answer,) = group["rollouts"]
        confidence = stated_confidence(answer["text"], cut_off=answer["truncated"])
        right = answer["terms"]["correct"]["value"] == 1
        by_kind[held_out[group["example_index"]].fields["kind"]].append((confidence, right))
    answers = [answer for of_kind in by_kind.values() for answer in of_kind]
    found = calibration_of([[(stated, right)] for stated, right in answers if stated is not None])
    return {
        "accuracy": fmean(right for _, right in answers),
        "stated": found.answers / len(answers) if found else 0,
        **({"ece": found.ece, "brier": found.brier, "aurc": found.aurc.value} if found else {}),
        "confidence_and_accuracy": {
            kind: [round(fmean(answer[part] or 0 for answer in of_kind), 2) for part in (0, 1)]
            for kind, of_kind in by_kind.items()
        },
    }


def compare(root: Path, arms: Sequence[str], seeds: Sequence[int], steps: int) -> None:
    examples = questions(HELD_OUT + WARM_STEPS * WARM_PROMPTS + TRAINING)
    held_out, warming, training = examples[:HELD_OUT], examples[HELD_OUT:-TRAINING], examples[-TRAINING:]
    correctness = RewardSpec.model_validate({"terms": [{"name": "correct", "kind": "exact_match"}]})

    def measure(name: str, settings: dict[str, Any], reward: RewardSpec, rows: Sequence[Example]) -> Path:
        began = time.process_time()
        trained = run(root / name, _QUIET | settings, reward, rows, held_out).checkpoint_path(settings["steps"])
        scoring = {"model": str(trained), "objective": {"kind": "evaluate"}, "steps": 1}
        found = figures(run(root / f"{name}-scored", scoring, correctness, rows, held_out), held_out)
        print(json.dumps({"run": name, **found, "cpu_seconds": round(time.process_time() - began)}), flush=True)
        return trained

    warm = {"model": STARTER_MODEL, "recipe": "sft", "steps": WARM_STEPS, "prompts_per_step": WARM_PROMPTS}
    start = measure("warm-start", warm | {"learning_rate": 1e-3}, correctness, warming)
    for seed in seeds:
        for arm in arms:
            reward, own = correctness, {}
            if arm != "correctness":  # Its reward and advantage, at this benchmark's sizes and learning rate.
                reward = entry(arm).reward or reward
                own = {name: value for name, value in entry(arm).settings.items() if name == "advantage"}
            measure(f"{arm}-{seed}", {"model": str(start), "steps": steps, "seed": seed} | own, reward, training)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=ARMS[:2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--folder", type=Path, help="Keeps the runs, so that the benchmark can be resumed.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare((given.folder or Path(scratch)).resolve(), given.arms, given.seeds, given.steps)


if __name__ == "__main__":
    main()
