"""Sees a follower's node through. It only keeps its ranks alive: the leader records events and ends the attempt."""

import logging
import threading
import time

from django.db import InterfaceError, OperationalError, connection

from jobs.devices import Device
from jobs.exits import MemoryKills, describe_exit
from jobs.guarded import GuardedProcess
from jobs.shares import Share
from webapp.actions.attempts import LeaseLost
from webapp.actions.followers import end_following, renew_following
from webapp.models import Follower
from workers.launching import Node

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_RENEW_SECONDS = 0.5


def follow(follower: Follower, devices: dict[str, Device], shutting_down: threading.Event) -> None:
    kills, fault, out_of_memory = MemoryKills(), "", False
    try:
        if status := _run_node(follower, devices, shutting_down, kills):
            fault = f"{follower} {describe_exit(status)}."
            out_of_memory = kills.explain(status, under_torchrun=True)
    except LeaseLost:
        pass  # The attempt is over, and whoever ended it has said why.
    except Exception as error:
        logger.exception("Could not run node %d: %s", follower.number, follower.attempt)
        fault = f"{follower} could not carry on: {error}"
    end_following(follower, fault, out_of_memory=out_of_memory)


def _run_node(
    follower: Follower, devices: dict[str, Device], shutting_down: threading.Event, kills: MemoryKills
) -> int:
    training = tuple(devices[lease.device] for lease in follower.devices.order_by("device"))
    count = follower.attempt.followers.count() + 1
    share = Share(training, node=Node(follower.number, count, len(training), follower.address, follower.port))
    # Its ranks start only when it has met node 0, by when the leader has prepared the rest of the folder.
    follower.log_path.parent.mkdir(parents=True, exist_ok=True)
    with follower.log_path.open("ab") as log:
        node = GuardedProcess(share.command(follower.attempt), **share.options(follower.log_path.parent, log))
    try:
        renewed = 0.0
        while (status := node.poll()) is None:
            if time.monotonic() - renewed >= _RENEW_SECONDS:
                renewed = time.monotonic()
                kills.forget_old()
                try:
                    renew_following(follower, leaving=shutting_down.is_set())
                    node.beat()
                except (OperationalError, InterfaceError) as error:
                    logger.warning("The database is not answering (%s). Trying again.", error)
                    connection.close()
            time.sleep(_POLL_SECONDS)
        return status
    finally:
        node.kill()
