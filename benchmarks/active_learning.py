"""Held-out accuracy against labels spent: CoAct's selection, random selection, and self-labels only.

Every arm is the CoAct template, through the real stages, queues and engine, with a scripted oracle for experts. They
differ only in the review stage's budget and how it is spent. Prints a JSON line for each arm and seed, then a summary.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import tomli_w

from benchmarks import partial_task
from benchmarks.warm_engine import warm_engine
from jobs.cli.startup import set_up
from rewards.types import Example
from workers.spec import STARTER_MODEL

_ROUNDS, _PROMPTS, _LABELS, _HELD_OUT = 4, 48, 10, 200
ARMS = {
    "coact": {"budget": _LABELS},
    "random": {"budget": _LABELS, "selection": "random"},
    "random-twice": {"budget": 2 * _LABELS, "selection": "random"},
    "self": {"budget": 0},
}


def _write_files(folder: Path, arm: str, seed: int, precision: str) -> Path:
    for name, rows in zip(("train", "test"), partial_task.examples(seed, _ROUNDS * _PROMPTS, _HELD_OUT), strict=True):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "reward.toml").write_text(partial_task.REWARD)
    votes = {"answer_pattern": partial_task.ANSWER_PATTERN}
    stages = {
        "draw": {"count": _PROMPTS},
        "vote": votes,
        "review": ARMS[arm],
        "generate": {"count": 8, "max_new_tokens": 28},
        "vote-new": votes,
        "train": {"learning_rate": 3e-4, "prompts_per_step": 4, "objective": {"epochs": 2}},
    }
    files = {"dataset": "train.jsonl", "eval_dataset": "test.jsonl", "reward": "reward.toml"}
    settings = {"rounds": _ROUNDS, "seed": seed, "max_new_tokens": 16, "precision": precision, "stages": stages}
    values = {"template": "coact", "name": f"{arm} {seed}", "model": STARTER_MODEL, **files, **settings}
    (folder / "PIPELINE.toml").write_text(tomli_w.dumps(values))
    return folder / "PIPELINE.toml"


def _correction(example: Example) -> str:
    kind = next(kind for kind in partial_task.KINDS if f"the {kind}" in example.prompt[-1].content)
    return partial_task.correction(example.reference or "", kind)


def _measure(arm: str, seed: int, precision: str) -> dict[str, Any]:
    from jobs.stages.following import work_until_at_rest
    from jobs.stages.oracle import ScriptedOracle
    from webapp.actions.pipeline_files import import_pipeline_from_disk
    from webapp.actions.pipelines import launch_pipeline
    from webapp.queries.rounds import round_results

    with tempfile.TemporaryDirectory() as folder:
        imported = import_pipeline_from_disk(_write_files(Path(folder), arm, seed, precision))
    pipeline = launch_pipeline(imported.file.spec, imported.datasets, imported.rewards, f"{arm} {seed}")
    oracle = ScriptedOracle(imported.rewards["start"].spec, _correction)
    with warm_engine():
        work_until_at_rest(pipeline, oracle)
    if pipeline.state != "succeeded":
        raise SystemExit(f"{pipeline} ended as {pipeline.state}. {pipeline.reason}")
    fates: Counter[str] = Counter()
    for stage in pipeline.stages.filter(name="review"):
        fates.update(dict(stage.facts))
    generated = pipeline.stages.filter(name="vote-new").values_list("dataset_version__train_count", flat=True)
    rounds = round_results(pipeline)
    return {
        "arm": arm,
        "seed": seed,
        "labels": [each.labels for each in rounds],
        "accuracy": [each.reward for each in rounds],
        "pairs": {**fates, "From generated questions": sum(filter(None, generated))},
    }


def _summary(results: Iterable[dict[str, Any]]) -> dict[str, Any]:
    by_arm: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        by_arm.setdefault(result["arm"], []).append(result)

    def by_round(runs: list[dict[str, Any]], key: str) -> list[float]:
        return [round(fmean(values), 3) for values in zip(*(run[key] for run in runs), strict=True)]

    summary: dict[str, Any] = {
        arm: {key: by_round(runs, key) for key in ("labels", "accuracy")} for arm, runs in by_arm.items()
    }
    for other in sorted(by_arm.keys() - {"coact"}) if "coact" in by_arm else ():
        pairs = zip(by_arm["coact"], by_arm[other], strict=True)
        gaps = [own["accuracy"][-1] - its["accuracy"][-1] for own, its in pairs]
        error = stdev(gaps) / len(gaps) ** 0.5 if len(gaps) > 1 else None
        summary[f"coact minus {other}"] = {"mean": fmean(gaps), "standard_error": error}
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="bfloat16")
    parser.add_argument("--home", help="keep the pipelines in this folder, to open with `gradeloop up`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(GRADELOOP_HOME=arguments.home or scratch, DATABASE_URL="", BROKER_URL="")
        set_up()
        results = []
        for seed in arguments.seeds:
            for arm in arguments.arms:
                results.append(_measure(arm, seed, arguments.precision))
                print(json.dumps(results[-1]), flush=True)
    print(json.dumps(_summary(results)))


if __name__ == "__main__":
    main()
