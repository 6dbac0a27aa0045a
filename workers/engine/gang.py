"""How the ranks of an attempt find each other, and end together.

A rank that is stuck in a collective hears nothing, so each has a thread that watches torchrun's store. A follower that
fails posts its reason there and stays alive, since torchrun would otherwise end the leader before it could report.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NoReturn

import psutil
import torch
import torch.distributed as dist
from torch.distributed import PrefixStore, TCPStore  # type: ignore[attr-defined]

from workers.engine.ending import Ending, conclude, ending_of
from workers.engine.ranks import Dismissed, Ranks, adopt
from workers.events import Activity, Event, Finished
from workers.folder import RunFolder
from workers.journal import Journal

logger = logging.getLogger(__name__)

# Followers wait for orders through downloads, judges and evaluations. A dead rank is noticed without a timeout.
_ORDER_TIMEOUT = timedelta(days=365)
# Tensors are exchanged only once every rank has its order.
_TENSOR_TIMEOUT = timedelta(hours=2)
_WATCH_SECONDS = 0.2
_SECONDS_TO_BE_HEARD = 60
_FAILURE, _ENDED = "failure", "ended"
_left = threading.Event()


class Leader:
    def __init__(self, folder: RunFolder, events: Journal[Event]) -> None:
        self._folder = folder
        self._events = events
        self._store = _store()
        self._is_over = False

    def lead(self, course: Callable[[], Finished]) -> None:
        self._events.append(Activity(text="Waiting for the other devices"))
        _watch(self._look)
        try:
            ranks = _join(self._store)
            finished = course()
            ranks.dismiss()
        except Exception as error:
            logger.exception("The run failed")
            self._end(ending_of(error))
        with self._events.lock:
            self._is_over = True
            conclude(self._folder, self._events, Ending(finished=finished))
        _leave(ranks)

    def _look(self, store: Any) -> None:
        if store.check([_FAILURE]):
            self._end(Ending.model_validate_json(store.get(_FAILURE)))

    def _end(self, ending: Ending) -> NoReturn:
        with self._events.lock:  # Held to the last, so that no event follows this one.
            try:
                if not self._is_over:
                    conclude(self._folder, self._events, ending)
                self._store.set(_ENDED, "")
            finally:
                os._exit(1)  # An orderly exit would wait for collectives that will never finish.


def follow() -> None:
    store = _store()
    joined: list[Ranks] = []

    def look(store: Any) -> None:
        if store.check([_ENDED]):
            os._exit(1)
        for ranks in joined:
            ranks.hear_of_abandonment(store)

    _watch(look)
    try:
        joined.append(ranks := _join(store))
        ranks.obey()
    except Dismissed:
        return _leave(joined[0])
    except Exception as error:
        logger.exception("This rank failed")
        try:
            ending = ending_of(error, f"That was on rank {os.environ['RANK']}, on {socket.gethostname()}.")
            store.compare_set(_FAILURE, "", ending.model_dump_json())
            time.sleep(_SECONDS_TO_BE_HEARD)
        finally:
            os._exit(1)


def _store() -> Any:
    # A connection of its own: one that is waiting for a key cannot be used meanwhile.
    return PrefixStore("gradeloop", TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))


def _watch(look: Callable[[Any], None]) -> None:
    store = _store()

    def keep_looking() -> None:
        try:
            while not _left.wait(_WATCH_SECONDS):
                look(store)
        except dist.DistError:
            logger.error("Lost contact with the first host.")
            os._exit(1)

    threading.Thread(target=keep_looking, name="ranks", daemon=True).start()


def _join(store: Any) -> Ranks:
    if interface := _interface_towards(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_TENSOR_TIMEOUT)
    orders = dist.new_group(backend="gloo", timeout=_ORDER_TIMEOUT)
    adopt(ranks := Ranks(dist.get_rank(), dist.get_world_size(), orders, store))
    return ranks


def _leave(ranks: Ranks) -> None:
    _left.set()
    ranks.meet()
    dist.destroy_process_group()


def _interface_towards(address: str, port: int) -> str | None:
    """gloo would go by the host's name, which often stands for loopback, or for more than a run on one host needs."""
    family, kind, _, _, target = socket.getaddrinfo(address, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(target)  # Sends nothing.
        own = probe.getsockname()[0]
    interfaces = psutil.net_if_addrs().items()
    return next((name for name, addresses in interfaces if any(each.address == own for each in addresses)), None)
