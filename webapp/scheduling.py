"""Goes down the queue, and says of each run where it starts or why it waits. No database."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from django.conf import settings

from webapp.models import Run, Worker
from webapp.placement import Demand, Part, Placement, best_placement, placements

# Runs that hold no device are still processes, so a worker does not take any number of them.
DEVICELESS_RUNS_PER_WORKER = 2
_TO_SHARE = "Close that program or, to train beside it, start the workers with GRADELOOP_GPU_FREE_SHARE=0."


@dataclass(frozen=True)
class Fleet:
    workers: Sequence[Worker]  # Those that take work, the most recently heard first.
    held: Set[str]
    deviceless_runs: Mapping[str, int]  # By worker.

    def serving(self, run_id: int | None) -> list[Worker]:
        return [worker for worker in self.workers if worker.only_run_id in (None, run_id)]

    @property
    def filled(self) -> set[str]:
        return {device.name for worker in self.workers for device in worker.devices if device.filled} - self.held


@dataclass(frozen=True)
class Place:
    """A run's place in the queue."""

    run: Run
    demand: Demand
    placement: Placement | None = None
    waits_because: str = ""
    fits: bool = True  # False where it could not start even if every device were free.


def schedule(queue: Iterable[tuple[Run, Demand]], fleet: Fleet, asker: str = "") -> Iterator[Place]:
    """A run that waits for busy devices keeps those that are free, or a stream of small runs would starve it."""
    unfilled = _device_names(fleet.workers) - fleet.filled
    free, kept_for = unfilled - fleet.held, dict[str, Run]()
    deviceless = Counter(fleet.deviceless_runs)
    for run, demand in queue:
        workers = fleet.serving(run.pk)
        if reason := shortfall(demand, workers):
            yield Place(run, demand, waits_because=reason, fits=False)
        elif not demand.total:
            yield _without_devices(run, workers, deviceless, asker)
        elif placement := best_placement(demand, workers, free - kept_for.keys(), asker):
            free -= set(placement.devices)
            yield Place(run, demand, placement)
        elif of_use := _of_use(placements(demand, workers, unfilled)):
            wanted = of_use & free
            ahead = next((kept for name, kept in kept_for.items() if name in wanted), None)
            yield Place(run, demand, waits_because=_busy(demand, len(wanted), ahead))
            kept_for = kept_for | dict.fromkeys(wanted - kept_for.keys(), run)
        else:  # Another program may never let go, so this run keeps nothing from those behind it.
            filled = len(_device_names(workers) & fleet.filled)
            reason = f"Needs {_devices(demand.total)}; another program has filled the memory of {filled:,}. {_TO_SHARE}"
            yield Place(run, demand, waits_because=reason)


def shortfall(demand: Demand, workers: Sequence[Worker]) -> str:
    """Why these workers could not take the run even when idle. Empty if they could."""
    everything = _device_names(workers)
    if not workers:
        return "No worker is running."
    if not demand.total or any(placements(demand, workers, everything)):
        return ""
    needs = f"Needs {_devices(demand.total)}"
    kinds = Counter({device.name: device.kind for worker in workers for device in worker.devices}.values())
    if len(everything) < demand.total:
        return f"{needs}; the workers have {len(everything):,}."
    if (alike := max(kinds["gpu"], kinds["cpu"], 1)) < demand.total:
        return (
            f"{needs} of one kind; the workers have {alike:,}. GPUs and CPUs do not mix, and a MIG slice works alone."
        )
    if (most := max(len(worker.devices) for worker in workers)) <= demand.serving:
        return (
            f"Needs {demand.serving + 1:,} devices on one worker, for its vLLM server and a rank; the most is {most:,}."
        )
    if settings.ENV.artefact_url:
        return f"{needs} on one worker, since workers with an artefact store share no folder; the most is {most:,}."
    return f"{needs}, which takes several hosts. Set GRADELOOP_WORKER_ADDRESS for the workers on each."


def _of_use(options: Iterable[Placement]) -> set[str]:
    """Not those of a worker that could take no part, such as one on a host that the others cannot reach."""
    taking_part = ((part.worker, option.kind) for option in options for part in option.parts)
    return {device.name for worker, kind in taking_part for device in worker.devices if device.kind == kind}


def _without_devices(run: Run, workers: Sequence[Worker], running: Counter[str], asker: str) -> Place:
    with_room = [worker for worker in workers if running[worker.name] < DEVICELESS_RUNS_PER_WORKER]
    if not with_room:
        reason = f"Needs no device, but a worker evaluates only {DEVICELESS_RUNS_PER_WORKER} endpoints at a time."
        return Place(run, Demand(0), waits_because=reason)
    worker = min(with_room, key=lambda worker: (worker.only_run_id is None, worker.name != asker))
    running[worker.name] += 1
    return Place(run, Demand(0), Placement((Part(worker),)))


def _busy(demand: Demand, free: int, ahead: Run | None) -> str:
    needs = f"Needs {_devices(demand.total)}"
    if ahead:
        return f"{needs}; those that are free are kept for run {ahead.pk}, which is ahead."
    if free >= demand.total:
        return f"{needs}; {free:,} are free, but not on workers that can take it together."
    return f"{needs}; {'none is' if not free else '1 is' if free == 1 else f'{free:,} are'} free."


def _device_names(workers: Iterable[Worker]) -> set[str]:
    return {device.name for worker in workers for device in worker.devices}


def _devices(count: int) -> str:
    return f"{count:,} device{'s' * (count != 1)}"
