"""Does errands in a worker. Each lane has threads of its own, so neither training nor an import can hold up a trial."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

from jobs import exports, imports, inference, playground, purging, repairs, replays, selection
from jobs.progress import Abandoned, Progress
from jobs.stages import performing
from rewards.refusals import Refusal
from webapp.actions.errands import claim_errand, update_errand
from webapp.models import Errand, ErrandState

logger = logging.getLogger(__name__)

Handler = Callable[[Errand, Progress], dict[str, Any]]


class _Lane:
    def __init__(self, threads: int, handlers: Mapping[str, Handler]) -> None:
        self.threads = threads
        self.handlers = handlers
        self.free = threading.Semaphore(threads)


_STAGES = _Lane(2, performing.HANDLERS)
_LANES = (
    _Lane(4, inference.HANDLERS),
    _Lane(2, imports.HANDLERS),
    _Lane(2, {"repair": repairs.finish_repair, "replay": replays.finish_replay}),
    _Lane(1, selection.HANDLERS),
    _Lane(4, playground.HANDLERS),
    _Lane(1, exports.HANDLERS),
    _Lane(2, exports.LIGHT_HANDLERS),
    _Lane(1, purging.HANDLERS),
    _STAGES,
)
THREADS = sum(lane.threads for lane in _LANES)


def run_errands(shutting_down: threading.Event) -> None:
    """Until none is queued that this worker has room for."""
    while not shutting_down.is_set() and any(_run_next(lane, shutting_down) for lane in _LANES):
        pass


def perform_next_stage(shutting_down: threading.Event) -> bool:
    """For a command that stands in for a worker. Returns whether there was one to perform."""
    return _run_next(_STAGES, shutting_down)


def _run_next(lane: _Lane, shutting_down: threading.Event) -> bool:
    if not lane.free.acquire(blocking=False):
        return False
    try:
        if errand := claim_errand(list(lane.handlers)):
            update_errand(errand, **_outcome(errand, lane.handlers[errand.kind], shutting_down))
        return errand is not None
    finally:
        lane.free.release()


def _outcome(errand: Errand, handler: Handler, shutting_down: threading.Event) -> dict[str, Any]:
    try:
        with Progress(errand, shutting_down) as progress:
            return {"state": ErrandState.DONE, "result": handler(errand, progress)}
    except Abandoned:
        return {"state": ErrandState.QUEUED, "activity": "", "share_done": None}
    except Refusal as refusal:
        return {"state": ErrandState.FAILED, "error": refusal.message}
    except Exception as error:
        logger.exception("The errand %s failed", errand)
        return {"state": ErrandState.FAILED, "error": f"The worker met an unexpected error: {error}"}
