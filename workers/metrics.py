"""Summaries of a step's rollouts. They are taken before any masking, and a missing value is left out, never 0."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import compress

from workers.types import Group, drawn_groups, freshly_sampled

TERM_PREFIX = "term:"


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return statistics.fmean(present) if present else None


def term_means(groups: Sequence[Group]) -> dict[str, float | None]:
    results = [rollout.result for group in groups for rollout in group.rollouts if rollout.result]
    names = dict.fromkeys(name for result in results for name in result.terms)
    return {name: mean(result.terms[name].value for result in results) for name in names}


def rollout_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """Of what the policy has just written. Only ties take in the rollouts that a method added."""
    fresh = freshly_sampled(groups)
    rollouts = [rollout for group in fresh for rollout in group.rollouts]
    lengths = [rollout.policy_token_count for rollout in rollouts]
    policy_turns = (turn for rollout in rollouts for turn in rollout.turns if turn.by_policy)
    metrics = {
        "reward": mean(rollout.reward for rollout in rollouts),
        "tied_share": mean(group.tied for group in drawn_groups(groups) if group.rewards),
        "length": mean(lengths),
        "length_min": min(lengths, default=None),
        "length_max": max(lengths, default=None),
        "truncated_share": mean(rollout.truncated for rollout in rollouts),
        "unscored_share": mean(rollout.reward is None for rollout in rollouts),
        # Sampled tokens' mean surprise estimates entropy without bias, under any sampler and at no cost.
        "entropy": mean(-logprob for turn in policy_turns for logprob in compress(turn.sampler_logprobs, turn.mask)),
    } | {TERM_PREFIX + name: value for name, value in term_means(fresh).items()}
    return {name: value for name, value in metrics.items() if value is not None}
