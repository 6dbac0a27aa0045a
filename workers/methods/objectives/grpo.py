from typing import Literal

from workers.methods.objectives.slot import Objective


class Grpo(Objective):
    """Samples several replies to each prompt, and learns from how the reward ranks them."""

    title = "GRPO"
    paper = "DeepSeekMath, arXiv:2402.03300"
    engine = "workers.engine.attempt:Attempt"
    has_rollouts = True
    needs_reward = True
    ignores = frozenset()

    kind: Literal["grpo"] = "grpo"
