from typing import Literal

from rewards.component import ANSWERS, PointwiseComponent
from rewards.registry import Needs
from rewards.types import Completion, Example, Score


class EpisodeReturn(PointwiseComponent):
    """What a multi-turn environment gave the whole episode, such as a win or the sum of its turns' rewards.

    It does not apply to a single reply. Other terms beside it read the model's last turn.
    """

    title = "Episode's return"
    family = ANSWERS

    kind: Literal["episode_return"] = "episode_return"

    def needs(self) -> Needs:
        return Needs(episodes=True)

    def score(self, example: Example, completion: Completion) -> Score:
        if completion.episode_return is None:
            return Score.not_applicable("This reply is no part of an episode.")
        return Score(completion.episode_return, "From the environment.")
