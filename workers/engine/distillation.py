"""One attempt at on-policy distillation: trains, evaluates and saves until it is done or told to stop."""

from collections.abc import Callable

from rewards.context import MethodStates, StepContext
from rewards.readiness import require_ready
from rewards.refusals import Refusal
from workers.distilling import collect, domains_in
from workers.engine.assembly import assemble
from workers.engine.distillation_trainer import DistillationTrainer
from workers.engine.on_policy import OnPolicy
from workers.engine.preparation import Loaded
from workers.engine.prompts import FittedExamples
from workers.engine.teachers import Revisions, Taught, check_teacher
from workers.engine.trainer import PipelineTrainer
from workers.events import Activity, Event, Notice
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.journal import Journal
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.objectives.distillation import Distillation
from workers.metrics import rollout_metrics
from workers.pipeline import Batch

# The trainer and evaluation read these, and they must make no difference here.
_WITHOUT_GRPO = {"kl_weight": 0.0, "updates_per_step": 1, "environment": SingleTurn()}


class DistillationAttempt(OnPolicy):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, Distillation)
        self._objective = self._spec.objective
        self._spec = self._spec.model_copy(
            update=_WITHOUT_GRPO | {"evaluate": self._spec.evaluate and bool(self._job.reward)}
        )
        self._states = MethodStates(self._settled.method_states)
        try:
            self._objective.check()
            if self._job.reward:
                require_ready(self._job.reward)
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Mend that, and then resume or clone the run.") from None
        self._teacher_names = self._teachers_needed()
        self.parts = assemble(
            folder, folder.scratch_path(number), self._pipeline, self, events.append, self._trainer_for
        )
        self._settled.model_revision = self.parts.model_revision

    def _teachers_needed(self) -> list[str]:
        objective = self._objective
        if not objective.teachers:
            return [objective.teacher]
        domains = domains_in(ExampleFile(self._folder.train_path), objective)
        for idle in (domain for domain in objective.teachers if domain not in domains):
            self._events.append(Notice(text=f"No training example is in the domain “{idle}”."))
        return list(dict.fromkeys(map(objective.teacher_of, domains)))

    def _trainer_for(self, student: Loaded, train: FittedExamples) -> Callable[..., PipelineTrainer]:
        self._events.append(Activity(text=f"Loading the teacher{'s' * (len(self._teacher_names) > 1)}"))
        for name in self._teacher_names:
            check_teacher(name, student.tokenizer, train.longest_prompt + self._spec.max_new_tokens)
        return Taught(DistillationTrainer, self._teacher_names, self._spec, self._states.of(self._objective, Revisions))

    def _collect(self, step: int) -> Batch:
        context = StepContext(step, self._spec.seed, self._states, self._spending.ledger)
        batch = collect(self._spec, self._job.reward, self.parts.train.examples, self.parts.policy, context)
        self._spending.settle()
        return batch

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None:
        of_rollouts = rollout_metrics(batch.groups)
        of_rollouts.pop("tied_share", None)  # Rollouts are not compared, so a tie costs nothing.
        if not self._job.reward:
            del of_rollouts["unscored_share"]
        self._settle(batch, of_rollouts | metrics)  # The update's entropy is exact, and a greedy rollout's is not.
        if self._checkpoint_is_due:
            self._save_checkpoint()
        self._evaluate_if_due()
