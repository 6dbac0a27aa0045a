"""What passes between a worker and the process that writes an export or pushes one.

The process is given an order in a file. Beside that file it writes a journal of events, and last its result.
"""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

from rewards.redaction import redact_output
from workers.events import EVENTS, Activity, Event, Finished
from workers.failure import RunFailure
from workers.journal import Journal
from workers.spec import RunSpec

Order = TypeVar("Order", bound=BaseModel)
Report = Callable[[str], object]
Precision = Literal["float32", "bfloat16"]


class ExportOrder(BaseModel):
    spec: RunSpec
    checkpoint: Path
    target: Path
    merged: bool
    precision: Precision  # That in which the run held its base model.
    base_name: str  # What an adapter is to call its base, in place of any path on this machine.


class ExportContents(BaseModel):
    """What it takes to load an export."""

    dtype: Precision
    has_own_code: bool = False
    has_template: bool
    base: str = ""  # This and the rest are an adapter's.
    revision: str | None = None
    rank: int = 0


class PushOrder(BaseModel):
    files: dict[str, Path]  # By their names in the repository.
    repository: str
    private: bool
    overwrite: bool
    message: str


class Pushed(BaseModel):
    url: str
    private: bool


def events_of(order: Path) -> Journal[Event]:
    return Journal(order.with_name("events.jsonl"), EVENTS)


def result_of(order: Path) -> Path:
    return order.with_name("result.json")


def carry_out(
    kind: type[Order], work: Callable[[Order, Report], BaseModel], explain: Callable[[Exception], RunFailure]
) -> None:
    """The whole of such a process."""
    redact_output()
    path = Path(sys.argv[1])
    events = events_of(path)
    try:
        result = work(kind.model_validate_json(path.read_bytes()), lambda text: events.append(Activity(text=text)))
        result_of(path).write_text(result.model_dump_json(), "utf-8")
        events.append(Finished(outcome="succeeded"))
    except Exception as error:
        logging.getLogger(__name__).exception("It failed")
        failure = error if isinstance(error, RunFailure) else explain(error)
        events.append(Finished(outcome="failed", reason=failure.reason, advice=failure.advice))
