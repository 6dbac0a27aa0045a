"""One attempt at on-policy distillation: trains, evaluates and saves until it is done or told to stop."""

import time
from dataclasses import replace
from pathlib import Path

from transformers import PreTrainedModel

from rewards.context import MethodStates, StepContext
from rewards.readiness import require_ready
from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from workers.distilling import collect, domains_in
from workers.engine.arguments import trl_arguments
from workers.engine.assembly import Assembly
from workers.engine.course import Course
from workers.engine.distillation_trainer import DistillationTrainer
from workers.engine.loading import context_length
from workers.engine.policy import ModelPolicy, Sampler
from workers.engine.preparation import Loaded, fit_held_out, fit_training, load_for_run
from workers.engine.sampler_choice import choose_sampler
from workers.engine.teachers import Revisions, check_teacher, load_teachers
from workers.engine.transformers_sampler import TransformersSampler
from workers.engine.vllm_sampler import VllmSampler
from workers.events import Activity, Event, Notice, Started
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.hidden_audit import audit_metrics
from workers.journal import Journal
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.objectives.distillation import Distillation
from workers.metrics import mean, rollout_metrics
from workers.pipeline import Batch, Pipeline

# The trainer and evaluation read these, and they must make no difference here.
_WITHOUT_GRPO = {"kl_weight": 0.0, "updates_per_step": 1, "environment": SingleTurn()}


class DistillationAttempt(Course):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, Distillation)
        self._objective = self._spec.objective
        self._spec = self._spec.model_copy(update=_WITHOUT_GRPO)
        self._pipeline = Pipeline(self._spec, self._job.reward or RewardSpec.model_construct(terms=()))
        self._states = MethodStates(self._settled.method_states)
        self._step_started = 0.0
        try:
            self._objective.check()
            if self._job.reward:
                require_ready(self._job.reward)
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Mend that, and then resume or clone the run.") from None
        self._teacher_names = self._teachers_needed()
        self._parts = self._assemble()
        self._settled.model_revision = self._parts.model_revision

    def _teachers_needed(self) -> list[str]:
        objective = self._objective
        if not objective.teachers:
            return [objective.teacher]
        domains = domains_in(ExampleFile(self._folder.train_path), objective)
        for idle in (domain for domain in objective.teachers if domain not in domains):
            self._events.append(Notice(text=f"No training example is in the domain “{idle}”."))
        return list(dict.fromkeys(map(objective.teacher_of, domains)))

    def _assemble(self) -> Assembly:
        folder, spec, report = self._folder, self._spec, self._events.append
        loaded = load_for_run(folder, spec, report)
        train = fit_training(folder, spec, loaded, report)
        held_out = fit_held_out(folder, spec, loaded, report) if self._job.reward else None
        teachers = self._load_teachers(loaded, train.longest_prompt + spec.max_new_tokens)
        choice = choose_sampler(spec, loaded.model, max(split.longest_prompt for split in (train, held_out) if split))
        if choice.notice:
            report(Notice(text=choice.notice))

        report(Activity(text="Starting vLLM" if choice.vllm_length else "Preparing the trainer"))
        stop_ids = loaded.chat.stop_ids
        arguments = trl_arguments(spec, folder.scratch_path(self._number), choice.vllm_length, stop_ids, None)
        trainer = DistillationTrainer(loaded.model, loaded.tokenizer, arguments, self._pipeline, self, teachers)
        sampler: Sampler
        if trainer.use_vllm:
            sampler = VllmSampler(trainer.vllm_generation, weights_version=lambda: trainer.state.global_step)
        else:
            sampler = TransformersSampler(
                trainer.language_model, stop_ids, spec.sampling_batch, trainer.accelerator.autocast, self.heed_commands
            )
        policy = ModelPolicy(loaded.chat, sampler, choice.vllm_length or context_length(loaded.model))
        return Assembly(trainer, policy, train, held_out, loaded.revision, spec)

    def _load_teachers(self, student: Loaded, longest: int) -> dict[str, PreTrainedModel]:
        self._events.append(Activity(text=f"Loading the teacher{'s' * (len(self._teacher_names) > 1)}"))
        for name in self._teacher_names:
            check_teacher(name, student.tokenizer, longest)
        return load_teachers(self._teacher_names, self._spec, self._states.of(self._objective, Revisions))

    def _work(self) -> None:
        checkpoint = self._folder.checkpoint_path(self._step) if self._step else None
        if checkpoint is not None:
            self._parts.trainer.restore(checkpoint)
            self._report_checkpoint()  # The attempt that saved it may have died before it could say so.
        self._events.append(Started(from_step=self._step, setup=self._parts.describe()))
        self._evaluate_if_due()
        if self._step < self._spec.steps:
            self._parts.trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    def begin_step(self, step: int) -> Batch:
        self.heed_commands()
        examples, policy = self._parts.train.examples, self._parts.policy
        self._step_started = time.perf_counter()
        policy.seconds_sampling = 0.0
        self._spending.begin_step()
        context = StepContext(step, self._spec.seed, self._states, self._spending.ledger)
        batch = collect(self._spec, self._job.reward, examples, policy, context)
        self._spending.settle()
        for group in batch.groups:  # Records give an example's place in the whole dataset.
            group.prompt = replace(group.prompt, index=examples.indices[group.prompt.index])
        return batch

    def end_step(self, batch: Batch, metrics: dict[str, float]) -> None:
        self._check_not_replaced()
        self._settled.step, self._settled.evaluated = batch.context.step, False
        self._settled.method_states = self._states.dump()
        seconds = time.perf_counter() - self._step_started
        self._report_step(seconds, self._metrics(batch, metrics, seconds), batch.groups)
        if self._checkpoint_is_due:
            self._save_checkpoint()
        self._evaluate_if_due()

    def _metrics(self, batch: Batch, of_update: dict[str, float], seconds: float) -> dict[str, float | None]:
        tokens = sum(rollout.policy_token_count for group in batch.groups for rollout in group.rollouts)
        of_rollouts = rollout_metrics(batch.groups)
        of_rollouts.pop("tied_share", None)  # Rollouts are not compared, so a tie costs nothing.
        if not self._job.reward:
            del of_rollouts["unscored_share"]
        return {
            **{name: mean(values) for name, values in batch.context.recorded.items()},
            **of_rollouts,
            **of_update,  # Its entropy is exact, which greedy rollouts' surprise is not.
            **audit_metrics(batch.groups),
            **self._spending.metrics(),
            "tokens_per_second": tokens / seconds,
            "seconds_sampling": self._parts.policy.seconds_sampling,
        }

    def _write_checkpoint(self) -> Path:
        return self._parts.trainer.write_checkpoint()

    def _evaluate_if_due(self) -> None:
        if self._parts.held_out is not None and self._evaluation_is_due:
            self._evaluate(self._pipeline, self._parts.held_out.examples, self._parts.policy)
