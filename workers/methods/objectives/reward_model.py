from typing import Literal

from pydantic import Field

from workers.methods.objectives.offline import Preference

_OF_ANSWERING = frozenset(
    {"max_new_tokens", "thinking", "sampling_batch", "share_prompts"}
    | {"hidden_reference", "hidden_check", "hidden_also", "hidden_check_settings"}
)


class BradleyTerry(Preference):
    """Trains a model to score each chosen reply above the rejected one. It can then be a term of a reward.

    loss = −log σ(score of the chosen − score of the rejected).
    """

    title = "Reward model"
    paper = "InstructGPT, arXiv:2203.02155"
    engine = "workers.engine.reward_modelling:RewardModelAttempt"
    makes = "reward"
    ignores = Preference.ignores | _OF_ANSWERING

    kind: Literal["reward_model"] = "reward_model"
    set_aside: float = Field(
        0.1,
        title="Share to set aside",
        description="Of the training prompts, to measure accuracy on when the held-out examples have no pairs.",
        ge=0,
        le=0.5,
    )
