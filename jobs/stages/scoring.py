"""The held-out score that a pipeline takes before its first round, and after each."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from webapp import artefacts
from webapp.models import Run, Split
from workers.records import read_trace

_MOST_VALUES = 50


def score_of(run: Run, column: str) -> dict[str, Any]:
    score = run.held_out_scores.get()
    by_value = list(score_by(run, column).items())[:_MOST_VALUES] if column else []
    return {"reward": score.reward, "terms": score.terms, "examples": score.examples, "by": dict(by_value)}


def score_by(run: Run, column: str) -> dict[str, float]:
    """The mean reward for each value of a column, the commonest value first."""
    examples = run.examples(Split.HELD_OUT)
    rewards = defaultdict(list)
    for group in read_trace(artefacts.fetch(run.folder.trace_path(0, held_out=True))):
        if (reward := group["rollouts"][0]["reward"]) is not None:
            rewards[examples[group["example_index"]].column(column) or ""].append(reward)
    return {value: fmean(rewards[value]) for value in sorted(rewards, key=lambda value: -len(rewards[value]))}
