"""A model that answers prompts just as it would at the first step of a run."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count

from rewards.types import Completion, Example
from workers.engine.chat import Chat
from workers.engine.frozen_models import FrozenModels, FrozenScorer
from workers.engine.loading import context_length
from workers.engine.policy import ModelPolicy
from workers.engine.transformers_sampler import TransformersSampler
from workers.inference.held_models import borrowed_model
from workers.lineage import lineage
from workers.spec import RunSpec
from workers.types import Request, Rollout


@contextmanager
def policy_for(spec: RunSpec, report: Callable[[str], None]) -> Iterator[ModelPolicy]:
    with borrowed_model(spec, report) as held:
        model, tokenizer = held.model, held.tokenizer
        chat, tokens = Chat(model, tokenizer, spec.thinking), count(1)
        sampler = TransformersSampler(
            model, chat.stop_ids, spec.sampling_batch, nullcontext, lambda: report(f"Sampled {next(tokens):,} tokens")
        )
        frozen = FrozenModels(spec, tokenizer, lineage(spec.model).revision)
        yield ModelPolicy(chat, sampler, context_length(model), FrozenScorer(model, spec), frozen.scorer)


def sample_answer(model: str, example: Example, max_new_tokens: int, report: Callable[[str], None]) -> Completion:
    spec = RunSpec.model_validate({"model": model})
    with policy_for(spec, report) as policy:
        request = Request(policy.encode_prompt(example.prompt), max_new_tokens)
        (turn,) = policy.generate([request], spec.temperature, secrets.randbits(32))
    return Rollout([turn], truncated=not turn.ended).completion
