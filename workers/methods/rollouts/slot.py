from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from rewards.context import StepContext
from rewards.registry import Method, Registry, overrides_without
from workers.methods.environments.slot import Environment
from workers.types import Group, Policy, Prompt, Rollout, Sampling

# Hears of a rollout that will not change again, and that is sure to be returned in this group.
Ending = Callable[[Group, Rollout], None]


class RolloutStrategy(Method):
    """Turns prompts into groups of token-exact transcripts."""

    @abstractmethod
    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]: ...

    def stream(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
        ending: Ending | None,
    ) -> list[Group]:
        """As `collect`. Override it to tell `ending` of rollouts early, so that judges can begin on them."""
        return self.collect(prompts, policy, environment, sampling, context)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if overrides_without(cls, "collect", "stream"):  # Its parent's would pass its own `collect` by.
            cls.stream = RolloutStrategy.stream  # type: ignore[method-assign]


ROLLOUT_STRATEGIES = Registry(RolloutStrategy, "workers.methods.rollouts")
