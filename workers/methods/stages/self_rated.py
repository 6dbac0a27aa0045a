from collections.abc import Iterator
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.answers.estimates import estimate_in
from rewards.refusals import Refusal
from rewards.registry import LONG_TEXT, Needs
from rewards.self_rating import FAITHFULNESS_QUESTION, asked_to_rate
from rewards.types import Completion, Example
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, Shape
from workers.rows import CAME_FROM, COMPLETION, OF_ONE_REPLY, by_prompt, changed, origins, text_in

SELF_RATING = "self_rating"


class SelfRated(MakesData, ReadsModel, ReadsData):
    """Has the model rate its own replies, and keeps the prompts that it rates highest and lowest.

    It reads the replies in `completion`, as a sampling stage writes them. A prompt's rating is the mean over its
    replies, and goes in `self_rating`. One with no rating that can be read is left out. Ties are broken at random.
    """

    title = "Select by self-rating"
    paper = "RLMF, arXiv:2606.32032"

    kind: Literal["self_rated"] = "self_rated"
    highest: int = Field(1000, title="Highest to keep", description="A number of prompts.", ge=0)
    lowest: int = Field(1000, title="Lowest to keep", description="A number of prompts.", ge=0)
    question: str = Field(
        FAITHFULNESS_QUESTION,
        title="Question",
        description="It follows each reply, and should ask for a number from 0 to 1.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    max_new_tokens: int = Field(16, title="Max new tokens", description="For a rating.", ge=1, le=1_000_000)

    def needs(self) -> Needs:
        return Needs(frozenset({COMPLETION}))

    def check(self, shape: Shape) -> None:
        if not self.highest + self.lowest:
            raise Refusal("It would keep no prompt. Keep some of the highest or the lowest, such as 100.", "highest")

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(SELF_RATING, without=OF_ONE_REPLY, replies=1)

    def perform(self, bench: Bench) -> Iterator[Example]:
        groups = by_prompt(bench.rows())
        requests = [self._request(row) for group in groups for row in group]
        greedy = Sample(samples=1, temperature=0)
        answers = iter(bench.sample(requests, greedy, scored=False, max_new_tokens=self.max_new_tokens))
        ratings = {}
        for place, group in enumerate(groups):
            read = [estimate_in(Completion(one.text, truncated=one.cut_off)) for _ in group for one in next(answers)]
            if known := [rating for rating in read if rating is not None]:
                ratings[place] = fmean(known)
        ranked = sorted(bench.random.sample(list(ratings), len(ratings)), key=ratings.__getitem__)
        kept = sorted({*ranked[: self.lowest], *ranked[::-1][: self.highest]})
        bench.note("Prompts", len(groups))
        bench.note("Prompts with no rating", len(groups) - len(ratings))
        bench.note("Different ratings", len(set(ratings.values())))
        bench.note("Prompts kept", len(kept))
        for place in kept:
            added = {SELF_RATING: ratings[place], CAME_FROM: origins(*groups[place])}
            yield changed(groups[place][0], without=OF_ONE_REPLY, **added)

    def _request(self, row: Example) -> Example:
        reply = Completion(text_in(row, COMPLETION) or "").answer
        return Example(prompt=asked_to_rate(row.prompt, reply, self.question), fields={CAME_FROM: origins(row)})
