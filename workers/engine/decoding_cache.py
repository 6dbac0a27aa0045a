"""A key-value cache with room to spare. transformers' own copies all that it holds at every token."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

# Room is added in steps, since most replies end long before their limit.
_ROOM = 128


class DecodingCache(DynamicCache):
    def copy_rows(self, rows: Tensor, new_tokens: int) -> None:
        """After the prompts: each of these rows is to write up to so many more tokens."""
        for at, layer in enumerate(self.layers):
            if type(layer) is DynamicLayer:
                self.layers[at] = _RoomyLayer(layer.keys[rows], layer.values[rows], new_tokens)
            else:
                layer.batch_select_indices(rows)


def filling_gaps(kept: Sequence[int]) -> list[int]:
    """These rows in the order that moves the fewest: only those past the new end, into the gaps before it."""
    staying, movers = set(kept), (row for row in kept if row >= len(kept))
    return [row if row in staying else next(movers) for row in range(len(kept))]


class _RoomyLayer(DynamicLayer):
    def __init__(self, keys: Tensor, values: Tensor, new_tokens: int) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self.keys, self.values = self._stores = keys, values
        self._most = keys.shape[2] + new_tokens

    def update(self, keys: Tensor, values: Tensor, *_arguments: Any, **_options: Any) -> tuple[Tensor, Tensor]:
        start = self.keys.shape[2]
        end = start + keys.shape[2]
        if end > self._stores[0].shape[2]:
            room = max(end, min(self._most, start + max(_ROOM, start // 4))) - start
            self._stores = _with_room(self.keys, room), _with_room(self.values, room)
        for store, new in zip(self._stores, (keys, values), strict=True):
            store[: len(new), :, start:end] = new
        self.keys, self.values = (store[: len(keys), :, :end] for store in self._stores)
        return self.keys, self.values

    def batch_select_indices(self, indices: Tensor) -> None:
        (moved,) = (indices != torch.arange(len(indices), device=indices.device)).nonzero(as_tuple=True)
        for held in (self.keys, self.values):
            held[moved] = held[indices[moved]]
        self.keys, self.values = self.keys[: len(indices)], self.values[: len(indices)]


def _with_room(held: Tensor, room: int) -> Tensor:
    rows, heads, length, width = held.shape
    store = held.new_empty(rows, heads, length + room, width)
    store[:, :, :length] = held
    return store
