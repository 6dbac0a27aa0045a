"""A script that answers a stage's queue in its experts' place, for examples and benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass

from jobs.oracle import RATER
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Example
from webapp.actions.labels import record_label
from webapp.models import Item, Queue
from webapp.queries.assignments import open_items
from webapp.review.answers import Answers
from webapp.review.marks import places

_FULL_MARKS = 1 - 1e-9


@dataclass(frozen=True)
class ScriptedOracle:
    """Full marks are correct, and the higher score is preferred. It sees only an item's prompt and reference."""

    reward: RewardSpec
    correction: Callable[[Example], str] = lambda example: example.reference or ""

    def answer(self, queue: Queue) -> None:
        for item in list(open_items(queue)):
            record_label(item, RATER, self._answers(item), blind=True)

    def _answers(self, item: Item) -> Answers:
        example = Example(prompt=item.prompt, reference=item.reference)
        group = CompletionGroup(example, [Completion(reply.text) for reply in item.replies.all()])
        scores = [result.value for result in score_groups(self.reward, [group])[0] if result.value is not None]
        if len(scores) < len(group.completions):
            return Answers(declined="cant_tell")
        correct = tuple(score >= _FULL_MARKS for score in scores)
        correction = "" if any(correct) else self.correction(example)
        if len(correct) == 1:
            return Answers(correct=correct[0], correction=correction)
        ranks = places([sum(other > score for other in scores) for score in scores])
        if item.queue.questions.each_correct:
            return Answers(correct_replies=correct, ranks=ranks, correction=correction)
        return Answers(ranks=ranks)
