import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import regex
from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED, Needs
from workers.methods.advantages.slot import AdvantageShaper
from workers.remembering import ByExample, OfExample, packed, unit_vectors, unpacked
from workers.rig import rig_of
from workers.types import TIE_TOLERANCE, Continuation, Group, OpenPolicy, Reading, Rollout

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NEIGHBOURS = 3
# Where an answer begins, in order of preference. The last match counts.
_ANSWERS = [regex.compile(pattern) for pattern in (r"\\boxed\{\s*\K.", r"-?\d[\d,.]*", r"(?m)^[^\w\n]*\K\w")]


class Mistakes(OfExample):
    features: list[str] = []
    clusters: list[int] = []


class MistakeMemory(ByExample[Mistakes]):
    pass


class RepeatedMistakes(AdvantageShaper):
    """Penalises a wrong answer more, the more often the model has gone wrong in that way on the same prompt.

    A rollout's feature is the logit of its answer's first token, read from each of the last layers. Its three nearest
    remembered mistakes vote on its cluster, and with n mistakes in that cluster, weight × min(ln(1 + n), cap) comes off
    its reward before the estimator runs. The memory is then clustered again by HDBSCAN, whose noise is one cluster.
    A prompt's first visit is never penalised. The answer is what is boxed, or else the last number, or the last line.
    """

    title = "Penalise repeated mistakes"
    paper = "MEDS, Linxi000/MEDS"
    charts = {
        "repeat_penalty": "The mean over wrong rollouts.",
        "mistake_clusters": "Kinds of mistake remembered for a prompt.",
    }

    kind: Literal["repeated_mistakes"] = "repeated_mistakes"
    weight: float = Field(0.1, title="Weight", ge=0)
    cap: float = Field(2.0, title="Cap", description="On ln(1 + n).", gt=0)
    right_from: float = Field(1.0, title="Right from", description="The lowest reward of a correct reply.")
    layers: int = Field(14, title="Layers to read", ge=1, le=1000, json_schema_extra=ADVANCED)
    remembered: int = Field(256, title="Mistakes kept for a prompt", ge=2, le=100_000, json_schema_extra=ADVANCED)

    def needs(self) -> Needs:
        return Needs(policy=True)

    def penalty(self, repeats: int) -> float:
        return self.weight * min(math.log1p(repeats), self.cap)

    def prepare(self, groups: Sequence[Group], context: StepContext) -> None:
        policy, memory = rig_of(context).policy, context.states.of(self, MistakeMemory)
        wrong = [(group, [one for one in group.rollouts if self._is_mistake(one)]) for group in groups]
        answers = [_up_to_answer(group, one, policy) for group, rollouts in wrong for one in rollouts]
        features = iter(policy.read(answers, Reading("layer_logits", self.layers)))
        for group, rollouts in wrong:
            if not rollouts:
                continue
            new, known = unit_vectors([next(features) for _ in rollouts]), memory.of(group.prompt.index, Mistakes)
            for rollout, repeats in zip(rollouts, _repeats(new, known), strict=True):
                rollout.bonus -= self.penalty(repeats)
                context.record("repeat_penalty", self.penalty(repeats))
            known.features = [*known.features, *packed(new)][-self.remembered :]
            known.clusters = _clusters(unpacked(known.features))
            context.record("mistake_clusters", len(set(known.clusters)))

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        """It has had its say before the estimator."""

    def _is_mistake(self, rollout: Rollout) -> bool:
        return rollout.is_new and rollout.reward is not None and rollout.reward < self.right_from - TIE_TOLERANCE


def _up_to_answer(group: Group, rollout: Rollout, policy: OpenPolicy) -> Continuation:
    last = rollout.replies[-1]
    starts = ([found.start() for found in pattern.finditer(last.text)] for pattern in _ANSWERS)
    start = next((found[-1] for found in starts if found), 0)
    before = min(bisect_right(policy.token_ends(last.token_ids), start), len(last.token_ids) - 1)
    return group.prompt_ids, rollout.token_ids[: len(rollout.token_ids) - len(last.token_ids) + before + 1]


def _repeats(new: "NDArray[Any]", known: Mistakes) -> list[int]:
    if not known.features:
        return [0] * len(new)
    nearest = (-(new @ unpacked(known.features).T)).argsort(axis=1, kind="stable")[:, :_NEIGHBOURS]
    # Where votes tie, the nearest neighbour's comes first.
    votes = [Counter(known.clusters[at] for at in row).most_common(1)[0][0] for row in nearest]
    return [known.clusters.count(cluster) for cluster in votes]


def _clusters(features: "NDArray[Any]") -> list[int]:
    from sklearn.cluster import HDBSCAN

    if len(features) < 2:
        return [-1] * len(features)
    return [int(label) for label in HDBSCAN(min_cluster_size=2, min_samples=1, copy=True).fit_predict(features)]
