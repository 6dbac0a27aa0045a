"""A follower's lease. Each change is a conditional UPDATE, since its leader or a reconciler may be ending it."""

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from webapp.actions.attempts import LeaseLost, lease_end
from webapp.actions.workers import mark_silent
from webapp.models import DeviceLease, Follower
from webapp.text import storable


def nodes_given_to(worker: str) -> QuerySet[Follower]:
    return Follower.objects.filter(worker=worker, started=False, ended=False)


def start_following(worker: str) -> Follower | None:
    """Take up a node that a leader has given to this worker."""
    given = nodes_given_to(worker)
    for follower in given.select_related("attempt__run"):
        if given.filter(pk=follower.pk).update(started=True, lease_expires_at=lease_end()):
            return follower
    return None


def renew_following(follower: Follower, *, leaving: bool = False) -> None:
    going_on = Follower.objects.filter(pk=follower.pk, ended=False)
    is_current = going_on.filter(attempt__ended_at=None).exists()
    if not (is_current and going_on.update(lease_expires_at=lease_end(), leaving=leaving)):
        raise LeaseLost(f"Node {follower.number} of {follower.attempt}")


def end_following(follower: Follower, fault: str = "", *, out_of_memory: bool = False) -> None:
    """Only once its ranks are gone, since this frees their devices."""
    _end(Follower.objects.all(), follower, fault, out_of_memory=out_of_memory)


def lapsed_followers() -> QuerySet[Follower]:
    return Follower.objects.filter(ended=False, lease_expires_at__lt=Now())


def expire_followers() -> int:
    """Their guards have killed their ranks by now. Each one's leader sees the fault, and ends the attempt."""
    lapsed = lapsed_followers()
    expired = 0
    for follower in list(lapsed):
        with transaction.atomic():
            if _end(lapsed, follower, silence_of(follower)):
                mark_silent(follower.worker)
                expired += 1
    return expired


def silence_of(follower: Follower) -> str:
    return f"{follower} {'stopped responding' if follower.started else 'never started'}."


@transaction.atomic
def _end(among: QuerySet[Follower], follower: Follower, fault: str, *, out_of_memory: bool = False) -> bool:
    still_open = among.filter(pk=follower.pk, ended=False)
    if not still_open.update(ended=True, fault=storable(fault), out_of_memory=out_of_memory):
        return False
    DeviceLease.objects.filter(follower=follower).delete()
    return True
