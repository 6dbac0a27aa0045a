"""What passes between a worker and the process that mirrors a run's metrics to a tracker."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from workers.folder import RunFolder
from workers.journal import Journal

Place = tuple[int, bool]
NOTHING_SENT: Place = (-1, True)


class Opening(BaseModel):
    type: Literal["opening"] = "opening"
    name: str
    key: str
    settings: dict[str, Any]
    from_step: int


class Point(BaseModel):
    type: Literal["point"] = "point"
    step: int
    held_out: bool
    values: dict[str, float | None]

    @property
    def place(self) -> Place:
        """Points are sent in this order: a step's held-out scores come after its own metrics."""
        return self.step, self.held_out


class Ending(BaseModel):
    type: Literal["ending"] = "ending"
    outcome: str


Entry = Opening | Point | Ending
_ENTRIES: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="type")])


class Progress(BaseModel):
    """It outlasts attempts, so that a resumed run carries on where its tracker had got to."""

    tracker_run: str = ""
    sent: Place = NOTHING_SENT


class MirrorFiles:
    def __init__(self, folder: RunFolder, attempt: int) -> None:
        self.feed = Journal(folder.attempt_path(attempt) / "mirror.jsonl", _ENTRIES)
        self.failure_path = folder.attempt_path(attempt) / "mirror-failure.txt"
        self._progress_path = folder.path / "mirror.json"

    def progress(self) -> Progress:
        if not self._progress_path.exists():
            return Progress()
        return Progress.model_validate_json(self._progress_path.read_bytes())

    def save(self, progress: Progress) -> None:
        draft = self.feed.path.with_suffix(".draft")
        draft.write_text(progress.model_dump_json(), "utf-8")
        draft.replace(self._progress_path)


def mirror_command(tracker: str, folder: Path, attempt: int) -> list[str]:
    return [sys.executable, "-P", "-m", "workers.engine.mirror", tracker, str(folder), str(attempt)]
