"""Turns groups into what is stored: a random sample for the dashboard, and the full trace for the run's folder."""

import gzip
import json
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rewards.types import Message
from workers.events import GroupRecord, RolloutRecord
from workers.types import Group, Rollout, Turn

TokenEnds = Callable[[Sequence[int]], list[int]]

# How a token of the policy's took part in the update.
TRAINED, MASKED, HELD_BACK = range(3)


def kept_places(count: int, limit: int, seed: str) -> list[int]:
    return sorted(random.Random(seed).sample(range(count), min(limit, count)))


def sample_groups(groups: Sequence[Group], limit: int, seed: str) -> list[GroupRecord]:
    """Whole groups, each as likely as any other, so that an estimate from them can be weighted back."""
    chosen = kept_places(len(groups), limit, seed)
    return [group_record(groups[index], len(chosen) / len(groups)) for index in chosen]


def group_record(group: Group, probability: float = 1.0) -> GroupRecord:
    return GroupRecord(
        example_index=group.prompt.index,
        prompt=list(group.prompt.example.prompt),
        reference=group.prompt.example.reference,
        tied=group.tied and len(group.rewards) > 1,
        kept_because="random",
        kept_probability=probability,
        changes=group.prompt.changes,
        rollouts=[_rollout_record(rollout, compared=len(group.rollouts) > 1) for rollout in group.rollouts],
    )


def write_trace(path: Path, groups: Iterable[Group], in_detail: Mapping[int, TokenEnds | None] | None = None) -> None:
    """The groups whose places are in `in_detail` also get a few numbers for each token, for their pages."""
    path.parent.mkdir(exist_ok=True)
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as trace:
        for place, group in enumerate(groups):
            record = group_record(group).model_dump(mode="json", exclude={"kept_because", "kept_probability"})
            for rollout, stored in zip(group.rollouts, record["rollouts"], strict=True):
                stored["token_ids"] = rollout.token_ids
                if token_ends := (in_detail or {}).get(place):
                    stored["tokens"] = list(_tokens_by_reply(rollout, token_ends))
            trace.write(json.dumps(record | {"prompt_ids": group.prompt_ids}) + "\n")


def read_trace(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as trace:
        yield from map(json.loads, trace)


def _tokens_by_reply(rollout: Rollout, token_ends: TokenEnds) -> Iterator[dict[str, Any]]:
    """Places in the text stand for the tokens' own letters. One that had no backward pass has no entropy."""
    start, update = 0, rollout.update
    for turn in rollout.turns:
        own = slice(start, start := start + len(turn.token_ids))
        if not turn.by_policy:
            continue
        trained = [rollout.trainable and each for each in turn.mask]
        held_back = update.held_back[own] if update else [False] * len(trained)
        credit = update.credit[own] if update else rollout.advantages_in(turn)
        known = not rollout.sampler_unknown
        yield {
            "ends": token_ends(turn.token_ids),
            "part": [
                (HELD_BACK if held else TRAINED) if on else MASKED for on, held in zip(trained, held_back, strict=True)
            ],
            "credit": [round(value, 4) if on else 0 for value, on in zip(credit, trained, strict=True)],
            "entropy": [round(value, 3) for value in update.entropy[own]] if update else None,
            "surprise": [round(-value, 3) for value in turn.sampler_logprobs] if known else None,
        }


def _turn_record(turn: Turn) -> Message:
    facts: dict[str, Any] = {"reward": turn.reward, "advantage": turn.advantage, "note": turn.note or None}
    facts |= {"calls": list(map(asdict, turn.calls)) or None, "masked": (turn.by_policy and not any(turn.mask)) or None}
    known = {name: fact for name, fact in facts.items() if fact is not None}
    return Message(role=turn.role, content=turn.text, **known)


def _rollout_record(rollout: Rollout, *, compared: bool) -> RolloutRecord:
    assert rollout.result is not None
    turns = list(map(_turn_record, rollout.turns))
    if rollout.episode_return is not None:
        turns[-1] = turns[-1].model_copy(update={"episode_return": rollout.episode_return})
    return RolloutRecord(
        text=rollout.completion.text,
        turns=turns if len(turns) > 1 or rollout.episode_return is not None else [],
        token_count=rollout.policy_token_count,
        truncated=rollout.truncated,
        reward=rollout.reward,
        terms=rollout.result.terms,
        error=rollout.result.error or "",
        advantage=rollout.advantage if compared and rollout.reward is not None else None,
        excluded=rollout.excluded,
        hidden_score=rollout.hidden_score,
        weight_version=rollout.weight_version,
        origin=rollout.origin or None,
    )
