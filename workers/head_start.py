"""Sets a reward's remote judges to work on rollouts as they end, so that scoring has less to wait for."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rewards.context import StepContext
from rewards.judges.term import JudgedComponent
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup
from workers.types import Group, Rollout

if TYPE_CHECKING:
    from rewards.judges.early import EarlyCalls

logger = logging.getLogger(__name__)


class HeadStart:
    """For one draw of prompts. Close it once they are scored. With no reward, or no remote judge, it does nothing."""

    def __init__(self, reward: RewardSpec | None, context: StepContext) -> None:
        terms = reward.terms if reward else ()
        self._terms = [term for term in terms if isinstance(term, JudgedComponent) and not term.judge.is_local]
        self._heard: dict[int, Rollout] = {}  # Held, so that no other rollout can come to have the same id.
        self._ended_in: Counter[int] = Counter()
        self._calls: EarlyCalls | None = None
        if self._terms:
            from rewards.judges import early  # A reward with no judge does not wait for httpx.

            self._calls = early.EarlyCalls(context.ledger, context.step)

    @property
    def is_useful(self) -> bool:
        return bool(self._terms)

    def rollout_ended(self, group: Group, rollout: Rollout) -> None:
        if self._calls is None or id(rollout) in self._heard:
            return
        self._heard[id(rollout)] = rollout
        self._ended_in[id(group)] += 1
        example = group.prompt.example
        for term in self._terms:
            if term.compares_completions and self._ended_in[id(group)] < len(group.rollouts):
                continue
            rollouts = group.rollouts if term.compares_completions else [rollout]
            if term.applies_to(example):
                try:
                    questions = term.questions(CompletionGroup(example, [one.completion for one in rollouts]))
                    self._calls.begin(term.judge, questions)
                except Exception:  # Scoring meets the same error, and stores it with the rollouts.
                    logger.debug("The term %s could not begin early", term.name, exc_info=True)

    def groups_ended(self, groups: Sequence[Group]) -> None:
        for group in groups:
            for rollout in group.rollouts:
                self.rollout_ended(group, rollout)

    def close(self) -> None:
        if self._calls is not None:
            self._calls.close()

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise
