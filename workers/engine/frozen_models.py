"""Log-probabilities from models that are not being trained. One process computes them, whatever the run's ranks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewards.loading_lock import LOADING
from rewards.policy import BASE
from workers.engine.loading import autocast, context_length
from workers.engine.packing import Limits, MicroBatch
from workers.engine.portion import Portion
from workers.engine.predicting import predicting_logits
from workers.engine.readings import rows_of, take_reading
from workers.engine.teachers import Revisions, check_teacher, load_teachers
from workers.lineage import lineage
from workers.spec import RunSpec
from workers.types import Continuation, Reading


@dataclass(frozen=True)
class FrozenScorer:
    model: PreTrainedModel
    spec: RunSpec

    def logprobs(self, replies: Sequence[Continuation], *, untrained: bool = False) -> list[list[float]]:
        """Its present weights are the ones that it began with."""

        def score(micro_batch: MicroBatch) -> list[list[float]]:
            logits_NV = predicting_logits(self.model, micro_batch).float()
            targets_N1 = micro_batch.targets_N.clamp(max=logits_NV.shape[1] - 1)[:, None]
            logprobs_N = logits_NV.gather(1, targets_N1)[:, 0] - logits_NV.logsumexp(-1)
            return rows_of(micro_batch.by_rollout(logprobs_N), micro_batch)

        return self._pass_over(replies, score)

    def read(self, replies: Sequence[Continuation], reading: Reading) -> list[list[float]]:
        return self._pass_over(replies, lambda micro_batch: take_reading(self.model, micro_batch, reading))

    @torch.no_grad()
    def _pass_over(
        self, replies: Sequence[Continuation], numbers_of: Callable[[MicroBatch], list[list[float]]]
    ) -> list[list[float]]:
        model, context = self.model, context_length(self.model)
        longest = max((len(prompt) + len(reply) for prompt, reply in replies), default=0)
        if context and longest > context:
            raise ValueError(f"A prompt and reply take {longest:,} tokens, and a frozen model reads only {context:,}.")
        found: dict[int, list[float]] = {}
        for places, micro_batch in Portion.of_replies(replies).packed(Limits.of(self.spec, model), model.device):
            with autocast(self.spec):
                found.update(zip(places, numbers_of(micro_batch), strict=True))
        return [found[place] for place in range(len(replies))]


@dataclass(frozen=True)
class FrozenModels:
    """Those that terms ask for. Each is loaded on first use, since a switch of reward may bring one."""

    spec: RunSpec
    tokenizer: PreTrainedTokenizerBase
    revision: str | None  # Of the base of the run's own model.
    _loaded: dict[str, FrozenScorer] = field(default_factory=dict)

    def scorer(self, name: str) -> FrozenScorer:
        base = lineage(self.spec.model).base
        if name == BASE and base == self.spec.model:
            raise ValueError("The run's model is not an adapter, so it has no base. Name the other model in the term.")
        name = base if name == BASE else name
        if name not in self._loaded:
            revisions = Revisions(of=dict.fromkeys((base, self.spec.model), self.revision))
            with LOADING:
                check_teacher(name, self.tokenizer, longest=0)
                self._loaded[name] = FrozenScorer(load_teachers([name], self.spec, revisions)[name], self.spec)
        return self._loaded[name]
