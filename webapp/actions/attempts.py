"""Leases. A worker claims a run and its devices, renews its claim while it trains, and writes only while it holds it.

Every transaction here locks the run's row first, so none can deadlock with another.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from webapp.actions.notifications import wake_pages
from webapp.actions.run_states import move_run
from webapp.actions.switch_outcomes import record_switch
from webapp.actions.workers import mark_silent
from webapp.models import Attempt, DeviceLease, Follower, Outcome, RewardSwitch, Run, RunState, Worker
from webapp.placement import Part, Placement
from webapp.queries.run_queue import demand_of_run, queued_runs
from webapp.text import storable
from workers.events import Switched


class LeaseLost(Exception):
    """The attempt no longer holds its run, and must write nothing more."""


def claim_run(worker: str, device: str, run_id: int | None = None) -> Attempt | None:
    """Take the first queued run for which one device is enough, or the one named. None if the device is in use."""
    queued = queued_runs() if run_id is None else queued_runs().filter(pk=run_id)
    alone = Placement((Part(Worker(name=worker), (device,)),))
    for candidate in queued:
        if DeviceLease.objects.filter(device=device).exists():
            break
        is_small = run_id is not None or demand_of_run(candidate).total <= 1
        if is_small and (attempt := claim_placed(candidate.pk, alone)):
            return attempt
    return None


def claim_placed(run_id: int, placement: Placement, port: int = 0) -> Attempt | None:
    """Lease all of its devices or none. Followers will look for the leader at `port`."""
    try:
        with transaction.atomic():
            next_number = F("attempt_number") + 1
            if not move_run(run_id, RunState.RUNNING, attempt_number=next_number, activity="Starting the engine"):
                return None  # Another worker was quicker.
            run = Run.objects.get(pk=run_id)
            attempt = Attempt.objects.create(
                run=run, number=run.attempt_number, worker=placement.leader.name, lease_expires_at=lease_end()
            )
            holders: dict[str, Follower | None] = dict.fromkeys(placement.devices)
            for number, part in enumerate(placement.parts[1:], start=1):
                follower = attempt.followers.create(
                    number=number,
                    worker=part.worker.name,
                    address=placement.address,
                    port=port,
                    lease_expires_at=lease_end(),
                )
                holders |= dict.fromkeys(part.training, follower)
            for device in sorted(holders):  # In one order, or two claims could each wait for the other.
                DeviceLease.objects.create(device=device, attempt=attempt, follower=holders[device])
            return attempt
    except IntegrityError:
        return None  # Another claim took a device first, and this one is rolled back whole.


@contextmanager
def holding(attempt: Attempt) -> Iterator[Run]:
    """A transaction on the attempt's run, which opens only while the attempt's number is still the fencing token."""
    with transaction.atomic():
        held = Run.objects.select_for_update().filter(
            pk=attempt.run_id, attempt_number=attempt.number, state__in=[RunState.RUNNING, RunState.STOPPING]
        )
        run = held.first()
        if run is None:
            raise LeaseLost(str(attempt))
        yield run


def renew_lease(attempt: Attempt) -> RunState:
    """Returns the state that the run is in or is making for, which is how a supervisor hears of a stop or a pause."""
    with holding(attempt) as run:
        Attempt.objects.filter(pk=attempt.pk).update(lease_expires_at=lease_end())
        return RunState.WAITING if run.pausing_for else RunState(run.state)


def refuse_switch(attempt: Attempt, switch: RewardSwitch, reason: str) -> None:
    with holding(attempt) as run:
        record_switch(run, Switched(switch=switch.pk, refusal=reason))
        run.sequence += 1
        run.save(update_fields=["sequence", "notices"])
        wake_pages(run.pk)


def end_attempt(attempt: Attempt, outcome: Outcome, reason: str = "", advice: str = "", *, remedy: str = "") -> None:
    """Free the attempt's devices, and move its run on.

    A `remedy` says what the next attempt will do differently. It may not help, so the interruption still counts.
    """
    reason, advice = storable(reason), storable(advice)
    with holding(attempt) as run:
        Attempt.objects.filter(pk=attempt.pk).update(ended_at=Now(), outcome=outcome, reason=reason)
        attempt.followers.filter(started=False).update(ended=True)
        # A follower that has started frees its own devices, once its ranks are gone.
        attempt.devices.exclude(follower__in=attempt.followers.filter(ended=False)).delete()
        if remedy:
            Run.objects.filter(pk=run.pk).update(notices=[*run.notices, storable(remedy)])
        if outcome == Outcome.SUCCEEDED:
            for switch in run.pending_switches():
                refuse_switch(attempt, switch, "The run had no steps left.")
        if outcome in (Outcome.SUCCEEDED, Outcome.FAILED):
            move_run(run.pk, RunState(outcome), reason=reason, advice=advice)
        elif run.state == RunState.STOPPING:
            move_run(run.pk, RunState.STOPPED, reason=reason)
        elif run.pausing_for:
            move_run(run.pk, RunState.WAITING, reason=f"{run.pausing_for} {reason}".strip())
        elif outcome == Outcome.PAUSED:  # It was resumed while it was still pausing.
            move_run(run.pk, RunState.QUEUED, queued_at=run.queued_at)
        elif outcome == Outcome.STOPPED:  # Nobody asked it to: its worker is shutting down.
            activity = "Its worker shut down. It goes on when a worker is free"
            move_run(run.pk, RunState.QUEUED, activity=activity, reason=reason, queued_at=run.queued_at)
        else:
            _retry_or_fail(run, reason, f"{advice} A resume takes the lowered sizes." if remedy else advice)


def lapsed_attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(ended_at=None, lease_expires_at__lt=Now())


def expire_leases() -> int:
    """End the attempts whose workers have gone quiet. Returns how many there were."""
    lapsed = lapsed_attempts()
    expired = 0
    for attempt in list(lapsed):
        with transaction.atomic():
            Run.objects.select_for_update().get(pk=attempt.run_id)
            if lapsed.filter(pk=attempt.pk).exists():  # It may have been renewed or ended while we waited for the lock.
                advice = "Check the worker's machine and its output, then resume."
                end_attempt(attempt, Outcome.INTERRUPTED, "Its worker stopped responding.", advice)
                mark_silent(attempt.worker)
                expired += 1
    return expired


def _retry_or_fail(run: Run, reason: str, advice: str) -> None:
    count = run.interruptions + 1
    if count < settings.ENV.max_interruptions:
        activity = f"{reason} It will go on from its last checkpoint"
        move_run(run.pk, RunState.QUEUED, interruptions=count, activity=activity, queued_at=run.queued_at)
    else:
        reason = f"The run was interrupted {count} times without reaching a new checkpoint. {reason}"
        move_run(run.pk, RunState.FAILED, interruptions=count, reason=reason, advice=advice)


def lease_end() -> Combinable:
    # The database's clock, since workers' clocks may disagree.
    return Now() + timedelta(seconds=settings.ENV.lease_seconds)
