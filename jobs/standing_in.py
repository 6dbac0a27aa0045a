"""A command stands in for a worker, for one queued run."""

import math
import threading
import time
from collections.abc import Callable

from django.conf import settings

from jobs.dispatch import next_work
from jobs.duty import Duty
from jobs.ingest import Listener
from webapp.actions.attempts import expire_leases
from webapp.actions.followers import expire_followers
from webapp.actions.run_states import move_run
from webapp.models import RunState
from webapp.queries.run_queue import place_of

_POLL_SECONDS = 0.5


def train_when_placed(run_id: int, listener: Listener | None, say: Callable[[str], None]) -> bool:
    """Sees one attempt through. False if the run left the queue first: it was stopped, or another worker took it.

    A run that the workers could never take is stopped, once a lease's length has passed for more of them to start.
    """
    said, give_up_at = "", math.inf
    with Duty(threading.Event(), run_id) as duty:
        while True:
            expire_followers()
            expire_leases()
            if work := next_work(duty, listener):
                work()
                return True
            if (place := place_of(run_id)) is None:
                return False
            give_up_at = math.inf if place.fits else min(give_up_at, time.monotonic() + settings.ENV.lease_seconds)
            if time.monotonic() > give_up_at:
                move_run(run_id, RunState.STOPPED, only_from=[RunState.QUEUED], reason=place.waits_because)
            elif place.waits_because not in ("", said):
                wait = "a free device" if place.fits else f"{settings.ENV.lease_seconds:g} s for more workers"
                say(f"Waiting {'for ' * place.fits}{wait}. {place.waits_because}")
                said = place.waits_because
            time.sleep(_POLL_SECONDS)
