"""Matches queued runs with this worker's free devices, and takes up the nodes that other workers give it."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from django.db import close_old_connections, connection

from jobs.duty import Duty
from jobs.follower import follow
from jobs.inference import PROCESS as INFERENCE
from jobs.ingest import Listener
from jobs.shares import Share, free_port
from jobs.summaries import store_summaries
from jobs.supervisor import Supervisor
from webapp.actions.advancing import advance
from webapp.actions.attempts import claim_placed
from webapp.actions.followers import start_following
from webapp.models import Attempt, Follower, Stage
from webapp.monitoring.logs import activity, log_context
from webapp.placement import Placement
from webapp.queries.run_queue import run_queue
from workers.launching import Node

logger = logging.getLogger(__name__)

Work = Callable[[], None]

# A Celery message reaches only one worker, which may not be the one with room.
_LOOK_SECONDS = 1.0


def train_next(shutting_down: threading.Event, run_id: int | None = None, listener: Listener | None = None) -> bool:
    """Claim the next run, or the one named, and see its attempt to the end. Returns whether there was one to claim."""
    with Duty(shutting_down, run_id) as duty:
        if work := next_work(duty, listener):
            work()
    return work is not None


def next_work(duty: Duty, listener: Listener | None = None) -> Work | None:
    """What is returned is already claimed, and must be called."""
    if duty.shutting_down.is_set() or not duty.may_have_work():
        return None
    if follower := start_following(duty.name):
        return partial(_follow, follower, duty)
    if _first_to_lead(duty) is None:
        _make_room(duty)
        return None
    duty.report()  # Another program may have filled a GPU since the last heartbeat.
    if (found := _first_to_lead(duty)) is None:
        return None
    run_id, placement = found
    share = _leaders_share(duty, placement)
    attempt = claim_placed(run_id, placement, share.node.port if share.node else 0)
    return partial(_lead, attempt, share, duty.shutting_down, listener) if attempt else None


class Dispatcher:
    """Gives each piece of a worker's work a thread."""

    def __init__(self, shutting_down: threading.Event) -> None:
        self._shutting_down = shutting_down
        self._woken = threading.Event()
        self._threads: list[threading.Thread] = []

    def wake(self) -> None:
        self._woken.set()

    def serve(self, duty: Duty) -> None:
        """Until the worker shuts down, and its runs have saved their checkpoints."""
        while not self._shutting_down.is_set():
            self._woken.clear()
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            try:
                while work := next_work(duty):
                    self._threads.append(threading.Thread(target=self._perform, args=[work], daemon=True))
                    self._threads[-1].start()
            except Exception:
                logger.exception("Could not look for a run to train. Trying again.")
                close_old_connections()
            self._woken.wait(_LOOK_SECONDS)
        duty.try_to_report()  # That it is leaving, so that no leader counts on it.
        for thread in self._threads:
            thread.join()

    def _perform(self, work: Work) -> None:
        try:
            work()
        except Exception:
            logger.exception("Could not see an attempt through. Its lease will expire.")
        finally:
            connection.close()
            self.wake()


def _first_to_lead(duty: Duty) -> tuple[int, Placement] | None:
    for place in run_queue(duty.name):
        if place.placement and place.placement.leader.name == duty.name:
            return place.run.pk, place.placement
    return None


def _make_room(duty: Duty) -> None:
    """Or a run would wait minutes for the model of a preflight, or of a pipeline's last stage, to be dropped."""
    is_in_the_way = INFERENCE.is_running and any(device.serves_inference for device in duty.filled)
    if is_in_the_way and any(place.fits and not place.placement for place in run_queue(duty.name)):
        INFERENCE.stop_if_idle()


def _leaders_share(duty: Duty, placement: Placement) -> Share:
    own, count = placement.parts[0], len(placement.parts)
    training, serving = (tuple(duty.devices[name] for name in names) for names in (own.training, own.serving))
    if count == 1 and len(training) <= 1:
        return Share(training, serving)
    return Share(training, serving, Node(0, count, len(training), placement.address, free_port()))


def _lead(attempt: Attempt, share: Share, shutting_down: threading.Event, listener: Listener | None) -> None:
    with log_context(run=attempt.run_id, attempt=attempt.number):
        activity.info("The attempt began.")
        Supervisor(attempt, share, shutting_down, listener).supervise()
        outcome = Attempt.objects.filter(pk=attempt.pk).values_list("outcome", flat=True).first()
        with log_context(outcome=outcome or None):
            activity.info("The attempt ended.")
        for stage in Stage.objects.filter(run=attempt.run_id):
            advance(stage.pipeline_id)
        store_summaries(attempt.run_id)


def _follow(follower: Follower, duty: Duty) -> None:
    with log_context(run=follower.attempt.run_id, attempt=follower.attempt.number, node=follower.number):
        follow(follower, duty.devices, duty.shutting_down)
