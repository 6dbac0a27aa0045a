from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from rewards import local_models
from rewards.context import StepContext
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.registry import ADVANCED, LOCAL_MODEL
from rewards.types import Example
from workers.methods.advantages.novelty_bonus import EMBEDDED_TOKENS
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.continuing import joined
from workers.methods.rollouts.independent import Independent, open_group
from workers.methods.rollouts.slot import RolloutStrategy
from workers.remembering import ByExample, OfExample, packed, unit_vectors, unpacked
from workers.reply_steps import Break, cuts_in
from workers.rewritten import with_changes
from workers.rig import rig_of
from workers.types import Group, Policy, Prompt, Reading, Request, Rollout, Sampling, Turn

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_PREFIXES, _MOST_REMEMBERED, _SHARPNESS = 15, 128, 0.1
# Prompts may fail faster than they are retried, and a prefix goes stale as the weights move on.
_MOST_STEPS_WAITED = 32


class Prefixes(OfExample):
    vectors: list[str] = []
    entropies: list[float] = []


class PrefixMemory(ByExample[Prefixes]):
    pass


class Queued(OfExample):
    token_ids: list[int]
    # What a curriculum had made of the example. The prefix follows that prompt and no other.
    changes: dict[str, Any] = {}
    prompt: list[dict[str, Any]] = []
    max_new_tokens: int | None = None

    @classmethod
    def of(cls, used: Prompt, token_ids: list[int]) -> "Queued":
        messages = [each.model_dump(mode="json") for each in used.example.prompt if used.changes.get("prompt")]
        return cls(
            example=used.index,
            token_ids=token_ids,
            changes=used.changes,
            prompt=messages,
            max_new_tokens=used.max_new_tokens,
        )

    def prompt_among(self, examples: Sequence[Example]) -> Prompt:
        example = with_changes(examples[self.example], self.prompt, self.changes)
        return Prompt(self.example, example, self.changes, self.max_new_tokens)


class PrefixQueue(BaseModel):
    waiting: list[Queued] = []
    served_at: int = 0


class FromPrefixes(RolloutStrategy):
    """Tries a prompt that the model keeps failing again later, from the steadiest beginning that it found.

    Of a group with at most one correct reply, the reply of lowest entropy is cut into up to 15 prefixes. Their mean
    entropy is smoothed over the prompt's remembered prefixes, weighted by softmax(cosine / 0.1), and the lowest is
    queued. Later steps add a group for it, in which every reply goes on from that prefix. The prefix is not trained on.
    Retries are left out of the reward's chart and of audits; `retried_reward` charts them.
    """

    title = "Retry from prefixes"
    paper = "ExTra, arXiv:2606.24994"
    single_turn_only = True
    charts = {"retried_groups": "Those that began from a prefix.", "retried_reward": "Of their replies."}

    kind: Literal["from_prefixes"] = "from_prefixes"
    retries: int = Field(2, title="Retries a step", description="Groups beside the step's own.", ge=1, le=65_536)
    warm_up: int = Field(30, title="Warm-up steps", description="Nothing is queued during these.", ge=0)
    right_above: float = Field(0.0, title="Right above", description="A reply with a higher reward is correct.")
    cut_at: Break = Field("lines", title="Cut at", json_schema_extra=ADVANCED)
    least_tokens: int = Field(
        32, title="Tokens between cuts", description="At least.", ge=1, json_schema_extra=ADVANCED
    )
    embedder: str = Field(
        EMBEDDING_MODEL, title="Embedding model", min_length=1, max_length=500, json_schema_extra=LOCAL_MODEL
    )

    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]:
        groups, queue = (
            Independent().collect(prompts, policy, environment, sampling, context),
            context.states.of(self, PrefixQueue),
        )
        if queue.served_at >= context.step:  # This is a refill. Under step overlap, the next step is drawn already.
            return groups
        due, queue.waiting, queue.served_at = queue.waiting[: self.retries], queue.waiting[self.retries :], context.step
        context.record("retried_groups", len(due))
        return groups + self._retried(due, sampling, context)

    def _retried(self, due: Sequence[Queued], sampling: Sampling, context: StepContext) -> list[Group]:
        rig, size = rig_of(context), sampling.samples_per_prompt
        begun = [
            (open_group(prompt, rig.policy, 0), each.token_ids)
            for each in due
            if len(each.token_ids) < sampling.tokens_for(prompt := each.prompt_among(rig.examples))
        ]
        requests = [
            Request(group.prompt_ids + ids, sampling.tokens_for(group.prompt) - len(ids))
            for group, ids in begun
            for _ in range(size)
        ]
        rests = iter(
            rig.policy.generate(requests, sampling.temperature, context.random.getrandbits(32)) if begun else ()
        )
        for group, token_ids in begun:
            prefix = Turn(token_ids, "", True, [0.0] * len(token_ids))
            replies = [joined(prefix, next(rests), rig.policy) for _ in range(size)]
            group.rollouts = [Rollout([reply], truncated=not reply.ended, origin="continued") for reply in replies]
        return [group for group, _ in begun]

    def observe(self, groups: Sequence[Group], context: StepContext) -> None:
        for reward in (reward for group in groups if _is_retry(group) for reward in group.rewards):
            context.record("retried_reward", reward)
        if context.step <= self.warm_up:
            return
        policy, queue = rig_of(context).policy, context.states.of(self, PrefixQueue)
        failing = [group for group in groups if self._is_failing(group)]
        replies = [(group.prompt_ids, one.token_ids) for group in failing for one in group.rollouts]
        entropies = iter(policy.read(replies, Reading("entropy")))
        for group in failing:
            measured = [(one.turns[0], next(entropies)) for one in group.rollouts]
            turn, entropy = min(measured, key=lambda each: fmean(each[1]))
            if cuts := cuts_in(turn, policy, self.cut_at, self.least_tokens)[:_MOST_PREFIXES]:
                texts = [policy.decode(turn.token_ids[:cut][-EMBEDDED_TOKENS:]) for cut in cuts]
                known = context.states.of(self, PrefixMemory).of(group.prompt.index, Prefixes)
                cut = cuts[self._steadiest(texts, [fmean(entropy[:cut]) for cut in cuts], known)]
                others = [each for each in queue.waiting if each.example != group.prompt.index]
                queue.waiting = [*others, Queued.of(group.prompt, turn.token_ids[:cut])]
        del queue.waiting[: -self.retries * _MOST_STEPS_WAITED]

    def _is_failing(self, group: Group) -> bool:
        """A retry is not retried, or a prompt that is out of reach would never leave the queue."""
        right = sum(reward > self.right_above for reward in group.rewards)
        return not _is_retry(group) and bool(group.rewards) and right <= 1

    def _steadiest(self, texts: Sequence[str], entropies: Sequence[float], known: Prefixes) -> int:
        new = unit_vectors(local_models.embed(self.embedder, texts))
        known.vectors = [*known.vectors, *packed(new)][-_MOST_REMEMBERED:]
        known.entropies = [*known.entropies, *entropies][-_MOST_REMEMBERED:]
        return int(smoothed(new @ unpacked(known.vectors).T, known.entropies).argmin())


def _is_retry(group: Group) -> bool:
    return group.rollouts[0].origin == "continued"


def smoothed(cosines: "NDArray[Any]", entropies: Sequence[float]) -> "NDArray[Any]":
    import numpy

    weights = numpy.exp(cosines / _SHARPNESS)
    return weights @ numpy.array(entropies) / weights.sum(1)
