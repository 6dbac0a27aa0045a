"""Samples from the trainer's own model, so its weights are never stale."""

import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel

from workers.engine.architectures import has_plain_attention, shareable_length
from workers.engine.decoding_attention import decoding_attention
from workers.engine.decoding_cache import DecodingCache, filling_gaps
from workers.engine.linear_layers import sampling_copy
from workers.engine.packing import common_length
from workers.engine.policy import Finishing, Sample
from workers.failure import diverged
from workers.types import Request, seeded

# Prompts are prefilled together only while padding them to the longest stays under this many tokens.
_PREFILL_TOKENS = 16_384
# A beginning that prompts share gets a forward pass of its own only where that saves this many tokens.
_WORTH_A_PASS = 48


class TransformersSampler:
    def __init__(
        self,
        model: PreTrainedModel,
        stop_ids: frozenset[int],
        batch_size: int,
        autocast: Callable[[], AbstractContextManager[object]],
        between_tokens: Callable[[], None] = lambda: None,
    ) -> None:
        """`between_tokens` may raise, to abandon a long sampling."""
        self._between_tokens = between_tokens
        self._model = model
        self._stop_ids = stop_ids
        self._batch_size = batch_size
        self._autocast = autocast

    def sample(
        self, requests: Sequence[Request], temperature: float, seed: int, finishing: Finishing | None = None
    ) -> list[Sample]:
        samples = [Sample([], []) for _ in requests]
        self.sample_into(samples, requests, temperature, seed, finishing)
        return samples

    def sample_into(
        self,
        samples: Sequence[Sample],
        requests: Sequence[Request],
        temperature: float,
        seed: int,
        finishing: Finishing | None = None,
    ) -> None:
        """For a caller that reads the samples between tokens, as they grow."""
        requests = seeded(requests, seed)
        decode = self._decode_sharing_prompts if has_plain_attention(self._model) else self._decode_with_generate
        rows = min(len(requests), self._batch_size)
        new_tokens = max((request.max_new_tokens for request in requests), default=0)
        was_training = self._model.training
        self._model.eval()
        try:
            with torch.no_grad(), self._autocast(), sampling_copy(self._model, rows, new_tokens):
                for batch in self._batches(requests):
                    decode(_Draws(batch, requests, samples, self._stop_ids, temperature, finishing))
        finally:
            self._model.train(was_training)

    def _batches(self, requests: Sequence[Request]) -> list[list[int]]:
        """Positions of requests, batched so that prompts of like length, and copies of one prompt, stay together."""
        batches: list[list[int]] = []
        prompts: set[tuple[int, ...]] = set()
        order = sorted(range(len(requests)), key=lambda at: (len(requests[at].token_ids), requests[at].token_ids))
        for index in order:
            prompt = tuple(requests[index].token_ids)
            too_wide = prompt not in prompts and (len(prompts) + 1) * len(prompt) > _PREFILL_TOKENS
            if not batches or len(batches[-1]) == self._batch_size or too_wide:
                batches.append([])
                prompts.clear()
            batches[-1].append(index)
            prompts.add(prompt)
        return batches

    def _decode_sharing_prompts(self, draws: "_Draws") -> None:
        """Prefill each distinct prompt once, copy its cache for every sample, and drop rows as they finish."""
        distinct: dict[tuple[int, ...], int] = {}
        rows = [distinct.setdefault(tuple(request.token_ids), len(distinct)) for request in draws.requests]
        new_tokens = max(request.max_new_tokens for request in draws.requests)
        cache = DecodingCache(config=self._model.config)

        def next_logits(token_ids: Tensor, mask: Tensor) -> Tensor:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -token_ids.shape[1] :]
            inputs = {"input_ids": token_ids, "attention_mask": mask, "position_ids": positions}
            # Frozen bfloat16 weights on a CPU are several times slower on the strided slice that is kept.
            head = self._model.get_output_embeddings()
            with decoding_attention(self._model), head.register_forward_pre_hook(lambda _, kept: kept[0].contiguous()):
                return self._model(**inputs, past_key_values=cache, use_cache=True, logits_to_keep=1).logits[:, -1]

        prompts = list(distinct)
        common = self._shared_beginning(prompts, new_tokens)
        token_ids, mask = self._pad_left([prompt[common:] for prompt in prompts])
        if common:
            next_logits(*self._pad_left([prompts[0][:common]]))
            cache.batch_repeat_interleave(len(prompts))
            mask = torch.nn.functional.pad(mask, (common, 0), value=1)
        copies = torch.tensor(rows, device=mask.device)
        logits, mask = next_logits(token_ids, mask)[copies], mask[copies]
        cache.copy_rows(copies, new_tokens)
        active = list(range(len(rows)))
        while True:
            self._between_tokens()
            tokens = draws.draw(logits, active)
            unfinished = filling_gaps([row for row, index in enumerate(active) if not draws.finished(index)])
            if not unfinished:
                return
            if len(unfinished) < len(active):
                keep = torch.tensor(unfinished, device=mask.device)
                cache.batch_select_indices(keep)
                tokens, mask, active = tokens[keep], mask[keep], [active[row] for row in unfinished]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logits = next_logits(tokens[:, None], mask)

    def _shared_beginning(self, prompts: Sequence[Sequence[int]], new_tokens: int) -> int:
        """How many first tokens to compute once for all. Padding then follows them, which would shift a window."""
        common = common_length(prompts)
        fits = max(map(len, prompts)) + new_tokens < shareable_length(self._model)
        return common if fits and common * (len(prompts) - 1) >= _WORTH_A_PASS else 0

    def _decode_with_generate(self, draws: "_Draws") -> None:
        """For any other architecture: `generate` runs the model, and is made to take the tokens that we draw."""
        token_ids, mask = self._pad_left([request.token_ids for request in draws.requests])

        def force_our_draw(_token_ids: Tensor, logits: Tensor) -> Tensor:
            self._between_tokens()
            tokens = draws.draw(logits, range(len(draws.requests)))
            return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0.0)

        # The model's own generation settings, such as a repetition penalty, would change the policy being trained.
        published, self._model.generation_config = self._model.generation_config, GenerationConfig()
        try:
            self._model.generate(
                input_ids=token_ids,
                attention_mask=mask,
                logits_processor=LogitsProcessorList([force_our_draw]),
                max_new_tokens=max(request.max_new_tokens for request in draws.requests),
                eos_token_id=sorted(self._stop_ids),
                pad_token_id=min(self._stop_ids),
            )
        finally:
            self._model.generation_config = published

    def _pad_left(self, prompts: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        width = max(map(len, prompts))
        token_ids = [[0] * (width - len(prompt)) + list(prompt) for prompt in prompts]
        mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
        return torch.tensor(token_ids, device=self._model.device), torch.tensor(mask, device=self._model.device)


class _Draws:
    """Chooses the next tokens for one batch of requests, and writes them into their samples."""

    def __init__(
        self,
        places: Sequence[int],
        requests: Sequence[Request],
        samples: Sequence[Sample],
        stop_ids: frozenset[int],
        temperature: float,
        finishing: Finishing | None,
    ) -> None:
        self.requests = [requests[place] for place in places]
        self._samples = [samples[place] for place in places]
        self._places = places
        self._finishing = finishing
        self._stop_ids = stop_ids
        self._temperatures = [request.temperature_or(temperature) for request in self.requests]
        self._top_k = max(request.top_k for request in self.requests)
        self._randoms = [random.Random(request.seed) for request in self.requests]

    def finished(self, index: int) -> bool:
        token_ids = self._samples[index].token_ids
        full = len(token_ids) >= self.requests[index].max_new_tokens
        return full or (bool(token_ids) and token_ids[-1] in self._stop_ids)

    def draw(self, logits_BV: Tensor, indices: Sequence[int]) -> Tensor:
        temperatures = [self._temperatures[index] for index in indices]
        divisors_B1 = torch.tensor([[temperature or 1.0] for temperature in temperatures], device=logits_BV.device)
        logprobs_BV = (logits_BV.float() / divisors_B1).log_softmax(-1)
        if any(temperatures):
            # One uniform number a row; torch.multinomial draws one for every word in the vocabulary.
            cumulative_BV = logprobs_BV.exp().cumsum(-1)
            uniform_B1 = torch.tensor([[self._randoms[index].random()] for index in indices], device=logits_BV.device)
            tokens_B1 = torch.searchsorted(cumulative_BV, (1 - uniform_B1) * cumulative_BV[:, -1:])
            tokens_B1 = tokens_B1.clamp(max=logits_BV.shape[1] - 1)
            if greedy := [row for row, temperature in enumerate(temperatures) if not temperature]:
                tokens_B1[greedy] = logprobs_BV[greedy].argmax(-1, keepdim=True)
        else:
            tokens_B1 = logprobs_BV.argmax(-1, keepdim=True)
        chosen_B = logprobs_BV.gather(1, tokens_B1)[:, 0]
        if chosen_B.isnan().any():
            raise diverged("The model's output")
        if self._top_k:
            top_logprobs, top_ids = (part.tolist() for part in logprobs_BV.topk(self._top_k))
        drawn = zip(indices, tokens_B1[:, 0].tolist(), chosen_B.tolist(), strict=True)
        for row, (index, token, logprob) in enumerate(drawn):
            if not self.finished(index):
                if count := self.requests[index].top_k:
                    self._samples[index].likeliest.append(
                        list(zip(top_ids[row], top_logprobs[row], strict=True))[:count]
                    )
                self._samples[index].token_ids.append(token)
                self._samples[index].logprobs.append(logprob)
                if self._finishing and self.finished(index):
                    self._finishing(self._places[index], self._samples[index])
        return tokens_B1[:, 0]
