import math
import statistics
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.component import LIKELIHOOD, Component
from rewards.context import StepContext
from rewards.judges.term import all_at_once
from rewards.policy import BASE
from rewards.registry import ADVANCED, LOCAL_MODEL, Needs
from rewards.types import Completion, CompletionGroup, Example, Score


class InformationGain(Component):
    """How much likelier a specialist model finds the reply than a generalist does, leaving out the tokens that were
    obvious anyway. It needs no judge and no reference.

    With a token's probability p under the specialist and q under the generalist, the score is the mean over the reply's
    tokens of (1 − p)^λ · ln(p / q) + c · ln p. It has no bounds. An empty reply scores 0 at most, but a very short one
    can score well on a single token, so put a length term beside it.

    Both models are frozen, and need the tokenizer of the model being trained. Either may be a hub name, a folder, an
    adapter or an earlier run's model, which is loaded beside the policy. Left empty, it is the weights that the run
    began with, which under LoRA cost no memory. With both empty, the run must start from an adapter: that is the
    specialist, and its base the generalist. An evaluation begins with the model that it scores, so name both to
    compare models. Outside a run the term does not apply.
    """

    title = "Information gain"
    family = LIKELIHOOD

    kind: Literal["information_gain"] = "information_gain"
    specialist: str = Field(
        "",
        title="Specialist",
        description="A model that was tuned on good replies. Empty is the one that the run starts from.",
        max_length=500,
        json_schema_extra=LOCAL_MODEL,
    )
    generalist: str = Field(
        "",
        title="Generalist",
        description="Empty is the model that the run starts from or, if that is the specialist, its base.",
        max_length=500,
        json_schema_extra=LOCAL_MODEL,
    )
    gate_power: float = Field(
        1.0, title="Power of the gate", description="λ. At 0, obvious tokens count in full.", ge=0, le=100
    )
    confidence_weight: float = Field(
        0.0,
        title="Weight of plain likelihood",
        description="c. Above 0, it also rewards what the specialist finds likely, which favours bland text.",
        ge=0,
        json_schema_extra=ADVANCED,
    )

    @field_validator("generalist")
    @classmethod
    def _the_models_differ(cls, generalist: str, info: ValidationInfo) -> str:
        if generalist and generalist == info.data.get("specialist"):
            raise ValueError("A model gains nothing over itself. Name the one that the specialist was tuned from.")
        return generalist

    def needs(self) -> Needs:
        named = tuple(filter(None, (self.specialist, self.generalist)))
        return Needs(policy=True, teachers=named, starting_adapter=not named)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        policy = context.policy
        assert policy

        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            replies = [(example.prompt, completion) for example, completion in rollouts]

            def under(model: str) -> list[list[float]]:
                return policy.logprobs_under(model, replies) if model else policy.logprobs(replies, untrained=True)

            specialist = under(self.specialist)
            generalist = under(self.generalist or ("" if self.specialist else BASE))
            return list(map(self._score, (completion for _, completion in rollouts), specialist, generalist))

        return all_at_once(groups, score)

    def _score(self, completion: Completion, specialist: list[float], generalist: list[float]) -> Score:
        gain = statistics.fmean(
            max(-math.expm1(log_p), 0.0) ** self.gate_power * (log_p - log_q) + self.confidence_weight * log_p
            for log_p, log_q in zip(specialist, generalist, strict=True)
        )
        if not completion.answer.strip():
            return Score(min(gain, 0.0), "The reply is empty, so it gains nothing.")
        ours, theirs = statistics.fmean(specialist), statistics.fmean(generalist)
        return Score(gain, f"Log-probability a token: {ours:.3f} under the specialist, {theirs:.3f} under the other.")
