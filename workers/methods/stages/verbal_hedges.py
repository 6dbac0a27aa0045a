from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from rewards.answers.confidence import is_labelled, statements_in
from rewards.answers.rated_claims import RatedClaim, rated_claims
from rewards.registry import LONG_TEXT, Needs
from rewards.types import Completion, Example, Message
from workers.methods.objectives.frozen import Sample
from workers.methods.stages.bench import Bench, Sampled
from workers.methods.stages.replies import is_cut_off
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, Shape
from workers.rows import CAME_FROM, COMPLETION, OF_ONE_REPLY, changed, origins, text_in

WITH_FIGURES = "with_figures"

_HEDGES = ("I doubt that", "It is possible that", "I think", "It is likely that", "I am sure that")
_INSTRUCTION = (
    "Rewrite these sentences as one fluent reply. Each must sound exactly as sure as the words in brackets before it. "
    "Keep every fact, add none, and give no figure for your confidence."
)


class VerbalHedges(MakesData, ReadsModel, ReadsData):
    """Has the model rewrite replies whose sentences state a confidence, so that words such as “I think” carry it.

    Each sentence's figure picks one of the hedges, which divide 0 to 1 evenly. The rewrite becomes the row's
    `completion`, and the old reply is kept in `with_figures`. A row is left out if it states no confidence, if it or
    its rewrite was cut off, or if the rewrite is empty or still has a figure. Nothing checks that the facts survive,
    so wire in a capable model.
    """

    title = "Confidence into words"
    paper = "RLMF, arXiv:2606.32032"

    kind: Literal["verbal_hedges"] = "verbal_hedges"
    hedges: tuple[str, ...] = Field(_HEDGES, title="Hedges", description="From the least sure up.", min_length=2)
    instruction: str = Field(
        _INSTRUCTION,
        title="Instruction",
        description="The sentences follow.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    max_new_tokens: int = Field(256, title="Max new tokens", description="For a rewrite.", ge=1, le=1_000_000)

    def needs(self) -> Needs:
        return Needs(frozenset({COMPLETION}))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(COMPLETION, WITH_FIGURES, without=OF_ONE_REPLY)

    def perform(self, bench: Bench) -> Iterator[Example]:
        whole = (row for row in bench.rows() if not is_cut_off(row))
        read = ((row, rated_claims(Completion(text_in(row, COMPLETION) or ""))) for row in whole)
        rated = [(row, claims) for row, claims in read if any(claim.confidence is not None for claim in claims)]
        bench.note("Whole replies with a confidence", len(rated))
        if not rated:
            return
        requests, greedy = [self._request(*each) for each in rated], Sample(samples=1, temperature=0)
        rewrites = list(map(_usable, bench.sample(requests, greedy, scored=False, max_new_tokens=self.max_new_tokens)))
        bench.note("Rewrites left out", rewrites.count(""))
        for (row, _), text in zip(rated, rewrites, strict=True):
            if text:
                yield changed(row, without=OF_ONE_REPLY, **{COMPLETION: text, WITH_FIGURES: text_in(row, COMPLETION)})

    def _request(self, row: Example, claims: Sequence[RatedClaim]) -> Example:
        lines = "\n".join(f"{self._hedge(claim.confidence)}{claim.text}" for claim in claims)
        asking = Message(role="user", content=f"{self.instruction}\n\n{lines}")
        return Example(prompt=(asking,), fields={CAME_FROM: origins(row)})

    def _hedge(self, confidence: float | None) -> str:
        count = len(self.hedges)
        return "" if confidence is None else f"[{self.hedges[min(int(round(confidence * count, 9)), count - 1)]}] "


def _usable(replies: Sequence[Sampled]) -> str:
    text = Completion(replies[0].text).answer.strip() if replies and not replies[0].cut_off else ""
    return "" if any(map(is_labelled, statements_in(text))) else text
