"""Builds all that an attempt which samples trains with: the model, its examples, the trainer and a sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workers.engine.arguments import trl_arguments
from workers.engine.loading import context_length
from workers.engine.policy import ModelPolicy, Sampler
from workers.engine.preparation import Loaded, Report, describe_setup, fit_held_out, fit_training, load_for_run
from workers.engine.prompts import FittedExamples
from workers.engine.sampler_choice import choose_sampler
from workers.engine.trainer import PipelineTrainer, Steps
from workers.engine.transformers_sampler import TransformersSampler
from workers.engine.vllm_setup import vllm_sampler
from workers.events import Activity, Notice
from workers.folder import RunFolder
from workers.pipeline import Pipeline


@dataclass(frozen=True)
class Assembly:
    trainer: PipelineTrainer
    policy: ModelPolicy
    train: FittedExamples
    held_out: FittedExamples | None
    model_revision: str | None

    def describe(self) -> dict[str, str]:
        sampler = "vLLM" if self.trainer.use_vllm else "transformers"
        return describe_setup(self.trainer.spec, self.model_revision, sampler=sampler, trained=self.trainer.model)


def assemble(
    folder: RunFolder,
    scratch: Path,
    pipeline: Pipeline,
    steps: Steps,
    report: Report,
    trainer_for: Callable[[Loaded, FittedExamples], Callable[..., PipelineTrainer]] = lambda *_: PipelineTrainer,
) -> Assembly:
    """`trainer_for` is called before vLLM takes its memory, and may load what another kind of trainer needs."""
    spec = pipeline.spec
    loaded = load_for_run(folder, spec, report)
    model, chat = loaded.model, loaded.chat
    train, held_out = fit_training(folder, spec, loaded, report), fit_held_out(folder, spec, loaded, report)
    make_trainer = trainer_for(loaded, train)
    choice = choose_sampler(spec, model, max(split.longest_prompt for split in (train, held_out) if split))
    if choice.notice:
        report(Notice(text=choice.notice))

    report(Activity(text="Starting vLLM" if choice.vllm_length else "Preparing the trainer"))
    arguments = trl_arguments(spec, scratch, choice.vllm_length, chat.stop_ids, loaded.revision)
    trainer = make_trainer(model, loaded.tokenizer, arguments, pipeline, steps)
    sampler: Sampler
    if trainer.use_vllm:
        sampler = vllm_sampler(trainer)
    else:
        sampler = TransformersSampler(
            trainer.language_model,
            chat.stop_ids,
            spec.sampling_batch,
            trainer.accelerator.autocast,
            steps.heed_commands,
        )
    policy = ModelPolicy(chat, sampler, choice.vllm_length or context_length(model))
    return Assembly(trainer, policy, train, held_out, loaded.revision)
