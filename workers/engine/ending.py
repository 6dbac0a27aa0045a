"""How an attempt ends. Where it reports no `Finished`, its worker counts it as interrupted and tries the run again."""

import logging

from pydantic import BaseModel

from workers.engine.failures import describe_failure, has_lost_a_rank
from workers.engine.recovery import clear_up_after
from workers.events import Event, Finished, Notice
from workers.folder import RunFolder
from workers.journal import Journal
from workers.memory_limits import Size, TooLargeToGoOn, record_limits

logger = logging.getLogger(__name__)


class Ending(BaseModel):
    finished: Finished | None = None
    smaller: dict[Size, int] = {}  # For the next attempt.


def ending_of(error: Exception, where: str = "") -> Ending:
    if isinstance(error, TooLargeToGoOn):
        return Ending(smaller={error.size: error.smaller})
    if has_lost_a_rank(error):
        return Ending()
    failure = describe_failure(error)
    reason = f"{failure.reason.rstrip('.')}. {where}" if where else failure.reason
    return Ending(finished=Finished(outcome="failed", reason=reason, advice=failure.advice))


def conclude(folder: RunFolder, events: Journal[Event], ending: Ending) -> None:
    if finished := ending.finished:
        finished = clear_up_after(finished, folder, int(events.path.parent.name))
        events.append(finished)
        logger.info("Run %s. %s %s", finished.outcome, finished.reason, finished.advice)
    elif ending.smaller:
        events.append(Notice(text=f"{record_limits(folder, ending.smaller)} It starts again from its last checkpoint."))
    else:
        logger.error("Another rank has gone, so this attempt ends.")
