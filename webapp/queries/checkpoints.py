"""A run's checkpoints, with how each did and why it is kept."""

from dataclasses import dataclass, field
from pathlib import Path

from webapp.models import Checkpoint, Run, RunState
from webapp.queries.dependants import Dependant, dependants_of, need_of


@dataclass
class Kept:
    checkpoint: Checkpoint
    score: float | None = None
    loss: float | None = None
    scored_by: str = ""  # Only where the run has had more than one reward.
    reasons: list[str] = field(default_factory=list)
    used_by: list[Dependant] = field(default_factory=list)
    needed_because: str = ""  # Why it cannot be deleted by hand.

    @property
    def step(self) -> int:
        return self.checkpoint.step

    @property
    def path(self) -> Path:
        return self.checkpoint.run.folder.checkpoint_path(self.step)


def scored_checkpoints(run: Run, latest: int | None = None) -> list[Kept]:
    """Newest first, with what the run's own rows say of each. `latest` leaves out older ones, unless they are best."""
    newest_first = run.checkpoints.reverse()
    checkpoints = list(newest_first[:latest])
    positions = {checkpoint.step: position for position, checkpoint in enumerate(checkpoints)}
    if latest and len(checkpoints) == latest:
        checkpoints += newest_first.filter(best=True, step__lt=checkpoints[-1].step)[:latest]
    steps = [checkpoint.step for checkpoint in checkpoints]
    scores = {score.step: score for score in run.held_out_scores.filter(step__in=steps)}
    with_losses = () if run.is_steered else run.metrics.filter(step__in=steps)
    losses = {row.step: row.values.get("held_out_loss") for row in with_losses}
    has_switched = bool(scores) and run.last_switch is not None
    listed = []
    for checkpoint in checkpoints:
        position = positions.get(checkpoint.step, run.spec.checkpoints_kept)
        kept = Kept(checkpoint, loss=losses.get(checkpoint.step))
        if score := scores.get(checkpoint.step):
            kept.score, kept.scored_by = score.reward, str(score.scored_by) if has_switched else ""
        reasons = {
            "Final" if run.state == RunState.SUCCEEDED else "Latest": position == 0,
            "Recent": 0 < position < run.spec.checkpoints_kept,
            "Best": checkpoint.best,
            "Pinned": checkpoint.pinned,
        }
        kept.reasons = [reason for reason, holds in reasons.items() if holds]
        listed.append(kept)
    return listed


def kept_checkpoints(run: Run) -> list[Kept]:
    """With what else stands on each."""
    listed = scored_checkpoints(run)
    if not listed:
        return []
    users = dependants_of(run, listed[0].step)
    unfinished = run.exports.filter(finished_at=None).select_related("errand")
    exporting = {export.step for export in unfinished if export.is_pending}
    to_retry = {export.step for export in unfinished} - exporting
    for kept in listed:
        step = kept.step
        kept.used_by = users[step]
        kept.reasons += ["In use"] * bool(kept.used_by) + ["Being exported"] * (step in exporting)
        kept.reasons += ["Export unfinished"] * (step in to_retry)
        if kept.used_by:
            kept.needed_because = need_of(kept.used_by[0])
        elif step in exporting:
            kept.needed_because = "It is being exported."
        elif kept.checkpoint.pinned:
            kept.needed_because = "It is pinned."
        elif kept is listed[0]:
            kept.needed_because = _need_for_the_last(run, is_only=len(listed) == 1)
    return listed


def _need_for_the_last(run: Run, *, is_only: bool) -> str:
    if run.state != RunState.SUCCEEDED:
        return "The run resumes from it."
    if run.objective.makes == "reward":
        return "It is the finished reward model, which rewards may use."
    if hasattr(run, "stage"):
        return "It is the model that its pipeline's stage made."
    return "" if is_only else "It is the run's finished model, so it can go only after the others."
