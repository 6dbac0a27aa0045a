from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import ADVANCED, Needs
from rewards.types import Example
from workers.judgements import Asking, Judgement, Question
from workers.methods.objectives.frozen import Embed
from workers.methods.stages.asking import AsksExperts
from workers.methods.stages.bench import Bench, Vectors
from workers.methods.stages.slot import MakesData, ReadsData, ReadsModel, Shape
from workers.rows import (
    CAME_FROM,
    CHOSEN,
    CONSISTENCY,
    LABELLED_BY,
    REJECTED,
    VERIFIED,
    changed,
    item_origin,
    number_in,
    origins,
    prompt_key,
    text_in,
)

BY_EXPERTS = "experts"
_ROWS_AT_ONCE = 1024
_UNVERIFIED: dict[str, Any] = {VERIFIED: False}

Pick = tuple[str, str]  # A selector's name, and its reason.


class CoActReview(MakesData, AsksExperts, ReadsModel, ReadsData):
    """Sends experts the least consistent pairs, and confident ones on unfamiliar prompts. Other confident pairs stand.

    A prompt's unfamiliarity is its distance to its k-th nearest neighbour among the prompts that the model was found to
    answer correctly in earlier rounds. Until there are any, the whole budget goes to the least consistent pairs.
    """

    title = "CoAct review"
    paper = "CoAct"

    kind: Literal["coact_review"] = "coact_review"
    budget: int = Field(300, title="Pairs for experts each round", description="0 uses self-labels only.", ge=0)
    unfamiliar_share: float = Field(
        0.5, title="Share for unfamiliar prompts", description="The rest go to the least consistent.", ge=0, le=1
    )
    reliable: float = Field(
        0.5, title="Reliable from", description="The consistency at which a self-label stands: 4 of 8.", ge=0, le=1
    )
    both_wrong: Literal["correction", "drop"] = Field(
        "correction", title="When both replies are wrong", description="With no correction, the pair is dropped."
    )
    selection: Literal["coact", "random"] = Field(
        "coact", title="Choose pairs by", description="Random is a baseline.", json_schema_extra=ADVANCED
    )
    neighbour: int = Field(
        50, title="Distance to neighbour", description="Or the last, of fewer.", ge=1, json_schema_extra=ADVANCED
    )
    layer: Literal["final", "penultimate"] = Field("final", title="Hidden states", json_schema_extra=ADVANCED)

    def needs(self) -> Needs:
        return Needs(frozenset({CHOSEN, REJECTED, CONSISTENCY}))

    def gives(self, shape: Shape) -> Shape:
        return shape.changed(LABELLED_BY, VERIFIED, replies=1)

    def perform(self, bench: Bench) -> Iterator[Example]:
        # A vote must not overrule, nor the budget pay again for, what experts have settled.
        settled, rows = bench.asked_before(), [row for row in bench.rows() if _is_pair(row)]
        pairs = [row for row in rows if prompt_key(row) not in settled]
        bench.random.shuffle(pairs)  # Ties in consistency are many, and must not follow the dataset's order.
        picks = self._pick(pairs, bench)
        questions = [Question(pairs[at], _replies(pairs[at]), *pick) for at, pick in picks.items()]
        asking = Asking("correct_and_prefer", self.guidelines, self.overlap, self.show_reference)
        judgements = dict(zip(picks, bench.ask(questions, asking), strict=True))

        fates: Counter[str] = Counter({"Labelled by experts in an earlier round": len(rows) - len(pairs)})
        for at, pair in enumerate(pairs):
            fate, kept = self._decide(pair, judgements.get(at))
            fates[fate] += 1
            if kept:
                yield kept
        for selector, count in Counter(selector for selector, _ in picks.values()).items():
            bench.note(f"Sent as {selector.replace('_', ' ')}", count)
        for fate, count in sorted((+fates).items()):
            bench.note(fate, count)

    def _pick(self, pairs: Sequence[Example], bench: Bench) -> dict[int, Pick]:
        count = min(self.budget, len(pairs))
        if self.selection == "random":
            return dict.fromkeys(range(count), ("random", "Drawn at random."))
        by_consistency = sorted(range(len(pairs)), key=lambda at: _consistency(pairs[at]))
        for_unfamiliar = int(count * self.unfamiliar_share)
        others = by_consistency[count - for_unfamiliar :]
        reliable = [at for at in others if _consistency(pairs[at]) >= self.reliable] if for_unfamiliar else []
        unfamiliar = dict(list(self._by_unfamiliarity(pairs, reliable, bench).items())[:for_unfamiliar])
        least = [at for at in by_consistency if at not in unfamiliar][: count - len(unfamiliar)]
        return {
            at: ("least_consistent", f"{_consistency(pairs[at]):.0%} of its replies give the commonest answer.")
            for at in least
        } | unfamiliar

    def _by_unfamiliarity(self, pairs: Sequence[Example], candidates: Sequence[int], bench: Bench) -> dict[int, Pick]:
        known = [row for row in bench.earlier_rows() if row.value(VERIFIED) is True]
        if not (known and candidates):
            return {}
        vectors = bench.embed([*known, *(pairs[at] for at in candidates)], Embed(states=self.layer))
        distances = neighbour_distances(vectors[len(known) :], vectors[: len(known)], self.neighbour)
        return {
            at: (
                "unfamiliar",
                f"{_consistency(pairs[at]):.0%} of its replies agree, but its prompt is {distance:.3f} from "
                f"neighbour {min(self.neighbour, len(known))} of the {len(known):,} that were answered correctly.",
            )
            for distance, at in sorted(zip(distances, candidates, strict=True), key=lambda each: -each[0])
        }

    def _decide(self, pair: Example, judgement: Judgement | None) -> tuple[str, Example | None]:
        """What became of a pair, and the row that it leaves. Correctness decides, and preference breaks a tie."""
        if judgement is None or not (judgement.ranks or any(each is not None for each in judgement.correct)):
            if _consistency(pair) < self.reliable:
                return "Dropped as unreliable", None
            return "Self-labelled", changed(pair, **_UNVERIFIED)

        replies, correct, ranks = _replies(pair), judgement.correct, judgement.ranks or (1, 1)

        def settled(chosen: str, rejected: str, *, verified: bool) -> Example:
            sources = {LABELLED_BY: BY_EXPERTS, CAME_FROM: [*origins(pair), item_origin(judgement.item)]}
            decided: dict[str, Any] = {CHOSEN: chosen, REJECTED: rejected, VERIFIED: verified, **sources}
            return changed(pair, **decided)

        if True not in correct and False in correct:
            wrong = replies[correct.index(False)]
            if self.both_wrong == "correction" and judgement.correction.strip() not in ("", wrong.strip()):
                return "Corrected by experts", settled(judgement.correction, wrong, verified=False)
            return "Dropped with no right reply", None
        standing = [(correct[at] is not True, ranks[at]) for at in (0, 1)]
        if standing[0] == standing[1]:
            return "Dropped as a tie", None
        best = standing.index(min(standing))
        row = settled(replies[best], replies[1 - best], verified=correct[best] is True)
        return "Reversed by experts" if best else "Confirmed by experts", row


def neighbour_distances(vectors: Vectors, known: Vectors, neighbour: int) -> list[float]:
    """The Euclidean distance from each unit vector to its k-th nearest among the known ones."""
    import numpy as np  # The web process imports every stage, and seldom needs this.

    known_KH, k = np.asarray(known), min(neighbour, len(known))
    distances: list[float] = []
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        squared_NK = 2 - 2 * np.asarray(vectors[start : start + _ROWS_AT_ONCE]) @ known_KH.T
        distances += np.sqrt(np.partition(squared_NK, k - 1, axis=1)[:, k - 1].clip(min=0)).tolist()
    return distances


def _is_pair(row: Example) -> bool:
    return text_in(row, CHOSEN) is not None and text_in(row, REJECTED) is not None


def _replies(pair: Example) -> tuple[str, str]:
    return text_in(pair, CHOSEN) or "", text_in(pair, REJECTED) or ""


def _consistency(pair: Example) -> float:
    consistency = number_in(pair, CONSISTENCY) or 0.0
    if not 0 <= consistency <= 1:
        raise Refusal(f"“{CONSISTENCY}” is a share from 0 to 1, but a row has {consistency:g}.")
    return consistency
