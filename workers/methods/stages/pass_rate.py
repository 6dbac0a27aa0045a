from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.stages.bench import Bench
from workers.methods.stages.replies import reaches, reward_in
from workers.methods.stages.slot import MakesData, ReadsData, Shape
from workers.rows import CAME_FROM, OF_ONE_REPLY, REWARD, by_prompt, changed, origins

PASS_RATE, DIFFICULTY = "pass_rate", "difficulty"

_BINS = ("0%", "0–25%", "25–50%", "50–75%", "75–100%", "100%")  # The two ends stand alone. Other edges count below.


class PassRate(MakesData, ReadsData):
    """Measures how often each prompt is answered correctly, grades it, and can keep only those worth training on.

    The rate is the share of a prompt's scored replies that pass. A prompt is hard below the band, medium within it and
    easy above it. One with no scored reply has no rate, so only “all” keeps it.
    """

    title = "Pass rate"
    paper = "A survey of RL under data scarcity; NebulaExp, arXiv:2606.26671"

    kind: Literal["pass_rate"] = "pass_rate"
    keep: Literal["all", "mixed", "band"] = Field(
        "mixed", title="Keep prompts", description="Mixed are those with both a pass and a failure."
    )
    low: float = Field(0.25, title="Band from", description="A lower rate is graded hard.", ge=0, le=1)
    high: float = Field(0.75, title="Band to", description="A higher rate is graded easy.", ge=0, le=1)
    threshold: float = Field(1.0, title="Passes from", description="The lowest reward of a correct reply.")
    keep_replies: bool = Field(False, title="Keep the replies", description="Otherwise each prompt becomes one row.")

    def needs(self) -> Needs:
        return Needs(frozenset({REWARD}))

    def check(self, shape: Shape) -> None:
        if self.low > self.high:
            raise Refusal(f"The band cannot end before it begins. Use {self.low:g} or more.", "high")
        if (count := shape.replies) and not any(self._keeps(passes / count) for passes in range(count + 1)):
            replies = "one reply" if count == 1 else f"{count} replies"
            advice = "Sample 8." if self.keep == "mixed" else "Sample more, or widen the band."
            raise Refusal(f"With {replies} to each prompt, no pass rate would be kept. {advice}", "keep")

    def gives(self, shape: Shape) -> Shape:
        if self.keep_replies:
            return shape.changed(PASS_RATE, DIFFICULTY, replies=shape.replies)
        return shape.changed(PASS_RATE, DIFFICULTY, without=OF_ONE_REPLY, replies=1)

    def perform(self, bench: Bench) -> Iterator[Example]:
        groups = by_prompt(bench.rows())
        rates = [self._rate(group) for group in groups]
        bench.note("Prompts", len(groups))
        bench.note("Prompts kept", sum(map(self._keeps, rates)))
        self._note_profile(bench, rates)
        for group, rate in zip(groups, rates, strict=True):
            if not self._keeps(rate):
                continue
            profile = {PASS_RATE: rate, DIFFICULTY: self._grade(rate)}
            if self.keep_replies:
                yield from (changed(row, without=(), **profile) for row in group)
            else:
                yield changed(group[0], without=OF_ONE_REPLY, **profile, **{CAME_FROM: origins(*group)})

    def _rate(self, group: Sequence[Example]) -> float | None:
        passes = [reaches(reward, self.threshold) for reward in map(reward_in, group) if reward is not None]
        return sum(passes) / len(passes) if passes else None

    def _grade(self, rate: float | None) -> str:
        if rate is None:
            return "unscored"
        return "hard" if rate < self.low else "easy" if rate > self.high else "medium"

    def _keeps(self, rate: float | None) -> bool:
        if self.keep == "mixed":
            return rate is not None and 0 < rate < 1
        return self.keep == "all" or self._grade(rate) == "medium"

    def _note_profile(self, bench: Bench, rates: Sequence[float | None]) -> None:
        known = [rate for rate in rates if rate is not None]
        if len(known) < len(rates):
            bench.note("Prompts with no scored reply", len(rates) - len(known))
        if not known:
            return
        bench.note("Mean pass rate", fmean(known))
        bins = Counter(sum((rate > 0, rate > 0.25, rate > 0.5, rate > 0.75, rate == 1)) for rate in known)
        for at, label in enumerate(_BINS):
            bench.note(f"Pass rate {label}", bins[at])
        grades = Counter(map(self._grade, known))
        bench.note("Grades", ", ".join(f"{grades[grade]:,} {grade}" for grade in ("easy", "medium", "hard")))
