"""Lends a run's second role to the reward's terms for one step, and keeps what they reward."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from rewards.context import StepContext
from rewards.policy import Conversation
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, Example, RewardResult
from workers.methods.advantages.group_relative import GroupRelative
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.objectives.two_roles import TwoRoles
from workers.methods.rollouts.independent import Independent
from workers.pipeline import Pipeline
from workers.spec import RunSpec
from workers.types import Group, Policy, Prompt, Sampling


class LentRole:
    def __init__(
        self,
        spec: RunSpec,
        policy: Policy,
        context: StepContext,
        in_role: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Within `in_role`, `policy` samples from the second adapter. Before any training, the two are the same."""
        self.policy_max_new_tokens = spec.max_new_tokens
        self.groups: list[Group] = []
        self._spec = pipeline_of_role(spec).spec
        self._policy = policy
        self._context = context
        self._in_role = in_role
        self._unrewarded: list[tuple[CompletionGroup, Group]] = []

    def write(self, requests: Sequence[tuple[int, Conversation]], samples: int) -> list[CompletionGroup]:
        prompts = [Prompt(index, Example(prompt=tuple(messages))) for index, messages in requests]
        sampling = Sampling(samples, self._spec.max_new_tokens, self._spec.temperature)
        with self._in_role():
            sampled = Independent().collect(prompts, self._policy, SingleTurn(), sampling, self._context)
        written = [
            CompletionGroup(
                one.prompt.example, [rollout.completion for rollout in one.rollouts], index=one.prompt.index
            )
            for one in sampled
        ]
        self._unrewarded += zip(written, sampled, strict=True)
        return written

    def reward(self, written: CompletionGroup, results: Sequence[RewardResult]) -> None:
        _, group = self._unrewarded.pop([one is written for one, _ in self._unrewarded].index(True))
        for rollout, result in zip(group.rollouts, results, strict=True):
            rollout.result, rollout.weight_version = result, self._context.step - 1
        GroupRelative().assign([group], self._context)
        self.groups.append(group)


def pipeline_of_role(spec: RunSpec) -> Pipeline:
    """The second role has the run's loss, averaging and KL penalty. Other penalties are meant for answers."""
    assert isinstance(spec.objective, TwoRoles)
    own = spec.model_copy(update={"max_new_tokens": spec.objective.max_new_tokens, "penalties": ()})
    return Pipeline(own, RewardSpec.model_construct(terms=()))
