from collections.abc import Sequence
from functools import partial
from operator import add
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.context import StepContext
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.registry import ADVANCED, LOCAL_MODEL, Needs
from workers.methods.advantages.slot import AdvantageShaper
from workers.remembering import ByExample, OfExample, packed, unit_vectors, unpacked
from workers.rig import rig_of
from workers.types import Group

EMBEDDED_TOKENS = 512


class Replies(OfExample):
    vectors: list[str] = []


class ReplyMemory(ByExample[Replies]):
    pass


class NoveltyBonus(AdvantageShaper):
    """Raises the advantage of a correct reply that is unlike the others, so an all-correct group still teaches.

    Novelty is 1 less the reply's highest cosine to its siblings and to the prompt's remembered replies, and at least 0.
    The end of each reply is embedded. There is no bonus until enough replies to the prompt are remembered.
    """

    title = "Reward novelty"
    paper = "ExTra, arXiv:2606.24994"
    charts = {"novelty": "1 less the cosine to the nearest other reply."}

    kind: Literal["novelty_bonus"] = "novelty_bonus"
    weight: float = Field(0.01, title="Weight", description="α.", ge=0)
    right_above: float = Field(0.0, title="Right above", description="A reply with a higher reward is correct.")
    embedder: str = Field(
        EMBEDDING_MODEL, title="Embedding model", min_length=1, max_length=500, json_schema_extra=LOCAL_MODEL
    )
    remembered: int = Field(16, title="Replies kept for a prompt", ge=1, le=10_000, json_schema_extra=ADVANCED)
    least: int = Field(8, title="…before any bonus", ge=0, le=10_000, json_schema_extra=ADVANCED)

    def needs(self) -> Needs:
        return Needs(policy=True)

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        policy, memory = rig_of(context).policy, context.states.of(self, ReplyMemory)
        tails = [one.replies[-1].token_ids[-EMBEDDED_TOKENS:] for group in groups for one in group.rollouts]
        vectors = iter(local_models.embed(self.embedder, list(map(policy.decode, tails))) if tails else ())
        for group in groups:
            known, new = (
                memory.of(group.prompt.index, Replies),
                packed(unit_vectors([next(vectors) for _ in group.rollouts])),
            )
            if len(known.vectors) >= min(self.least, self.remembered):
                self.reward_novelty(group, novelty_of(new, known.vectors), context)
            known.vectors = [*known.vectors, *new][-self.remembered :]

    def reward_novelty(self, group: Group, novelties: Sequence[float], context: StepContext) -> None:
        for rollout, novelty in zip(group.rollouts, novelties, strict=True):
            context.record("novelty", novelty)
            if rollout.reward is not None and rollout.reward > self.right_above:
                rollout.change_advantages(partial(add, self.weight * novelty))


def novelty_of(new: Sequence[str], earlier: Sequence[str]) -> list[float]:
    vectors = unit_vectors(unpacked([*new, *earlier]))
    cosines = (vectors[: len(new)] @ vectors.T).tolist()
    # Rounded, so that a copy is no novelty at all.
    return [max(0.0, round(1 - max(row[:at] + row[at + 1 :], default=1), 5)) for at, row in enumerate(cosines)]
