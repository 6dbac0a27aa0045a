from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.replies import is_cut_off, reaches, reward_in
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import (
    CAME_FROM,
    CHOSEN,
    COMPLETION,
    LABELLED_BY,
    OF_ONE_REPLY,
    REJECTED,
    REWARD,
    by_prompt,
    changed,
    origins,
    prompt_key,
    text_in,
)

BY_REWARD = "reward"


@dataclass(frozen=True)
class _Scored:
    row: Example
    text: str
    reward: float


class RejectionSampling(MakesData, ReadsData):
    """Keeps the replies that score well enough, or pairs each prompt's best reply with its worst.

    A reply that is unscored or cut off is neither kept nor rejected. Among equal rewards, the earlier row comes first.
    """

    title = "Rejection sampling"
    paper = "Rejection sampling fine-tuning, arXiv:2308.01825"

    kind: Literal["rejection_sampling"] = "rejection_sampling"
    threshold: float = Field(1.0, title="Keep from", description="The lowest reward of a reply that is kept or chosen.")
    make: Literal["replies", "pairs"] = Field(
        "replies", title="Make", description="Replies are for SFT. Pairs are for DPO or a reward model."
    )
    best: int = Field(0, title="Most replies per prompt", description="The best ones. 0 keeps all that pass.", ge=0)
    prefer: Literal["reward", "shortest"] = Field(
        "reward", title="The best are", description="Of the replies that pass: the highest in reward, or the shortest."
    )
    drop_copies: bool = Field(True, title="Drop copies", description="Of the very same reply to the same prompt.")

    def needs(self) -> Needs:
        return Needs(frozenset({COMPLETION, REWARD}))

    def check(self, shape: Shape) -> None:
        if self.make == "pairs" and shape.replies == 1:
            raise Refusal("A pair needs two replies to a prompt, and this data has one. Sample 8.", "data")
        if self.make == "pairs" and self.best > 1:
            raise Refusal("Each prompt makes one pair, of its best and worst replies. Set this to 0.", "best")

    def gives(self, shape: Shape) -> Shape:
        if self.make == "pairs":
            return shape.changed(CHOSEN, REJECTED, LABELLED_BY, without=OF_ONE_REPLY, replies=1)
        return shape.changed(replies=1 if 1 in (self.best, shape.replies) and not self.accumulate else None)

    def perform(self, bench: Bench) -> Iterator[Example]:
        held: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for row in bench.earlier_rows() if self.accumulate and self.drop_copies else ():
            held[prompt_key(row)].add(self._said(row))

        counts = Counter({"Pairs made" if self.make == "pairs" else "Replies kept": 0})
        for group in by_prompt(bench.rows()):
            ranked = _best_first(group, counts)
            passed = [each for each in ranked if reaches(each.reward, self.threshold) and each.text.strip()]
            if self.prefer == "shortest":
                passed.sort(key=lambda each: len(each.text))
            counts["Replies that did not pass"] += len(ranked) - len(passed)
            counts["Prompts with no passing reply"] += not passed
            rows = _pair(passed, ranked, counts) if self.make == "pairs" else [each.row for each in passed]
            if self.drop_copies:
                distinct = self._distinct(rows, held.get(prompt_key(group[0]), set()))
                counts["Copies"] += len(rows) - len(distinct)
                rows = distinct
            kept = rows[: self.best or None]
            counts["Passed, but not among the best"] += len(rows) - len(kept)
            counts["Pairs made" if self.make == "pairs" else "Replies kept"] += len(kept)
            yield from kept
        for at, (label, count) in enumerate(counts.items()):
            if count or at == 0:
                bench.note(label, count)

    def _said(self, row: Example) -> tuple[str, ...]:
        columns = (CHOSEN, REJECTED) if self.make == "pairs" else (COMPLETION,)
        return tuple((text_in(row, column) or "").strip() for column in columns)

    def _distinct(self, rows: Sequence[Example], held: set[tuple[str, ...]]) -> list[Example]:
        copies: dict[tuple[str, ...], list[Example]] = defaultdict(list)
        for row in rows:
            copies[self._said(row)].append(row)
        return [changed(same[0], **{CAME_FROM: origins(*same)}) for said, same in copies.items() if said not in held]


def _best_first(group: Sequence[Example], counts: Counter[str]) -> list[_Scored]:
    scored = []
    for row in group:
        if (reward := reward_in(row)) is None:
            counts["Replies unscored"] += 1
        elif is_cut_off(row):
            counts["Replies cut off"] += 1
        else:
            scored.append(_Scored(row, text_in(row, COMPLETION) or "", reward))
    return sorted(scored, key=lambda each: -each.reward)


def _pair(passed: Sequence[_Scored], ranked: Sequence[_Scored], counts: Counter[str]) -> list[Example]:
    if not passed:
        return []
    best = passed[0]
    # A judge may give one text two scores.
    worse = [
        each for each in ranked if not reaches(each.reward, best.reward) and each.text.strip() != best.text.strip()
    ]
    if not worse:
        counts["Prompts with no worse reply"] += 1
        return []
    worst = min(worse, key=lambda each: each.reward)
    sources = {LABELLED_BY: BY_REWARD, CAME_FROM: origins(best.row, worst.row)}
    return [changed(best.row, without=OF_ONE_REPLY, **{CHOSEN: best.text, REJECTED: worst.text}, **sources)]
