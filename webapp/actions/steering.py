"""Changes a run's course without starting again: another reward, a pause for experts, or a fork."""

from django.db import transaction
from django.db.models import F

from rewards.refusals import Refusal
from webapp.actions.forks import fork_run
from webapp.actions.notifications import wake_pages
from webapp.actions.run_states import move_run
from webapp.models import RewardSwitch, RewardVersion, Run, RunState, User
from webapp.preflight import check_reward
from webapp.run_checks import require_steering
from webapp.text import storable

__all__ = ["fork_run", "pause_for_experts", "switch_reward"]


def switch_reward(run: Run, version: RewardVersion, user: User | None) -> RewardSwitch:
    """It scores the next step to begin. A run that is not training takes it up when it goes on."""
    require_steering(run)
    check_reward(run.spec, run.dataset_version, version)
    with transaction.atomic():
        run = Run.objects.select_for_update().get(pk=run.pk)
        if not run.can_switch:
            raise Refusal("This run has done all its steps. Fork it from a checkpoint to go on with another reward.")
        if version == run.next_reward_version:
            raise Refusal(f"This run is already set to go on with {version}.", field="reward")
        switch = run.switches.create(reward_version=version, created_by=user)
        _announce(run)
    return switch


@transaction.atomic
def pause_for_experts(run: Run, reason: str) -> bool:
    """Has it save a checkpoint, free its device and wait. False if it has no more training to hold back."""
    run = Run.objects.select_for_update().get(pk=run.pk)
    if not run.can_pause:
        return False
    reason = storable(reason).strip() or "It was paused for experts."
    if not move_run(run.pk, RunState.WAITING, only_from=[RunState.QUEUED], reason=reason):
        _announce(run, pausing_for=reason)
    return True


def _announce(run: Run, **changes: str) -> None:
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1, **changes)
    wake_pages(run.pk)
