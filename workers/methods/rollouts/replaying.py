import zlib
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from workers.methods.rollouts.independent import Independent, reply_once
from workers.remembering import ByExample, OfExample
from workers.rig import rig_of
from workers.types import TIE_TOLERANCE, Group, Likeliest, Rollout, Turn


class Success(OfExample):
    prompt_sum: int = 0  # A curriculum may have rewritten the prompt since.
    text: str = ""
    token_ids: list[int] = []
    logprobs: list[float] = []
    likeliest: list[Likeliest] | None = None
    weight_version: int = 0


class Successes(ByExample[Success]):
    pass


class Replaying(Independent):
    """Rescues a group in which every reply failed: it samples more, and then brings back the prompt's last success.

    A replayed reply is scored again, and its tokens are weighted by their probability now over that when they were
    sampled, up to 3. It is left out of the reward's chart and of audits. `tied_share_expected` is p^G + (1 − p)^G, the
    share of groups that would tie if every prompt had the step's pass rate p: more ties than that mean uneven prompts.
    """

    title = "Sample more, then replay"
    paper = "A survey of rollout strategies: Generate, Filter, Control, Replay"
    single_turn_only = True
    replays = True
    charts = {
        "replayed_share": "Groups that got an earlier success.",
        "samples_per_prompt": "With those added to failing groups.",
        "tied_share_expected": "If every prompt had the step's pass rate.",
    }

    kind: Literal["replaying"] = "replaying"  # type: ignore[assignment]
    right_from: float = Field(1.0, title="Right from", description="The lowest reward of a correct reply.")
    more: int = Field(4, title="More samples", description="At most, for a group with no correct reply.", ge=0, le=4096)
    at_once: int = Field(4, title="…at a time", description="It stops at the first success.", ge=1, le=4096)
    most_age: int = Field(200, title="Oldest success to replay", description="In steps.", ge=1)

    def control(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        rig = rig_of(context)
        most = rig.sampling.samples_per_prompt + self.more
        growing = [group for group in groups if self._has_failed(group) and len(group.rollouts) < most]
        added = [(group, Rollout()) for group in growing for _ in range(min(self.at_once, most - len(group.rollouts)))]
        reply_once(added, rig.policy, rig.sampling, context)
        for group, rollout in added:
            group.rollouts.append(rollout)
        return growing

    def replay(self, groups: Sequence[Group], context: StepContext) -> list[Group]:
        memory, rescued = context.states.of(self, Successes), []
        memory.entries = [each for each in memory.entries if context.step - each.weight_version <= self.most_age]
        kept = {(each.example, each.prompt_sum): each for each in memory.entries if each.token_ids}
        for group in groups:
            if self._has_failed(group) and (old := kept.get((group.prompt.index, _sum_of(group)))):
                turn = Turn(old.token_ids, old.text, True, old.logprobs, likeliest=old.likeliest)
                group.rollouts.append(Rollout([turn], origin="replayed", weight_version=old.weight_version))
                rescued.append(group)
        context.record("replayed_share", len(rescued) / len(groups))
        return rescued

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        size, memory = rig_of(context).sampling.samples_per_prompt, context.states.of(self, Successes)
        for group in groups:
            context.record("samples_per_prompt", sum(not one.origin for one in group.rollouts))
            new = [one for one in group.rollouts if self._is_right(one) and not (one.origin or one.truncated)]
            if best := max(new, key=lambda one: one.reward or 0, default=None):
                kept, (turn,) = memory.of(group.prompt.index, Success), best.turns
                kept.prompt_sum, kept.weight_version, kept.text = _sum_of(group), best.weight_version or 0, turn.text
                kept.token_ids, kept.logprobs, kept.likeliest = turn.token_ids, turn.sampler_logprobs, turn.likeliest
        if first := [one for group in groups for one in group.rollouts[:size] if one.reward is not None]:
            context.record("tied_share_expected", expected_ties(fmean(map(self._is_right, first)), size))

    def _is_right(self, rollout: Rollout) -> bool:
        return rollout.reward is not None and rollout.reward >= self.right_from - TIE_TOLERANCE

    def _has_failed(self, group: Group) -> bool:
        return bool(group.rewards) and not any(map(self._is_right, group.rollouts))


def expected_ties(pass_rate: float, size: int) -> float:
    return pass_rate**size + (1 - pass_rate) ** size


def _sum_of(group: Group) -> int:
    return zlib.crc32(repr(group.prompt_ids).encode())
