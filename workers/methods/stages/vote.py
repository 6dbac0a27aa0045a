from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from rewards.answers.voting import stated_answer, tally
from rewards.patterns import Pattern, last_capture
from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Completion, Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.replies import is_cut_off
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import (
    CAME_FROM,
    CHOSEN,
    COMPLETION,
    CONSISTENCY,
    LABELLED_BY,
    OF_ONE_REPLY,
    REJECTED,
    by_prompt,
    changed,
    origins,
    text_in,
)

BY_VOTE = "vote"


class Vote(MakesData, ReadsData):
    """Makes a pair for each prompt by self-consistency: a reply with the commonest answer over one with the rarest.

    Consistency is the commonest answer's share of the replies. The rejected reply is the shortest of the least voted.
    A reply that was cut off has no vote, and a prompt whose votes all agree makes no pair.
    """

    title = "Vote on answers"
    paper = "CoAct"

    kind: Literal["vote"] = "vote"
    min_consistency: float = Field(
        0.0, title="Least consistency", description="The commonest answer's share: 0.625 is 5 of 8.", ge=0, le=1
    )
    answer_pattern: Pattern = Field(
        "",
        title="Answer pattern",
        description="Optional. Its group is the answer. Otherwise that is what a reply boxes or marks, or all of it.",
    )

    def needs(self) -> Needs:
        return Needs(frozenset({COMPLETION}))

    def check(self, shape: Shape) -> None:
        if shape.replies == 1:
            raise Refusal("A vote needs several replies to each prompt, and this data has one. Sample 8.", "data")

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(CHOSEN, REJECTED, CONSISTENCY, LABELLED_BY, without=OF_ONE_REPLY, replies=1)

    def perform(self, bench: Bench) -> Iterator[Example]:
        skipped = Counter({"Unanimous": 0, "With no answer": 0})
        for group in by_prompt(bench.rows()):
            texts = [text_in(row, COMPLETION) or "" for row in group]
            votes = tally([self._answer(row, text) for row, text in zip(group, texts, strict=True)])
            if len(votes) < 2:
                skipped["Unanimous" if votes else "With no answer"] += 1
            elif (consistency := len(votes[0][1]) / len(group)) < self.min_consistency:
                skipped["Not consistent enough"] += 1
            else:
                chosen, rejected = votes[0][1][0], _shortest_least_voted(votes[1:], texts)
                pair = {CHOSEN: texts[chosen], REJECTED: texts[rejected], CONSISTENCY: consistency}
                sources = {LABELLED_BY: BY_VOTE, CAME_FROM: origins(group[chosen], group[rejected])}
                yield changed(group[chosen], without=OF_ONE_REPLY, **pair, **sources)
        for why, count in skipped.items():
            bench.note(why, count)

    def _answer(self, row: Example, text: str) -> str:
        if is_cut_off(row):
            return ""
        if not self.answer_pattern:
            return stated_answer(text)
        try:
            return last_capture(self.answer_pattern, Completion(text).answer) or ""
        except TimeoutError:
            return ""


def _shortest_least_voted(votes: Sequence[tuple[str, list[int]]], texts: Sequence[str]) -> int:
    return min((len(voters), len(texts[at]), at) for _, voters in votes for at in voters)[2]
