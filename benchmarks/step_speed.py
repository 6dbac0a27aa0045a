"""Seconds a step and peak memory for Gradeloop and for stock TRL, run in turn.

A run's seconds are the median of its steps after the first, while answers are still long. Run nothing else meanwhile.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.peak_memory import PeakMemory
from benchmarks.workload import last_line, train_with_gradeloop, write_run_file

STEPS = 5
TARGET = 5.0
_RULES = " ".join(f"Rule {number}: if a note names no value, do not guess one." for number in range(1, 9))


@dataclass(frozen=True)
class Case:
    target: float = 1.0
    settings: dict[str, Any] = field(default_factory=dict)
    # Stock TRL's parts to a step, where its batch would not fit in memory whole.
    accumulation: int = 1


_SMALL = {"prompts_per_step": 2, "samples_per_prompt": 4}
CASES = {
    "short": Case(TARGET, {"steps": STEPS}),
    "gsm8k": Case(1.3, {"max_new_tokens": 256, "learning_rate": 5e-5}, accumulation=4),
    "system-prompt": Case(settings=_SMALL),
    "full": Case(settings=_SMALL | {"tuning": "full", "learning_rate": 2e-6}),
    "kl": Case(settings=_SMALL | {"kl_weight": 0.04}),
    "pairs": Case(settings={"prompts_per_step": 4, "samples_per_prompt": 2}),
    "bfloat16": Case(settings=_SMALL | {"precision": "bfloat16"}),
}


def measure(name: str, seed: int, gsm8k: Path | None = None) -> dict[str, Any]:
    case = CASES[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = {"steps": 2, "precision": "float32", "seed": seed} | case.settings
        run_file = write_run_file(folder, evaluate=False, **settings)
        if name == "gsm8k" and gsm8k:
            _use_gsm8k(folder, gsm8k)
        if name == "system-prompt":
            _add_system_prompt(folder)
        stock = ["-m", "benchmarks.stock_trl", str(run_file), str(case.accumulation)]
        theirs = _timed(partial(last_line, stock, {"HF_HUB_DISABLE_TELEMETRY": "1"}))
        ours = _timed(partial(train_with_gradeloop, run_file))
    return {"stock_trl": theirs, "gradeloop": ours, "times_faster": theirs["seconds"] / ours["seconds"]}


def _timed(train: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    with PeakMemory() as peak:
        steps = train()["step_seconds"]
    return {"seconds": statistics.median(steps[1:]), "peak_gb": peak.bytes / 1e9, "step_seconds": steps}


def _use_gsm8k(folder: Path, source: Path) -> None:
    """Overlap with the worked solution keeps groups from tying, so that no backward pass is skipped."""
    problems = map(json.loads, source.read_text().splitlines())
    _write_rows(folder, [{"prompt": one["question"], "reference": one["answer"]} for one in problems])
    (folder / "reward.toml").write_text('[[terms]]\nkind = "math_answer"\n\n[[terms]]\nkind = "token_f1"\n')


def _add_system_prompt(folder: Path) -> None:
    rows = [json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines()]
    system = {"role": "system", "content": _RULES}
    _write_rows(folder, [row | {"prompt": [system, {"role": "user", "content": row["prompt"]}]} for row in rows])


def _write_rows(folder: Path, rows: list[dict[str, Any]]) -> None:
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["short"])
    parser.add_argument("--gsm8k", type=Path, help="its train.jsonl, for that case")
    arguments = parser.parse_args()
    if "gsm8k" in arguments.cases and not arguments.gsm8k:
        parser.error("The gsm8k case needs --gsm8k FILE.")
    missed = False
    for name in arguments.cases:
        results = []
        for seed in arguments.seeds:
            results.append(measure(name, seed, arguments.gsm8k))
            print(json.dumps({"case": name, "seed": seed} | results[-1]), flush=True)
        ratio = statistics.median(result["times_faster"] for result in results)
        is_smaller = all(result["gradeloop"]["peak_gb"] <= result["stock_trl"]["peak_gb"] for result in results)
        summary = {"median_times_faster": ratio, "target": CASES[name].target, "no_more_memory": is_smaller}
        print(json.dumps({"case": name} | summary), flush=True)
        missed |= ratio < CASES[name].target or not is_smaller
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
