"""Which devices of which workers a run would take. No database."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import product
from typing import get_args

from django.conf import settings

from webapp.models.workers import DeviceKind, Worker

LOOPBACK = "127.0.0.1"
_KINDS: tuple[DeviceKind, ...] = get_args(DeviceKind)


@dataclass(frozen=True)
class Demand:
    training: int
    serving: int = 0  # For the run's vLLM server.

    @property
    def total(self) -> int:
        return self.training + self.serving


@dataclass(frozen=True)
class Part:
    worker: Worker
    training: tuple[str, ...] = ()
    serving: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placement:
    """A part for each node. The first leads."""

    parts: tuple[Part, ...]
    kind: DeviceKind | None = None

    @property
    def leader(self) -> Worker:
        return self.parts[0].worker

    @property
    def devices(self) -> list[str]:
        return [name for part in self.parts for name in (*part.training, *part.serving)]

    @property
    def address(self) -> str:
        """Where the other nodes find the first."""
        return self.leader.address if self.host_count > 1 else LOOPBACK

    @property
    def host_count(self) -> int:
        return len({part.worker.host for part in self.parts})


def best_placement(demand: Demand, workers: Sequence[Worker], usable: Set[str], asker: str = "") -> Placement | None:
    """GPUs before CPUs, then the fewest hosts, then the fewest workers. Of equals, the one that `asker` leads.

    Before all that, `gradeloop train` leads if it can: its user chose its devices, and is watching for its progress.
    """

    def cost(placement: Placement) -> tuple[int, ...]:
        leader, spread = placement.leader, (placement.host_count, len(placement.parts))
        return leader.only_run_id is None, placement.kind == "cpu", *spread, leader.name != asker

    return min(placements(demand, workers, usable), key=cost, default=None)


def placements(demand: Demand, workers: Sequence[Worker], usable: Set[str]) -> Iterator[Placement]:
    """At most one for each kind of device and each leader."""
    if len(usable) >= demand.total:
        for kind, leader in product(_KINDS, workers):
            if (kind != "mig" or demand.total == 1) and (placement := _led_by(leader, kind, demand, workers, usable)):
                yield placement


def _led_by(
    leader: Worker, kind: DeviceKind, demand: Demand, workers: Sequence[Worker], usable: Set[str]
) -> Placement | None:
    left = set(usable)  # Two workers may see one device.

    def spare(worker: Worker) -> list[str]:
        return [each.name for each in worker.devices if each.kind == kind and each.name in left]

    # The engine starts the vLLM server itself, so the server's devices must be ones that the leader can see.
    own = spare(leader)[: demand.total]
    training = len(own) - demand.serving
    if training < 1:
        return None
    parts = [Part(leader, tuple(own[:training]), tuple(own[training:]))]
    left.difference_update(own)
    others = [worker for worker in workers if worker is not leader and _can_follow(worker, leader)]
    while lacking := demand.training - sum(len(part.training) for part in parts):
        others = [worker for worker in others if spare(worker)]
        if not others:
            return None
        hosts = {part.worker.host for part in parts}
        follower = max(others, key=lambda worker: (worker.host in hosts, len(spare(worker))))
        parts.append(Part(follower, tuple(spare(follower)[:lacking])))
        left.difference_update(parts[-1].training)
    return Placement(tuple(parts), kind)


def _can_follow(worker: Worker, leader: Worker) -> bool:
    """`gradeloop train` only leads, since it is the leader that hears the run's progress."""
    if settings.ENV.artefact_url:  # Nodes work in one folder, and each worker then has its own.
        return False
    return worker.only_run_id is None and (worker.host == leader.host or bool(worker.address and leader.address))
