"""Attention over one row that holds shared text once: a system prompt, then each prompt, then its completions.

A dense mask would cost the square of the whole row. This one takes over torch's attention call, as torch's own
`CausalBias` does, and attends block by block, so a token pays only for what it can see.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.utils._pytree import tree_map


@dataclass(frozen=True)
class Block:
    """The next stretch of the row: sequences that see all of some earlier blocks, and not each other."""

    lengths: tuple[int, ...]
    sees: tuple[int, ...] = ()


class Tree:
    def __init__(self, blocks: Sequence[Block], device: torch.device) -> None:
        self.blocks = blocks
        self.sizes = [sum(block.lengths) for block in blocks]
        self._device = device

    def dense(self, dtype: torch.dtype) -> Tensor:
        """As an additive mask."""
        visible_LL = torch.block_diag(*map(self._within, self.blocks))
        for block, rows in zip(self.blocks, visible_LL.split(self.sizes), strict=True):
            columns = rows.split(self.sizes, dim=1)
            for earlier in block.sees:
                columns[earlier].fill_(True)
        return ((~visible_LL).to(dtype) * torch.finfo(dtype).min)[None, None]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        # Split once: the backward pass of each separate slice would fill a tensor of the whole row's size.
        queries, keys, values = (whole.split(self.sizes, dim=2) for whole in (query, key, value))
        outputs = []
        for number, (block, mask) in enumerate(zip(self.blocks, self._masks, strict=True)):
            key, value = (torch.cat([parts[at] for at in (*block.sees, number)], dim=2) for parts in (keys, values))
            if mask is None:
                before = key.shape[2] - self.sizes[number]
                aligned = pad(queries[number], (0, 0, before, 0))
                output = scaled_dot_product_attention(aligned, key, value, is_causal=True, **options)[:, :, before:]
            else:
                output = scaled_dot_product_attention(queries[number], key, value, attn_mask=mask, **options)
            outputs.append(output.transpose(1, 2))
        return torch.cat(outputs, dim=1).transpose(1, 2)  # In memory as the model wants it next.

    @cached_property
    def _masks(self) -> list[Tensor | None]:
        """None for a sequence that is longer than what it sees: plain causal attention then skips more than it adds."""
        masks = []
        for block in self.blocks:
            before = sum(self.sizes[earlier] for earlier in block.sees)
            is_causal = len(block.lengths) == 1 and block.lengths[0] >= before
            masks.append(None if is_causal else pad(self._within(block), (before, 0), value=True))
        return masks

    def _within(self, block: Block) -> Tensor:
        squares = (torch.ones(length, length, dtype=torch.bool, device=self._device) for length in block.lengths)
        return torch.block_diag(*squares).tril()

    def mask(self, dtype: torch.dtype) -> Tensor:
        length = sum(self.sizes)
        mask = torch.zeros((), dtype=dtype, device=self._device).expand(1, 1, length, length).as_subclass(_TreeMask)
        mask.tree = self
        return mask


class _TreeMask(Tensor):
    """It holds no numbers. Any other use than torch's attention gets the dense mask, which is slower and as right."""

    tree: Tree

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        with torch._C.DisableTorchFunctionSubclass():
            if func is scaled_dot_product_attention and "attn_mask" in options:
                options.pop("is_causal", None)
                return options.pop("attn_mask").tree.attend(*args, **options)
            if func.__name__ in ("__get__", "size", "dim", "is_floating_point"):
                return func(*args, **options)
            args, options = tree_map(
                lambda one: one.tree.dense(one.dtype) if isinstance(one, cls) else one, (args, options)
            )
            return func(*args, **options)
