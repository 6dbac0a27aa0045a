"""One attempt at a GRPO run that also trains a second role."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rewards.context import StepContext
from workers.engine.attempt import Attempt
from workers.engine.two_roles_trainer import TwoRolesTrainer
from workers.methods.objectives.two_roles import PREFIX
from workers.metrics import TERM_PREFIX, rollout_metrics
from workers.pipeline import Batch
from workers.records import write_trace
from workers.role_view import LentRole
from workers.types import Group

_CHARTED = ("reward", "tied_share", "length", "truncated_share", "unscored_share")


class TwoRolesAttempt(Attempt):
    _trainer_class = TwoRolesTrainer

    def _context(self, step: int) -> StepContext:
        context, trainer = super()._context(step), self.parts.trainer
        assert isinstance(trainer, TwoRolesTrainer)
        context.second_role = LentRole(self._spec, self.parts.policy, context, trainer.in_second_role)
        return context

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None:
        role = batch.context.second_role
        assert isinstance(role, LentRole)
        self._check_not_replaced()
        for group in role.groups:  # Records give an example's place in the whole dataset.
            group.prompt = replace(group.prompt, index=self.parts.train.examples.indices[group.prompt.index])
        write_trace(self._folder.role_trace_path(batch.context.step), role.groups)
        super().end_step(batch, metrics | _metrics_of(role.groups))


def _metrics_of(groups: Sequence[Group]) -> dict[str, Any]:
    measured = rollout_metrics(groups).items()
    return {PREFIX + name: value for name, value in measured if name in _CHARTED or name.startswith(TERM_PREFIX)}
