"""Builds all that an attempt which samples trains with: the model, its examples, the trainer and a sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rewards.spec import RewardSpec
from workers.engine.arguments import trl_arguments
from workers.engine.frozen_models import FrozenModels
from workers.engine.loading import context_length
from workers.engine.policy import ModelPolicy, Sampler
from workers.engine.preparation import Loaded, Report, describe_setup, fit_held_out, fit_training, load_for_run
from workers.engine.prompts import FittedExamples
from workers.engine.ranked_trainer import Following
from workers.engine.ranks import current_ranks
from workers.engine.sampler_choice import choose_sampler
from workers.engine.shared_sampler import SharedVllm, shared_transformers
from workers.engine.trainer import PipelineTrainer, Steps
from workers.engine.vllm_setup import vllm_sampler
from workers.events import Activity, Notice
from workers.folder import RunFolder
from workers.pipeline import Pipeline
from workers.spec import RunSpec

MakeTrainer = Callable[..., PipelineTrainer]


@dataclass(frozen=True)
class Assembly:
    trainer: PipelineTrainer
    policy: ModelPolicy
    train: FittedExamples
    held_out: FittedExamples | None
    model_revision: str | None

    def describe(self) -> dict[str, str]:
        sampler = "vLLM" if self.trainer.use_vllm else "transformers"
        setup = describe_setup(self.trainer.spec, self.model_revision, sampler=sampler, trained=self.trainer.model)
        return self.trainer.describe_devices() | setup


def assemble(
    folder: RunFolder,
    scratch: Path,
    pipeline: Pipeline,
    steps: Steps,
    report: Report,
    trainer_for: Callable[[Loaded, FittedExamples], MakeTrainer] = lambda *_: PipelineTrainer,
) -> Assembly:
    """`trainer_for` is called before vLLM takes its memory, and may load what another kind of trainer needs.

    What it returns is pickled for any other ranks.
    """
    spec = pipeline.spec
    loaded = load_for_run(folder, spec, report)
    model, chat = loaded.model, loaded.chat
    train, held_out = fit_training(folder, spec, loaded, report), fit_held_out(folder, spec, loaded, report)
    make_trainer = trainer_for(loaded, train)
    longest_prompt = max(split.longest_prompt for split in (train, held_out) if split)
    terms_ask_policy = any(term.needs().policy for term in pipeline.reward.terms)
    choice = choose_sampler(spec, model, longest_prompt, terms_ask_policy=terms_ask_policy)
    if choice.notice:
        report(Notice(text=choice.notice))

    report(Activity(text="Starting vLLM" if choice.vllm_length else "Preparing the trainer"))
    follow = partial(_follow, folder, scratch, spec, loaded.revision, make_trainer, choice.vllm_length)
    current_ranks().have_others_make(follow)
    trainer, sampler = _equip(loaded, scratch, pipeline, steps, make_trainer, choice.vllm_length)
    trainer.sizes.record_in(folder, report)
    frozen = FrozenModels(spec, loaded.tokenizer, loaded.revision).scorer
    start = spec.model if spec.tuning == "full" and trainer.ref_model is None else ""
    length = choice.vllm_length or context_length(model)
    policy = ModelPolicy(chat, sampler, length, trainer, frozen, start, spec.top_k)
    return Assembly(trainer, policy, train, held_out, loaded.revision)


def _follow(
    folder: RunFolder,
    scratch: Path,
    spec: RunSpec,
    revision: str | None,
    make_trainer: MakeTrainer,
    vllm_length: int | None,
) -> None:
    """Another rank's trainer and sampler. It has no examples and no reward."""
    loaded = load_for_run(folder, spec, lambda _event: None, revision)
    pipeline = Pipeline(spec, RewardSpec.model_construct(terms=()))
    _equip(loaded, scratch, pipeline, Following(), make_trainer, vllm_length)


def _equip(
    loaded: Loaded, scratch: Path, pipeline: Pipeline, steps: Steps, make_trainer: MakeTrainer, vllm_length: int | None
) -> tuple[PipelineTrainer, Sampler]:
    spec, stop_ids = pipeline.spec, loaded.chat.stop_ids
    arguments = trl_arguments(spec, scratch, vllm_length, stop_ids, loaded.revision)
    trainer = make_trainer(loaded.model, loaded.tokenizer, arguments, pipeline, steps)
    if trainer.use_vllm:
        return trainer, SharedVllm(trainer, vllm_sampler(trainer))
    return trainer, shared_transformers(trainer, stop_ids, steps.heed_commands)
