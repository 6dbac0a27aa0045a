from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from rewards.component import LIKELIHOOD, Component
from rewards.context import StepContext
from rewards.judges.term import all_at_once
from rewards.registry import Needs
from rewards.types import Completion, CompletionGroup, Example, Score


class SelfCertainty(Component):
    """How sure the model was as it wrote: the negative of its mean entropy a token, in nats. It needs no labels.

    It is 0 at best. Alone it leads to short, repetitive replies, so anchor it with worked replies or another term.
    Outside a run it does not apply.
    """

    title = "Self-certainty"
    family = LIKELIHOOD

    kind: Literal["self_certainty"] = "self_certainty"

    def needs(self) -> Needs:
        return Needs(policy=True)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            assert context.policy
            means = map(fmean, context.policy.entropies([(example.prompt, reply) for example, reply in rollouts]))
            return [Score(-entropy, f"Its mean entropy is {entropy:.3f} nats a token.") for entropy in means]

        return all_at_once(groups, score)
