from dataclasses import dataclass
from pathlib import Path

from webapp import artefacts
from webapp.models import Attempt, Follower, Run

_TAIL_BYTES = 200_000


@dataclass(frozen=True)
class FollowerLog:
    follower: Follower
    text: str
    shortened: bool


@dataclass(frozen=True)
class AttemptLog:
    attempt: Attempt
    text: str
    shortened: bool
    followers: tuple[FollowerLog, ...] = ()


def attempt_logs(run: Run) -> list[AttemptLog]:
    """The end of each attempt's log and of its other nodes', newest attempt first."""
    return [
        AttemptLog(
            attempt,
            *_tail(run.folder.log_path(attempt.number)),
            tuple(FollowerLog(follower, *_tail(follower.log_path)) for follower in attempt.followers.all()),
        )
        for attempt in run.attempts.reverse().prefetch_related("followers")
    ]


def _tail(path: Path) -> tuple[str, bool]:
    """With whether there is more before it."""
    try:
        with artefacts.fetch(path).open("rb") as file:
            start = file.seek(max(0, file.seek(0, 2) - _TAIL_BYTES))
            return file.read().decode("utf-8", "replace"), start > 0
    except FileNotFoundError:
        return "", False
    except artefacts.StoreError as error:
        return error.message, False
