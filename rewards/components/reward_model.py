import math
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.component import JUDGED, Component
from rewards.context import StepContext
from rewards.episodes import earlier_answers
from rewards.judges.term import all_at_once
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, LOCAL_MODEL
from rewards.types import Completion, CompletionGroup, Example, Score


class RewardModel(Component):
    """A sequence-classification model, run on the worker, scores the prompt and the reply together."""

    title = "Reward model"
    family = JUDGED

    kind: Literal["reward_model"] = "reward_model"
    model: str = Field(
        title="Model",
        description="A Hugging Face name or a folder.",
        min_length=1,
        examples=["Skywork/Skywork-Reward-V2-Qwen3-0.6B"],
        json_schema_extra=LOCAL_MODEL,
    )
    label: str = Field(
        "", title="Label", description="Of a model with several, the one for a good reply.", json_schema_extra=ADVANCED
    )
    normalise: bool = Field(
        True, title="Scale to between 0 and 1", description="By the sigmoid of its logit.", json_schema_extra=ADVANCED
    )

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        return all_at_once(groups, self._scores)

    def _scores(self, rollouts: list[tuple[Example, Completion]]) -> list[Score]:
        conversations = [
            (
                *((message.role, message.content) for message in example.prompt),
                # Few chat templates know a tool's role, and the policy read its results as the user's.
                *(("user" if turn.role == "tool" else turn.role, turn.content) for turn in earlier_answers(completion)),
                ("assistant", completion.answer),
            )
            for example, completion in rollouts
        ]
        # Once each, so that equal replies tie exactly whatever they are batched with.
        distinct = {turns: [{"role": role, "content": text} for role, text in turns] for turns in conversations}
        try:
            outputs = local_models.classify(self.model, list(distinct.values()), self.label)
        except Refusal as refusal:
            return [Score.unscored(refusal.message)] * len(rollouts)
        scores = dict(zip(distinct, map(self._score, outputs), strict=True))
        return [scores[turns] for turns in conversations]

    def _score(self, output: local_models.Output) -> Score:
        if output.failure:
            return Score.unscored(output.failure)
        (logit,) = output.values
        sigmoid = (1 + math.tanh(logit / 2)) / 2  # This form cannot overflow.
        return Score(sigmoid if self.normalise else logit, f"The model's logit is {logit:.3g}.")
