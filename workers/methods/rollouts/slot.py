from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from rewards.context import StepContext
from rewards.registry import Registry, overrides_without
from workers.methods.base import TrainingMethod, needs_one_turn
from workers.methods.environments.slot import Environment
from workers.types import Group, Policy, Prompt, Rollout, Sampling

if TYPE_CHECKING:
    from workers.spec import RunSpec

# Hears of a rollout that will not change again, and that is sure to be returned in this group.
Ending = Callable[[Group, Rollout], None]


class RolloutStrategy(TrainingMethod):
    """Turns prompts into groups of token-exact transcripts.

    A step calls `collect`, scores, and then `control` and `replay`, scoring again any group that either has added to.
    `observe` hears the result. Once advantages are set, `derive` may make further groups from them.
    """

    single_turn_only: ClassVar[bool] = False
    # Whether it brings rollouts that earlier weights wrote, which are then corrected for.
    replays: ClassVar[bool] = False
    makes_segments: ClassVar[bool] = False
    # Whether some of its rollouts were not sampled from their group's prompt.
    borrows: ClassVar[bool] = False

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

    def control(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        """May sample more into scored groups. Returns those, and is asked about them again until it returns none."""
        return []

    def replay(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        """May add rollouts that it has kept. Returns the groups that it added to."""
        return []

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        """Called with each draw's scored groups, before the filters."""

    def derive(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        """More groups to learn from, which come with their own rewards and advantages."""
        return []

    def conflicts(self, spec: "RunSpec") -> Iterator[tuple[str, str]]:
        if self.single_turn_only:
            yield from needs_one_turn(self, "rollouts", spec)
        if self.borrows and spec.top_k:
            clash = f"“{self.title}” trains on replies that were not sampled from their prompt."
            yield "loss", f"{clash} “{spec.loss.title}” needs the sampler's likeliest tokens, which those lack."

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if overrides_without(cls, "collect", "stream"):  # Its parent's would pass its own `collect` by.
            cls.stream = RolloutStrategy.stream  # type: ignore[method-assign]


ROLLOUT_STRATEGIES = Registry(RolloutStrategy, "workers.methods.rollouts")
