"""The queue of runs, and the workers that can take them."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import QuerySet
from django.db.models.functions import Now

from webapp.models import Attempt, DeviceLease, RewardVersion, Run, RunState, Worker
from webapp.placement import Demand
from webapp.queries.endpoints import is_served
from webapp.scheduling import Fleet, Place, schedule
from workers.spec import RunSpec


def queued_runs() -> QuerySet[Run]:
    return Run.objects.filter(state=RunState.QUEUED).order_by("-priority", "queued_at", "pk")


def run_queue(asker: str = "") -> Iterator[Place]:
    """In order. `asker` is a worker that would rather lead a run than leave it to its equal."""
    if runs := list(queued_runs().select_related("reward_version", "created_by")):
        yield from schedule(((run, demand_of_run(run)) for run in runs), fleet(), asker)


def place_of(run_id: int) -> Place | None:
    return next((place for place in run_queue() if place.run.pk == run_id), None)


def lack_of_devices(run: Run) -> str:
    """For a queued run's own page: why it waits, where that is more than one device being busy. Otherwise empty."""
    if run.state != RunState.QUEUED:
        return ""
    now = fleet()
    place = place_of(run.pk) if now.workers and (now.filled or demand_of_run(run).total != 1) else None
    return place.waits_because if place else ""


def fleet() -> Fleet:
    deviceless = Attempt.objects.filter(ended_at=None, devices=None).values_list("worker", flat=True)
    return Fleet(
        workers=list(Worker.objects.filter(silent_from__gt=Now(), leaving=False).order_by("-heard_at")),
        held=set(DeviceLease.objects.values_list("device", flat=True)),
        deviceless_runs=Counter(deviceless),
    )


def demand_of(spec: RunSpec, reward: RewardVersion | None) -> Demand:
    if is_served(spec) and not (reward and _loads_a_model(reward)):
        return Demand(0)
    return Demand(spec.used("devices"), spec.used("sampler_devices"))


def demand_of_run(run: Run) -> Demand:
    try:
        return demand_of(run.spec, run.reward_version)
    except ValueError:  # Its method's package has gone, say. A worker will take it, and fail it with the cause.
        return Demand(1)


def _loads_a_model(reward: RewardVersion) -> bool:
    named: set[str] = set()

    def note(model: str) -> str:
        named.add(model)
        return model

    reward.spec.with_local_models(note)
    return bool(named)
