from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from rewards.registry import LOCAL_MODEL, Needs
from rewards.types import Example
from workers.methods.objectives.frozen import Embed
from workers.methods.stages.bench import Bench, Vectors
from workers.methods.stages.slot import MakesData, Product, ReadsData, ReadsModel
from workers.rows import by_prompt

_VALUES_NOTED = 20


class SelectDiverse(MakesData, ReadsModel, ReadsData):
    """Chooses prompts that are far apart in meaning, and keeps all their rows.

    It starts from the most typical prompt, then keeps taking the one that is farthest from all those taken: greedy
    k-centre. With a column, each value gets an equal share, and what a small one cannot fill goes to the others.
    """

    title = "Select diverse prompts"
    paper = "Core-set selection, arXiv:1708.00489"

    kind: Literal["select_diverse"] = "select_diverse"
    count: int = Field(1000, title="Prompts", description="In all.", ge=1)
    column: str = Field("", title="Evenly across", description="Optional. A column, such as a task or a domain.")
    embedder: str = Field(
        "",
        title="Sentence embedder",
        description="Such as sentence-transformers/all-MiniLM-L6-v2. Empty uses the wired model's hidden states.",
        max_length=500,
        json_schema_extra=LOCAL_MODEL,
    )

    @property
    def reads(self) -> tuple[Product, ...]:
        return ("data",) if self.embedder else ("data", "model")

    def needs(self) -> Needs:
        return Needs(frozenset({self.column} - {""}))

    def perform(self, bench: Bench) -> list[Example]:
        groups = by_prompt(bench.rows())
        by_value: dict[str, list[int]] = defaultdict(list)
        for at, group in enumerate(groups):
            by_value[(group[0].column(self.column) or "") if self.column else ""].append(at)
        shares = _even_shares(by_value, self.count)

        crowded = [value for value, members in by_value.items() if 0 < shares[value] < len(members)]
        prompts = [groups[at][0] for value in crowded for at in by_value[value]]
        embedding = Embed(states="sentence" if self.embedder else "final")
        vectors = iter(bench.embed(prompts, embedding, self.embedder) if prompts else ())
        chosen = {value: members[: shares[value]] for value, members in by_value.items()}
        gaps = []
        for value in crowded:
            picks, gap = farthest_points([next(vectors) for _ in by_value[value]], shares[value])
            chosen[value] = [by_value[value][pick] for pick in picks]
            gaps.append(gap)

        bench.note("Prompts", len(groups))
        bench.note("Prompts chosen", shares.total())
        if gaps:
            bench.note("Farthest from any chosen", max(gaps))
        for value, share in shares.most_common(_VALUES_NOTED) if self.column else ():
            bench.note(f"Chosen of “{value}”", f"{share:,} of {len(by_value[value]):,}")
        return [row for at in sorted(at for members in chosen.values() for at in members) for row in groups[at]]


def farthest_points(vectors: Vectors, count: int) -> tuple[list[int], float]:
    """So many of these unit vectors, and the Euclidean distance from them to the farthest one that is left."""
    import numpy as np  # The web process imports every stage, and seldom needs this.

    vectors_NH = np.asarray(vectors, dtype=np.float32)
    closeness_N = np.full(len(vectors_NH), -np.inf, dtype=np.float32)  # The cosine with the nearest pick.
    picks, pick = [], int((vectors_NH @ vectors_NH.mean(axis=0)).argmax())
    for _ in range(count):
        picks.append(pick)
        np.maximum(closeness_N, vectors_NH @ vectors_NH[pick], out=closeness_N)
        closeness_N[pick] = np.inf
        pick = int(closeness_N.argmin())
    return picks, float(max(2 - 2 * closeness_N[pick], 0) ** 0.5)


def _even_shares(members: Mapping[str, Sequence[int]], count: int) -> Counter[str]:
    """The smallest value is served first, so what it leaves goes to larger ones."""
    shares: Counter[str] = Counter()
    for served, value in enumerate(sorted(members, key=lambda value: len(members[value]))):
        shares[value] = min(len(members[value]), count // (len(members) - served))
        count -= shares[value]
    return shares
