"""How a run is steered. A command takes effect at a step boundary, and is acknowledged by an event."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter


class Stop(BaseModel):
    """Save a checkpoint and exit. It names its attempt, so that one left unread cannot stop the resumed run."""

    type: Literal["stop"] = "stop"
    attempt: int


class SwitchReward(BaseModel):
    """Score the next step to begin, and those after it, with the folder's `rewards/<switch>.json`."""

    type: Literal["switch_reward"] = "switch_reward"
    switch: int


class DecideAddition(BaseModel):
    """Use an addition from the next step to begin, or do not. Of several about one addition, the last holds."""

    type: Literal["decide_addition"] = "decide_addition"
    key: str
    approved: bool


Command = Stop | SwitchReward | DecideAddition
COMMANDS: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])
