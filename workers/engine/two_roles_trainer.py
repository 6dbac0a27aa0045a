"""`PipelineTrainer` with a second adapter. Each update trains both, each on its own rollouts and clipped by itself."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from workers.engine.dealing import deal_lessons
from workers.engine.portion import Portion
from workers.engine.second_adapter import SecondAdapter
from workers.engine.tally import Tally, metrics_of
from workers.engine.trainer import PipelineTrainer
from workers.failure import diverged
from workers.methods.objectives.two_roles import PREFIX, TwoRoles
from workers.pipeline import Batch, Lesson
from workers.role_view import LentRole, pipeline_of_role


class TwoRolesTrainer(PipelineTrainer):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        assert isinstance(self.spec.objective, TwoRoles)
        self._rate_share = (self.spec.objective.learning_rate or self.spec.learning_rate) / self.spec.learning_rate
        self._second = SecondAdapter(self.model, self.args)
        self._its_pipeline = pipeline_of_role(self.spec)
        self._its_portion = Portion([])
        self.ranks.offer(self._wear, self._take_its_lessons, self._learn_its_lessons)

    @property
    def weights_version(self) -> int:
        return 2 * super().weights_version + self._second.is_worn

    @contextmanager
    def in_second_role(self) -> Iterator[None]:
        """The leader's. Meanwhile every rank samples from the second adapter."""
        try:
            self.ranks.ask_all(self._wear, True)
            yield
        finally:
            self._wear(False)  # Even if the others cannot be reached, a checkpoint must get the policy's weights.
            self.ranks.ask_all(self._wear, False)

    def _wear(self, worn: bool) -> None:
        self._second.wear(worn)

    def _deal(self, batch: Batch) -> None:
        super()._deal(batch)
        role = batch.context.second_role
        assert isinstance(role, LentRole)
        self.ranks.ask(self._take_its_lessons, deal_lessons(self._its_pipeline.lessons(role.groups), self.ranks.count))

    def _take_its_lessons(self, lessons: list[Lesson]) -> None:
        self._its_portion = Portion(lessons)

    def _accumulate(self) -> float:
        loss = super()._accumulate()
        step = self.state.global_step // self.spec.updates_per_step + 1
        metrics = metrics_of(self.ranks.ask_all(self._learn_its_lessons, step))
        self._note_update({PREFIX + name: metrics[name] for name in ("kl", "sampler_gap") if name in metrics})
        return loss

    def _learn_its_lessons(self, step: int) -> Tally:
        policys = self._pipeline, self._portion, self._teachers
        self._pipeline, self._portion = self._its_pipeline, self._its_portion
        self._teachers = {name: self._teachers[name] for name in self._pipeline.spec.teachers}
        try:
            with self._second.worn():
                return self._learn(step)
        finally:
            self._pipeline, self._portion, self._teachers = policys

    def training_step(self, model: torch.nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        loss = super().training_step(model, inputs, num_items_in_batch)
        self.ranks.add_up(self._second.gradients())
        norm = float(torch.nn.utils.clip_grad_norm_(self._second.weights, self.spec.max_grad_norm))
        if self.ranks.leads:
            if not math.isfinite(norm):
                raise diverged("The second role's gradient")
            self._note_update({f"{PREFIX}grad_norm": norm})
        self._second.step(self._rate_share * self._get_learning_rate())
        return loss

    def write_checkpoint(self) -> Path:
        written = super().write_checkpoint()
        self._second.save(written)
        return written

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        if resume_from_checkpoint != self._restored:
            self._second.load(Path(resume_from_checkpoint))
        super()._load_from_checkpoint(resume_from_checkpoint, model)

    def _train(self, checkpoint: str | None) -> Any:
        self.ranks.copy_from_leader(self._second.weights)
        return super()._train(checkpoint)
