"""Turns groups into what is stored: a random sample for the dashboard, and the full trace for the run's folder."""

import gzip
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rewards.types import Message
from workers.events import GroupRecord, RolloutRecord
from workers.types import Group, Rollout


def sample_groups(groups: Sequence[Group], limit: int, seed: str) -> list[GroupRecord]:
    """Whole groups, each as likely as any other, so that an estimate from them can be weighted back."""
    chosen = sorted(random.Random(seed).sample(range(len(groups)), min(limit, len(groups))))
    return [group_record(groups[index], len(chosen) / len(groups)) for index in chosen]


def group_record(group: Group, probability: float = 1.0) -> GroupRecord:
    return GroupRecord(
        example_index=group.prompt.index,
        prompt=list(group.prompt.example.prompt),
        reference=group.prompt.example.reference,
        tied=group.tied and len(group.rewards) > 1,
        kept_because="random",
        kept_probability=probability,
        rollouts=[_rollout_record(rollout, compared=len(group.rollouts) > 1) for rollout in group.rollouts],
    )


def write_trace(path: Path, groups: Iterable[Group]) -> None:
    path.parent.mkdir(exist_ok=True)
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as trace:
        for group in groups:
            record = group_record(group).model_dump(mode="json", exclude={"kept_because", "kept_probability"})
            for rollout, stored in zip(group.rollouts, record["rollouts"], strict=True):
                stored["token_ids"] = rollout.token_ids
            trace.write(json.dumps(record | {"prompt_ids": group.prompt_ids}) + "\n")


def read_trace(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as trace:
        yield from map(json.loads, trace)


def _rollout_record(rollout: Rollout, *, compared: bool) -> RolloutRecord:
    assert rollout.result is not None
    turns = [
        Message(role="assistant" if turn.by_policy else "environment", content=turn.text) for turn in rollout.turns
    ]
    return RolloutRecord(
        text=rollout.completion.text,
        turns=turns if len(turns) > 1 else [],
        token_count=rollout.policy_token_count,
        truncated=rollout.truncated,
        reward=rollout.reward,
        terms=rollout.result.terms,
        error=rollout.result.error or "",
        advantage=rollout.advantage if compared and rollout.reward is not None else None,
        excluded=rollout.excluded,
        hidden_score=rollout.hidden_score,
        weight_version=rollout.weight_version,
    )
