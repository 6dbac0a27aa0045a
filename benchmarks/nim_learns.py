"""The held-out return in Nim, before and after training with delayed attribution.

Held-out games are greedy, against an opponent that moves at random, with luck that training never meets.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean

from benchmarks.in_process import prepared
from rewards.spec import RewardSpec
from rewards.types import Example, Message
from workers.engine.__main__ import run_attempt
from workers.folder import RunFolder
from workers.records import read_trace

_GAME = Example(prompt=(Message(role="user", content="Reply with the number of stones that you take."),))
_SETTINGS = {
    **{"recipe": "delayed-attribution", "prompts_per_step": 2, "samples_per_prompt": 8, "max_new_tokens": 256},
    **{"learning_rate": 3e-4, "eval_every": 0, "kl_every": 0, "keep_best": False, "checkpoint_every": 1000},
}


def figures(folder: RunFolder, step: int) -> dict[str, float]:
    games = [group["rollouts"][0] for group in read_trace(folder.trace_path(step, held_out=True))]
    moves = [turn for game in games for turn in game["turns"] if turn["role"] == "assistant"]
    illegal = fmean(move.get("note", "").startswith("Illegal") for move in moves)
    return {"return": fmean(game["reward"] for game in games), "illegal_moves": illegal}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--games", type=int, default=100)
    given, reward = parser.parse_args(), RewardSpec.model_validate({"terms": [{"kind": "episode_return"}]})
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            settings, began = _SETTINGS | {"seed": seed, "steps": given.steps}, time.process_time()
            folder = prepared(Path(scratch), settings, reward, [_GAME] * 8, [_GAME] * given.games)
            if (finished := run_attempt(folder, 1)).outcome != "succeeded":
                raise SystemExit(finished.reason)
            found = {"seed": seed, "before": figures(folder, 0), "after": figures(folder, given.steps)}
            print(json.dumps(found | {"cpu_seconds": round(time.process_time() - began)}), flush=True)


if __name__ == "__main__":
    main()
