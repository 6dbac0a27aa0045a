"""What a step lends its training methods, beyond what a reward's terms get."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rewards.context import StepContext
from rewards.types import Example
from workers.methods.environments.slot import Environment
from workers.types import Group, OpenPolicy, Rollout, Sampling, Turn


@dataclass(frozen=True)
class Demonstration:
    prompt_ids: list[int]
    rollout: Rollout
    weight: float


@dataclass
class Rig:
    policy: OpenPolicy
    examples: Sequence[Example]  # All that the run trains on, without its hidden columns.
    environment: Environment
    sampling: Sampling
    score: Callable[[Sequence[Group], StepContext], None]
    demonstrations: list[Demonstration] = field(default_factory=list)

    def stored(self, prompt_ids: Sequence[int], text: str, most_tokens: int) -> Rollout:
        """A reply that the policy did not write, as if it had."""
        whole = self.policy.encode_reply(prompt_ids, text)
        token_ids, ended = whole[:most_tokens], len(whole) <= most_tokens
        turn = Turn(token_ids, text if ended else self.policy.decode(token_ids), True, [0.0] * len(token_ids), ended)
        return Rollout([turn], truncated=not ended, origin="stored", sampler_unknown=True)

    def imitate(self, example: Example, text: str, weight: float) -> None:
        """Adds `weight` times the reply's cross-entropy to the step's loss. Several share one mean over tokens."""
        prompt_ids = self.policy.encode_prompt(example.prompt)
        rollout = self.stored(prompt_ids, text, self.sampling.max_new_tokens)
        rollout.imitated = True
        self.demonstrations.append(Demonstration(prompt_ids, rollout, weight))


def rig_of(context: StepContext) -> Rig:
    assert isinstance(context.rig, Rig), "Only a training step has a rig."
    return context.rig
