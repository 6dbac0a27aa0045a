"""What launching a run and launching an evaluation share."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Header, P
from pydantic import Field

from webapp.access import SignedInRequest
from webapp.actions.idempotency import HEADER, launch_once
from webapp.api.parts import AuthoredOut
from webapp.models import Run, RunState
from webapp.models.runs import HIGHEST_PRIORITY

Key = Header[  # type: ignore[misc, valid-type]
    str | None,
    P(alias=HEADER, pattern=r"^[ -~]{1,255}$", description="The same key and body again give the same object."),
]
Priority = Annotated[int, Field(ge=-HIGHEST_PRIORITY, le=HIGHEST_PRIORITY, description="Higher starts sooner.")]
VERSION_FIELDS = {"dataset": "dataset_version_id", "reward": "reward_version_id"}


class JobOut(AuthoredOut):
    id: int
    name: str
    state: RunState
    has_ended: bool = Field(description="It has succeeded, failed or stopped. One that is `waiting` needs a person.")
    priority: int
    step: int
    steps: int = Field(description="As planned.")
    activity: str
    reason: str = Field(description="Why it failed or waits.")
    advice: str
    notices: list[Any]
    archived: bool
    dataset_version_id: int
    reward_version_id: int | None = Field(description="The one that it began with.")

    @staticmethod
    def resolve_steps(run: Run) -> int:
        return run.definition["steps"]


def launched(request: SignedInRequest, response: HttpResponse, key: str | None, launch: Callable[[], Run]) -> int:
    """The run's id. Names are looked up inside `launch`, so a repeat is answered whatever has become of them."""
    if key is None:
        return launch().pk
    run, is_new = launch_once(request.user, key, [request.path_info, json.loads(request.body)], launch)
    if not is_new:
        response["Idempotent-Replayed"] = "true"
    return run.pk
