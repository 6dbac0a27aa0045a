"""A model that only samples and scores. It needs no trainer, and so starts sooner."""

from collections.abc import Callable, Sequence

from rewards.remote_code import remote_code_allowed
from workers.engine.frozen_models import FrozenModels, FrozenScorer
from workers.engine.loading import autocast, context_length
from workers.engine.policy import Finishing, ModelPolicy, Sample, Sampler
from workers.engine.preparation import Loaded, Report
from workers.engine.prompts import FittedExamples
from workers.engine.sampler_choice import choose_sampler
from workers.engine.shrinking_sampler import ShrinkingSampler
from workers.engine.sizes import Sizes
from workers.events import Activity, Notice
from workers.folder import RunFolder
from workers.spec import RunSpec
from workers.types import Request


def frozen_policy(
    spec: RunSpec,
    loaded: Loaded,
    examples: FittedExamples,
    between_tokens: Callable[[], None],
    report: Report,
    folder: RunFolder | None = None,
) -> tuple[ModelPolicy, str]:
    """Also returns the name of its sampler. A batch size that had to be lowered is reported, and kept in `folder`."""
    choice = choose_sampler(spec, loaded.model, examples.longest_prompt)
    if choice.notice:
        report(Notice(text=choice.notice))
    scorers = FrozenScorer(loaded.model, spec), FrozenModels(spec, loaded.tokenizer, loaded.revision).scorer
    if choice.vllm_length:
        report(Activity(text="Starting vLLM"))
        vllm = _vllm_sampler(spec, loaded, choice.vllm_length)
        return ModelPolicy(loaded.chat, vllm, choice.vllm_length, *scorers), "vLLM"
    sizes = Sizes(spec)
    if folder:
        sizes.record_in(folder, report)
    sampler = _LoneSampler(loaded.model, loaded.chat.stop_ids, sizes, lambda: autocast(spec), between_tokens)
    return ModelPolicy(loaded.chat, sampler, context_length(loaded.model), *scorers), "transformers"


class _LoneSampler(ShrinkingSampler):
    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        samples = super().sample(requests, temperature, seed, finishing)
        self.sizes.agree()
        return samples


def _vllm_sampler(spec: RunSpec, loaded: Loaded, length: int) -> Sampler:
    from accelerate import Accelerator
    from trl.generation.vllm_generation import VLLMGeneration

    from workers.engine.vllm_sampler import VllmSampler

    generation = VLLMGeneration(
        loaded.model,
        Accelerator(cpu=loaded.model.device.type == "cpu"),
        loaded.tokenizer,
        gpu_memory_utilization=spec.vllm_memory_share,
        max_model_length=length,
        max_num_seqs=spec.sampling_batch,
        trust_remote_code=remote_code_allowed(),
        generation_kwargs={"stop_token_ids": sorted(loaded.chat.stop_ids)},
    )
    # vLLM loads the base model by name. The one copy of weights brings it any adapters that were merged in.
    return VllmSampler(generation, weights_version=lambda: 0)
