"""A run has a small file a step, and one request at a time would spend its time waiting."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

_AT_ONCE = 8

Item = TypeVar("Item")


def transfer_each(transfer: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Begins no more once one has failed. Unlike an executor's, its threads do not keep a process from ending."""
    left, errors = list(items), list[Exception]()

    def work() -> None:
        while not errors:
            try:
                item = left.pop()
            except IndexError:
                return
            try:
                transfer(item)
            except Exception as error:
                errors.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(len(left), _AT_ONCE))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
