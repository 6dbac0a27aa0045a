"""Finds imported items among a run's stored rollouts, by their words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from webapp.models import Rollout, Run
from webapp.review import episodes
from webapp.review.exchange import ItemRecord


class Match(NamedTuple):
    group: int
    rollouts: list[int]


def matching_rollouts(run: Run, records: Sequence[ItemRecord]) -> dict[str, Match]:
    """By item key: the latest group that has the item's prompt and all of its replies. A single turn has none."""
    records = [record for record in records if not (record.source or {}).get("turn")]
    by_prompt = defaultdict(list)
    for record in records:
        by_prompt[tuple(message.content for message in record.prompt)].append(record)
    wanted = {text for record in records for text in record.replies}
    # By group, and by the turns that an item shows between the group's prompt and its reply.
    found: dict[int, dict[tuple[str, ...], dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    stored = Rollout.objects.filter(group__run=run).values_list("pk", "group", "text", "turns")
    for pk, group, text, turns in stored.iterator():
        if text in wanted:
            found[group][tuple(turn["content"] for turn in episodes.before((), turns))][text] = pk
        if (transcript := episodes.as_one_text(turns)) and transcript in wanted:
            found[group][()][transcript] = pk
    matches = {}
    for group, prompt in run.groups.filter(superseded=False).values_list("pk", "prompt").iterator():
        whole = tuple(message["content"] for message in prompt)
        asked = tuple(message["content"] for message in prompt if message["role"] != "system")
        for between, rollouts in found[group].items():
            for record in (each for words in {whole, asked} for each in by_prompt.get(words + between, ())):
                if rollouts.keys() >= set(record.replies):
                    matches[record.key] = Match(group, [rollouts[text] for text in record.replies])
    return matches
