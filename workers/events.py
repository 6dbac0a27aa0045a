"""What the engine reports. Each attempt at a run writes its own journal of these."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from rewards.additions import Addition, Decision
from rewards.types import Message, Score


class RolloutRecord(BaseModel):
    text: str
    turns: list[Message] = []  # Only of an episode. A turn may also have a reward, an advantage, a note and calls.
    token_count: int
    truncated: bool
    reward: float | None
    terms: dict[str, Score]
    error: str = ""
    advantage: float | None
    excluded: str = ""
    hidden_score: float | None = None
    weight_version: int | None = None
    origin: str | None = None


class GroupRecord(BaseModel):
    example_index: int
    prompt: list[Message]
    reference: str | None
    tied: bool
    kept_because: str
    kept_probability: float
    rollouts: list[RolloutRecord]
    changes: dict[str, Any] = {}  # To the example's criteria and columns, by the curriculum.


class Activity(BaseModel):
    """What the engine is busy with, other than training steps. Empty once it is back to those."""

    type: Literal["activity"] = "activity"
    text: str


class Notice(BaseModel):
    """Something that the run's owner should know, though the run goes on."""

    type: Literal["notice"] = "notice"
    text: str


class Started(BaseModel):
    """The model is loaded. Whatever was reported for steps after `from_step` is about to be done again."""

    type: Literal["started"] = "started"
    from_step: int
    setup: dict[str, str]
    steps: int | None = None  # In all, where that could be known only once the examples had been read.


class StepDone(BaseModel):
    type: Literal["step"] = "step"
    step: int
    seconds: float
    metrics: dict[str, float]
    groups: list[GroupRecord]
    switch: int | None = None  # Whose reward scored it. None is the one that the run was launched with.


class Evaluated(BaseModel):
    type: Literal["evaluated"] = "evaluated"
    step: int
    seconds: float
    examples: int
    unscored: int
    reward: float | None
    terms: dict[str, float | None]
    groups: list[GroupRecord]
    hidden_accuracy: float | None = None
    switch: int | None = None


class CheckpointSaved(BaseModel):
    type: Literal["checkpoint"] = "checkpoint"
    step: int
    size_bytes: int
    kept_steps: list[int]
    best_steps: list[int] = []


class BestChanged(BaseModel):
    """A checkpoint that was already saved has scored best, which may have freed the one before it."""

    type: Literal["best"] = "best"
    kept_steps: list[int]
    best_steps: list[int]


class Acknowledged(BaseModel):
    type: Literal["acknowledged"] = "acknowledged"
    command: int


class Switched(BaseModel):
    """What became of a switch of reward: the first step that it scored, or why it was not made."""

    type: Literal["switched"] = "switched"
    switch: int
    from_step: int | None = None
    refusal: str = ""


class AdditionRecord(BaseModel):
    addition: Addition
    example_index: int  # In the whole dataset.
    decision: Decision | None


class Added(BaseModel):
    """Additions that are new, or whose decisions have reached training. Any may be reported more than once."""

    type: Literal["added"] = "added"
    records: list[AdditionRecord]


class Finished(BaseModel):
    type: Literal["finished"] = "finished"
    outcome: Literal["succeeded", "stopped", "failed"]
    reason: str = ""
    advice: str = ""


Event = (
    Activity
    | Notice
    | Started
    | StepDone
    | Evaluated
    | CheckpointSaved
    | BestChanged
    | Acknowledged
    | Switched
    | Added
    | Finished
)
EVENTS: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
