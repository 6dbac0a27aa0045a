"""Scores a run's stored rollouts again. The rollouts themselves are never changed."""

from typing import Literal

from django.db import transaction
from pydantic import BaseModel

from rewards.refusals import Refusal
from webapp.actions.rescoring import begin
from webapp.models import Replay, RewardVersion, Run, User
from webapp.queries.replays import stored_groups
from webapp.run_checks import require_steering


class FinishReplay(BaseModel):
    kind: Literal["replay"] = "replay"
    replay: int


@transaction.atomic
def start_replay(run: Run, version: RewardVersion, first_step: int, last_step: int, user: User | None) -> Replay:
    require_steering(run)
    if not stored_groups(run, first_step, last_step).exists():
        raise Refusal(f"No rollouts are stored for steps {first_step:,} to {last_step:,}.")
    replay = run.replays.create(version=version, first_step=first_step, last_step=last_step, created_by=user)
    retry_replay(replay, user)
    return replay


def retry_replay(replay: Replay, user: User | None) -> None:
    begin(replay, FinishReplay(replay=replay.pk), user)
