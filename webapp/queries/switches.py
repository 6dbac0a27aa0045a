"""Which version of the reward scored which of a run's steps."""

from dataclasses import dataclass

from webapp.models import RewardSwitch, RewardVersion, Run


@dataclass(frozen=True)
class RewardRange:
    first: int
    last: int
    version: RewardVersion
    switch: RewardSwitch | None

    @property
    def steps(self) -> str:
        return f"{self.first:,}" if self.first == self.last else f"{self.first:,} to {self.last:,}"


def reward_ranges(run: Run) -> list[RewardRange]:
    """They cover every step, those to come included. A switch that was overtaken has none."""
    if run.reward_version is None:
        return []
    starts: dict[int, RewardSwitch | None] = {1: None}
    for made in run.switches.select_related("reward_version__reward", "created_by"):
        if made.from_step is not None:
            starts[made.from_step] = made
    firsts = sorted(starts)
    ranges = []
    for first, following in zip(firsts, [*firsts[1:], run.last_step + 1], strict=True):
        switch = starts[first]
        version = switch.reward_version if switch else run.reward_version
        ranges.append(RewardRange(first, following - 1, version, switch))
    return ranges


def course_notes(run: Run) -> list[str]:
    """What a clone or an exported file, which trains from the start with one reward, does not repeat."""
    notes = []
    if run.parent_id:
        notes.append(f"Run {run.pk} was forked from run {run.parent_id} at step {run.forked_at_step:,}.")
    ranges = reward_ranges(run)
    if ranges and {one.version for one in ranges} != {run.next_reward_version}:
        used = "; ".join(f"{one.version} for step{'s' * (one.last > one.first)} {one.steps}" for one in ranges)
        notes.append(f"Its reward was switched ({used}).")
    if notes:
        reward = f", with {run.next_reward_version} throughout" if run.is_steered else ""
        notes.append(f"These settings train from the start{reward}.")
    return notes
