from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.listed import listed
from rewards.registry import Needs
from rewards.types import Example
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.independent import open_group, reply_once
from workers.methods.rollouts.slot import RolloutStrategy
from workers.rig import rig_of
from workers.rows import COMPLETION, text_in
from workers.types import Group, Policy, Prompt, Sampling

if TYPE_CHECKING:
    from workers.spec import RunSpec


class WithStored(RolloutStrategy):
    """Puts experts' or teachers' replies in each group beside the model's own, and the reward scores all alike.

    A cell holds one reply or a list of them. Where it has too few, the model's own fill the group. Stored replies are
    left out of the reward's chart and of audits; `stored_reward` charts them.
    """

    title = "With stored replies"
    paper = "GFT, ZJU-OmniAI/GFT"
    single_turn_only = True
    borrows = True
    charts = {"stored_reward": "The mean over stored replies."}

    kind: Literal["with_stored"] = "with_stored"
    column: str = Field(COMPLETION, title="Stored replies' column", min_length=1)
    share: float = Field(0.5, title="Their share of a group", description="At most.", gt=0, lt=1)

    def needs(self) -> Needs:
        return Needs(in_some_rows=(self.column,))

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(spec)
        if self.share * spec.samples_per_prompt < 1:
            lack = f"A share of {self.share:g} of {spec.samples_per_prompt} leaves no room for a stored reply."
            yield "samples_per_prompt", f"{lack} Raise either."

    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]:
        size, chosen = sampling.samples_per_prompt, []
        for replies in (self._replies_in(prompt.example) for prompt in prompts):
            chosen.append(context.random.sample(replies, min(len(replies), int(self.share * size))))
        groups = [open_group(prompt, policy, size - len(own)) for prompt, own in zip(prompts, chosen, strict=True)]
        reply_once([(group, one) for group in groups for one in group.rollouts], policy, sampling, context)
        for group, own in zip(groups, chosen, strict=True):
            most = sampling.tokens_for(group.prompt)
            group.rollouts += [rig_of(context).stored(group.prompt_ids, text, most) for text in own]
        return groups

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        stored = [one for group in groups for one in group.rollouts if one.origin == "stored"]
        if rewards := [one.reward for one in stored if one.reward is not None]:
            context.record("stored_reward", fmean(rewards))

    def _replies_in(self, example: Example) -> list[str]:
        cell = listed(example.value(self.column))
        # Anything but a list of texts is one reply: messages, or an answer that happens to be JSON.
        replies = (
            cell if cell and all(isinstance(each, str) for each in cell) else [text_in(example, self.column) or ""]
        )
        return [reply for reply in replies if reply.strip()]
