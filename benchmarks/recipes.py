"""Recipes against plain GRPO on one task, each with the same number of sampled tokens.

A run ends with the step in which it reaches the budget. Every token that the sampler writes counts, also those that a
method throws away. It prints a JSON line a run, and then a table. `--time` times a few steps of each recipe instead.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks import partial_task
from benchmarks.in_process import prepared
from rewards.context import StepContext
from rewards.spec import RewardSpec
from rewards.types import Example
from workers.engine.attempt import Attempt
from workers.engine.course import ToldToStop
from workers.engine.policy import Sample
from workers.folder import RunFolder
from workers.pipeline import Batch
from workers.types import Prompt

RECIPES = ("grpo", "grpo-twice", "dapo", "dr-grpo", "gspo", "cispo", "rloo", "taco", "dppo", "meds", "eqlen")
# Some recipes update twice a step, so this tells the gain of that from the gain of their losses.
_CONTROLS: dict[str, dict[str, Any]] = {"grpo-twice": {"recipe": "grpo", "updates_per_step": 2}}
_TRAINING, _HELD_OUT = 32, 160
_SETTINGS = {
    **{"steps": 1000, "prompts_per_step": 4, "samples_per_prompt": 8, "max_new_tokens": 12, "learning_rate": 3e-4},
    **{"evaluate": False, "kl_every": 0, "checkpoint_every": 1000},
}


class Budgeted(Attempt):
    def __init__(self, folder: RunFolder, budget: int) -> None:
        folder.attempt_path(1).mkdir(parents=True)
        super().__init__(folder, 1, folder.events(1))
        self.budget, self.tokens, self.began = budget, 0, list[float]()
        self._sampler, self.parts.policy._sampler = self.parts.policy._sampler, self

    def sample(self, *arguments: Any, **options: Any) -> list[Sample]:
        samples = self._sampler.sample(*arguments, **options)
        self.tokens += sum(len(sample.token_ids) for sample in samples)
        return samples

    def begin_step(self, step: int) -> Batch:
        self.began.append(time.perf_counter())
        if self.tokens >= self.budget:
            raise ToldToStop
        return super().begin_step(step)

    def accuracy(self, held_out: Sequence[Example]) -> float:
        prompts = [Prompt(index, example) for index, example in enumerate(held_out)]
        groups = self._pipeline.answer(prompts, self.parts.policy, StepContext())
        return statistics.fmean(group.rewards[0] for group in groups)


@contextmanager
def trained(recipe: str, settings: dict[str, Any], budget: int) -> Iterator[tuple[Budgeted, list[Example]]]:
    """Also gives the held-out examples."""

    def example(row: partial_task.Row) -> Example:
        return Example.model_validate({"prompt": row["prompt"], "reference": row["reference"]})

    training, held_out = ([*map(example, rows)] for rows in partial_task.examples(0, _TRAINING, _HELD_OUT))
    reward = RewardSpec.from_toml(partial_task.REWARD.encode())
    settings = _SETTINGS | _CONTROLS.get(recipe, {"recipe": recipe}) | settings
    with tempfile.TemporaryDirectory() as scratch:
        run = Budgeted(prepared(Path(scratch), settings, reward, training, []), budget)
        run.run()
        yield run, held_out


def measure(recipe: str, seed: int, budget: int) -> dict[str, Any]:
    with trained(recipe, {"seed": seed}, budget) as (run, held_out):
        spent = {"steps": len(run.began) - 1, "tokens": run.tokens}
        return {"recipe": recipe, "seed": seed, **spent, "accuracy": run.accuracy(held_out)}


def seconds_a_step(recipe: str) -> float:
    """The median of steps 2 to 5 of seed 0."""
    with trained(recipe, {"steps": 6}, sys.maxsize) as (run, _):
        return statistics.median(then - began for began, then in pairwise(run.began[1:]))


def table(runs: Sequence[dict[str, Any]]) -> str:
    """Differences are paired by seed, which fixes the order of the prompts."""
    plain = {run["seed"]: run["accuracy"] for run in runs if run["recipe"] == "grpo"}
    lines = ["| Recipe | Accuracy | Each seed | Against GRPO | Steps | Tokens |", "|---" * 6 + "|"]
    for recipe in dict.fromkeys(run["recipe"] for run in runs):
        own = [run for run in runs if run["recipe"] == recipe]
        mean = {name: statistics.fmean(run[name] for run in own) for name in own[0].keys() - {"recipe"}}
        gains = [run["accuracy"] - plain[run["seed"]] for run in own if run["seed"] in plain]
        is_compared = recipe != "grpo" and len(gains) > 1
        against = (
            f"{statistics.fmean(gains):+z.3f} ± {statistics.stdev(gains) / len(gains) ** 0.5:.3f}"
            if is_compared
            else ""
        )
        seeds = ", ".join(f"{run['accuracy']:.2f}" for run in own)
        cells = (f"`{recipe}`", f"{mean['accuracy']:.3f}", seeds, against.replace("-", "−"), f"{mean['steps']:.0f}")
        lines.append(f"| {' | '.join(cells)} | {mean['tokens']:,.0f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tokens", type=int, default=5000, help="0 scores the model as it starts.")
    parser.add_argument("--time", action="store_true")
    given, runs = parser.parse_args(), []
    if given.time:
        for recipe in given.recipes:
            print(json.dumps({"recipe": recipe, "seconds_a_step": round(seconds_a_step(recipe), 2)}), flush=True)
        return
    for recipe in given.recipes:
        for seed in given.seeds:
            runs.append(measure(recipe, seed, given.tokens))
            print(json.dumps(runs[-1]), flush=True)
    print(table(runs))


if __name__ == "__main__":
    main()
