from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from rewards.registry import Registry
from workers.methods.base import TrainingMethod

if TYPE_CHECKING:
    from workers.spec import RunSpec

# The settings and slots that only GRPO reads.
GRPO_ONLY = frozenset(
    {"curriculum", "rollouts", "environment", "filters", "advantage", "shapers", "credit", "loss", "penalties"}
    | {"max_refills", "averaging", "updates_per_step", "kl_weight", "kl_every", "pause_on_alert", "overlap"}
    | {"gameable_column", "compliance_term", "exploitation_term", "hold_additions"}
)


class Objective(TrainingMethod):
    """What a run does with its model and examples. All share the queue, supervisor, checkpoints and dashboard."""

    # The class that makes an attempt at it, as "module:Class". It is named, since only the engine may import it.
    engine: ClassVar[str]
    makes: ClassVar[Literal["model", "reward", "nothing"]] = "model"
    has_rollouts: ClassVar[bool] = False  # Whether each step samples, so that a reward reads the training examples.
    needs_reward: ClassVar[bool] = False
    has_second_role: ClassVar[bool] = False  # Whether it lends terms `context.second_role`.
    ignores: ClassVar[frozenset[str]] = GRPO_ONLY  # The run's settings and slots that make no difference to it.

    @property
    def trains(self) -> bool:
        return self.makes != "nothing"

    @property
    def attempt_class(self) -> str:
        return self.engine

    @property
    def split_read(self) -> str:
        """The part of the dataset that its steps go through."""
        return "train"

    def check(self) -> None:
        """Raises a Refusal if a run cannot start with these settings."""

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        """How many steps the run takes over so many training examples."""
        return spec.steps


OBJECTIVES = Registry(Objective, "workers.methods.objectives")
