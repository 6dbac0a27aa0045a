"""The processes of one attempt, one for each device. Rank 0 leads: it alone runs the course, and the rest obey it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Share = TypeVar("Share")
Result = TypeVar("Result")

_BUCKET_ELEMENTS = 2**24
_CARRY_ON, _DISMISS = "carry on", "dismiss"


class Dismissed(Exception):
    """The leader has no more orders."""


class _Abandoned(Exception):
    """The leader no longer wants the answer."""


class Ranks:
    """Orders travel on a group of their own, which never times out. One process alone simply calls itself."""

    def __init__(self, number: int = 0, count: int = 1, group: Any = None, store: Any = None) -> None:
        self.number = number
        self.count = count
        self.leads = number == 0
        self._group = group
        self._store = store
        self._offered: dict[str, Callable[[Any], Any]] = {_make.__name__: _make}
        self._orders = 0
        self._abandoned_order = 0
        self._awaits_answers = False
        self._turn = threading.RLock()

    def offer(self, *methods: Callable[[Any], Any]) -> None:
        """What the leader may order, by name."""
        if not self.leads:
            self._offered |= {method.__name__: method for method in methods}

    def ask(self, method: Callable[[Share], Result], shares: Sequence[Share]) -> list[Result]:
        """Every rank, the leader too, calls its own `method` with its share."""
        if self.count == 1:
            return [method(shares[0])]
        with self._turn:
            self._send(method.__name__, shares, answered=True)
            own = method(shares[0])
            return [own, *self._answers()[1:]]

    def ask_all(self, method: Callable[[Share], Result], argument: Share) -> list[Result]:
        return self.ask(method, [argument] * self.count)

    def tell(self, method: Callable[[Share], object], argument: Share) -> None:
        """The others call it, and the leader does not wait."""
        self._send(method.__name__, [argument] * self.count, answered=False)

    def have_others_make(self, make: Callable[[], object]) -> None:
        """A follower's first order. What it makes offers the methods that later orders name."""
        self.tell(_make, make)

    def release(self) -> None:
        """Lets the others out of `obey`."""
        self._send(_CARRY_ON, [None] * self.count, answered=False)

    def dismiss(self) -> None:
        self._send(_DISMISS, [None] * self.count, answered=False)

    def obey(self) -> None:
        while True:
            received: list[Any] = [None]
            dist.scatter_object_list(received, None, src=0, group=self._group)
            self._orders += 1
            name, share, answered = received[0]
            if name == _CARRY_ON:
                return
            if name == _DISMISS:
                raise Dismissed
            try:
                answer = self._offered[name](share)
            except _Abandoned:
                answer = None
            if answered:
                dist.gather_object(answer, None, dst=0, group=self._group)

    def heed_leader(self) -> None:
        """A follower gives up an order that the leader has given up."""
        if self._abandoned_order == self._orders:
            raise _Abandoned

    def hear_of_abandonment(self, store: Any) -> None:
        self._abandoned_order = store.add("abandoned", 0)

    def meet(self) -> None:
        """However long the slowest takes."""
        if self.count > 1:
            dist.barrier(group=self._group)

    def most(self, value: int) -> int:
        values = torch.tensor([value])
        dist.all_reduce(values, dist.ReduceOp.MAX, group=self._group)
        return int(values)

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        self._in_buckets(tensors, dist.all_reduce)

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        self._in_buckets(tensors, lambda flat: dist.broadcast(flat, src=0))

    @torch.no_grad()
    def _in_buckets(self, tensors: Iterable[Tensor], collective: Callable[[Tensor], object]) -> None:
        for bucket in _buckets(tensors) if self.count > 1 else ():
            if len(bucket) == 1 and bucket[0].is_contiguous():
                collective(bucket[0])
                continue
            collective(flat := torch.cat([tensor.flatten() for tensor in bucket]))
            for tensor, part in zip(bucket, flat.split([tensor.numel() for tensor in bucket]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def _send(self, name: str, shares: Sequence[object], *, answered: bool) -> None:
        if self.count == 1:
            return
        with self._turn:
            if self._awaits_answers:  # The leader left its own share half done, as it does when told to stop.
                self._store.set("abandoned", str(self._orders))
                self._answers()
            orders = [None, *((name, share, answered) for share in shares[1:])]
            dist.scatter_object_list([None], orders, src=0, group=self._group)
            self._orders += 1
            self._awaits_answers = answered

    def _answers(self) -> list[Any]:
        answers: list[Any] = [None] * self.count
        dist.gather_object(None, answers, dst=0, group=self._group)
        self._awaits_answers = False
        return answers


def _make(make: Callable[[], object]) -> None:
    make()


def _buckets(tensors: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    bucket: list[Tensor] = []
    size = 0
    for tensor in tensors:
        if bucket and (size + tensor.numel() > _BUCKET_ELEMENTS or tensor.dtype != bucket[0].dtype):
            yield bucket
            bucket, size = [], 0
        bucket.append(tensor)
        size += tensor.numel()
    if bucket:
        yield bucket


_current = Ranks()


def current_ranks() -> Ranks:
    """One for the whole process, as torch's own process group is."""
    return _current


def adopt(ranks: Ranks) -> None:
    global _current
    _current = ranks
