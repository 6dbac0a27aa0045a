"""Log-probabilities under a frozen output layer, a chunk of tokens at a time.

TRL's chunked layer computes every logit again in the backward pass. With the layer frozen, a token's gradient is one
vector of the model's width, which is cheap to keep from the forward pass.
"""

from typing import Any

import torch
from torch import Tensor

from workers.engine.products import linear

_CHUNK_LOGITS = 2**24


def logprobs_and_entropy(
    hidden_NH: Tensor, weight_VH: Tensor, targets_N: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    return _FrozenHead.apply(hidden_NH / temperature, weight_VH, targets_N)


class _FrozenHead(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden_NH: Tensor, weight_VH: Tensor, targets_N: Tensor) -> tuple[Tensor, Tensor]:
        context.set_materialize_grads(False)
        chunks = []
        size = _chunk_size(weight_VH)
        for hidden_CH, targets_C1 in zip(hidden_NH.split(size), targets_N[:, None].split(size), strict=True):
            logprobs_CV = linear(hidden_CH, weight_VH).log_softmax(-1)
            chosen_C, probabilities_CV = logprobs_CV.gather(1, targets_C1)[:, 0], logprobs_CV.exp()
            chunk = [chosen_C, -logprobs_CV.mul_(probabilities_CV).sum(-1)]
            if context.needs_input_grad[0]:
                # The others' sum stands for 1 - p, which would round to nothing where the model is sure.
                others_C1 = probabilities_CV.scatter_(1, targets_C1, 0.0).sum(-1, keepdim=True)
                chunk.append(others_C1 * weight_VH[targets_C1[:, 0]] - linear(probabilities_CV, weight_VH.t()))
            chunks.append(chunk)
        logprobs_N, entropy_N, *slopes_NH = map(torch.cat, zip(*chunks, strict=True))
        context.save_for_backward(hidden_NH, weight_VH, entropy_N, *slopes_NH)
        return logprobs_N, entropy_N

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor, None, None]:
        (of_logprobs_N, of_entropy_N), (hidden_NH, weight_VH, entropy_N, slopes_NH) = gradients, context.saved_tensors
        gradient_NH = torch.zeros_like(hidden_NH) if of_logprobs_N is None else of_logprobs_N[:, None] * slopes_NH
        if of_entropy_N is not None:  # Few losses have an entropy term, so only they pay for a second pass.
            size = _chunk_size(weight_VH)
            for start in range(0, len(hidden_NH), size):
                chunk = slice(start, start + size)
                logprobs_CV = linear(hidden_NH[chunk], weight_VH).log_softmax(-1)
                slopes_CV = -logprobs_CV.exp() * (logprobs_CV + entropy_N[chunk, None])
                gradient_NH[chunk] += of_entropy_N[chunk, None] * linear(slopes_CV, weight_VH.t())
        return gradient_NH, None, None


def _chunk_size(weight_VH: Tensor) -> int:
    return max(1, _CHUNK_LOGITS // len(weight_VH))
