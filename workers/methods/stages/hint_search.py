from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.listed import listed
from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.hints import HINT_RATES, HINTS, Subset, ablations, best, candidates, hinted, hints_in
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench
from workers.methods.stages.replies import reaches
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, ReadsReward, Shape
from workers.rows import changed

_MOST_HINTS = 10

Rates = dict[Subset, float]


class TriesHints(MakesData, ReadsReward, ReadsModel, ReadsData):
    samples: int = Field(8, title="Samples for each set of hints", ge=1, le=4096)
    temperature: float = Field(1.0, title="Temperature", ge=0, le=5)
    threshold: float = Field(1.0, title="Passes from", description="The lowest reward of a correct reply.")

    def measure(self, bench: Bench, wanted: Sequence[Sequence[Subset]]) -> list[Rates]:
        """For each row, the pass rate with each of its subsets. One with no scored reply has none."""
        prompts = [hinted(row, subset) for row, own in zip(bench.rows(), wanted, strict=True) for subset in own]
        bench.note("Sets of hints tried", len(prompts))
        sampling = Sample(samples=self.samples, temperature=self.temperature)
        passes = (
            [reaches(reply.reward, self.threshold) for reply in group if reply.reward is not None]
            for group in (bench.sample(prompts, sampling, scored=True) if prompts else ())
        )
        return [{subset: fmean(found) for subset in own if (found := next(passes))} for own in wanted]


class HintAblation(TriesHints):
    """Measures each prompt's pass rate with none of its `hints`, with all, and with each one left out."""

    title = "Try leaving hints out"
    paper = "KnowRL, arXiv:2604.12627"

    kind: Literal["hint_ablation"] = "hint_ablation"

    def needs(self) -> Needs:
        return Needs(frozenset({HINTS}))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(HINT_RATES, replies=shape.replies)

    def perform(self, bench: Bench) -> Iterator[Example]:
        counts = [len(hints_in(row)) for row in bench.rows()]
        if max(counts) > _MOST_HINTS:
            raise Refusal(
                f"A row has {max(counts)} hints, and the search takes {_MOST_HINTS}. Put “Write hints” first."
            )
        measured = self.measure(bench, [ablations(count) if count else [] for count in counts])
        for row, rates in zip(bench.rows(), measured, strict=True):
            found = [{"hints": list(subset), "rate": rate} for subset, rate in rates.items()]
            yield changed(row, without=(), **{HINT_RATES: found})


class HintSearch(TriesHints):
    """Finds the set of hints with which each prompt is passed most often, and appends it to the prompt.

    A hint is spare if leaving it out does as well as all hints and as none. The spare ones that do best when left out
    are dropped. Every subset of the other spare ones is tried beside the hints that are needed, and so are none and
    all. Ties go to fewer hints. Hints are part of the prompt, so they are never trained on. Held-out examples get none.
    """

    title = "Choose the fewest hints"
    paper = "KnowRL, arXiv:2604.12627"

    kind: Literal["hint_search"] = "hint_search"

    def needs(self) -> Needs:
        return Needs(frozenset({HINTS, HINT_RATES}))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(without=[HINT_RATES], replies=shape.replies)

    def perform(self, bench: Bench) -> Iterator[Example]:
        rows = bench.rows()
        known = [{tuple(each["hints"]): each["rate"] for each in listed(row.value(HINT_RATES))} for row in rows]
        wanted = [_worth_trying(len(hints_in(row)), rates) for row, rates in zip(rows, known, strict=True)]
        untried = [[each for each in own if each not in rates] for own, rates in zip(wanted, known, strict=True)]
        rates = [old | new for old, new in zip(known, self.measure(bench, untried), strict=True)]
        chosen = [best(own, found) if own else () for own, found in zip(wanted, rates, strict=True)]
        bench.note("Hints for a prompt, before", fmean(len(hints_in(row)) for row in rows))
        bench.note("Hints for a prompt, after", fmean(map(len, chosen)))
        if searched := [(found, subset) for found, subset, own in zip(rates, chosen, wanted, strict=True) if own]:
            bench.note("Pass rate with no hints", fmean(found[()] for found, _ in searched))
            bench.note(
                "…and with those chosen, on the samples that chose them", fmean(found[each] for found, each in searched)
            )
        for row, subset in zip(rows, chosen, strict=True):
            yield changed(hinted(row, subset), without=[HINT_RATES], **{HINTS: [hints_in(row)[at] for at in subset]})


def _worth_trying(count: int, rates: Rates) -> list[Subset]:
    return candidates(count, rates) if all(subset in rates for subset in ablations(count)) else []
