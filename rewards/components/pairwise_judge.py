import statistics
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, transcript, warning_about
from rewards.judges.term import JudgedComponent
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.types import REFERENCE, CompletionGroup, Example, Score

_WINNER = Choice("winner", {"A": 1.0, "B": 0.0, "tie": 0.5})


class PairwiseJudge(JudgedComponent):
    """A judge picks the better of two replies. The score is the share of comparisons that the reply wins, against
    others of its group or against the reference.

    Each pair is shown in both orders, so a judge's liking for the first or the second cancels out.
    """

    title = "Pairwise judge"
    compares_completions = True

    kind: Literal["pairwise_judge"] = "pairwise_judge"
    instructions: str = Field(
        "The better reply is the more correct, helpful and clear, and follows the user's instructions.",
        title="What makes a reply better",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    against: Literal["group", "reference"] = Field(
        "group", title="Compare with", description="A lone reply, as in evaluation, always meets the reference."
    )
    opponents: int = Field(
        4,
        title="Opponents",
        description="The most that one reply meets in its group. Each costs it one call.",
        ge=2,
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({REFERENCE})) if self.against == "reference" else Needs()

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        rivals = [self._rivals(group) for group in groups]
        pairs = [(number, *pair) for number, group in enumerate(groups) for pair in self._pairs(group)]
        questions = [self._question(groups[number].example, first, second) for number, first, second in pairs]
        answers = dict(zip(pairs, ask(self.judge, questions, context.ledger), strict=True))

        def share(number: int, reply: str, other: str) -> float | JudgeFailure:
            if reply == other:
                return 0.5
            first, second = answers[number, reply, other], answers[number, other, reply]
            if isinstance(first, JudgeFailure):
                return first
            return second if isinstance(second, JudgeFailure) else (first.value + 1 - second.value) / 2

        return [
            [
                self._win_rate(group, [share(number, completion.answer, other) for other in others])
                for completion, others in zip(group.completions, rivals[number], strict=True)
            ]
            for number, group in enumerate(groups)
        ]

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        return [self._question(group.example, *pair) for pair in self._pairs(group)]

    def most_calls(self, group: CompletionGroup) -> int:
        return len(self._pairs(group))

    def _pairs(self, group: CompletionGroup) -> list[tuple[str, str]]:
        """The different replies that meet, once in each order."""
        orders = (
            order
            for completion, others in zip(group.completions, self._rivals(group), strict=True)
            for other in others
            for order in ((completion.answer, other), (other, completion.answer))
            if other != completion.answer
        )
        return list(dict.fromkeys(orders))

    def _meets_reference(self, group: CompletionGroup) -> bool:
        return self.against == "reference" or len(group.completions) == 1

    def _rivals(self, group: CompletionGroup) -> list[list[str]]:
        """In a large group they are its neighbours in a ring: sampling has already put the replies in random order."""
        if self._meets_reference(group):
            reference = group.example.reference or ""
            return [[reference] if reference.strip() else [] for _ in group.completions]
        count = len(group.completions)
        reach = count if count - 1 <= self.opponents else self.opponents // 2
        return [
            [
                other.answer
                for there, other in enumerate(group.completions)
                if 0 < min((here - there) % count, (there - here) % count) <= reach
            ]
            for here in range(count)
        ]

    def _question(self, example: Example, first: str, second: str) -> Question[Answer]:
        text = fill(
            "pairwise",
            conversation=transcript(example.prompt),
            first=fenced(first),
            second=fenced(second),
            warning=warning_about(first, second),
            instructions=self.instructions,
        )
        return Question(from_user(text), _WINNER, (first, second))

    def _win_rate(self, group: CompletionGroup, shares: list[float | JudgeFailure]) -> Score:
        won = [share for share in shares if not isinstance(share, JudgeFailure)]
        if not shares:
            return Score.unscored(f"This example has no “{REFERENCE}” to compare the reply with.")
        if not won:
            return Score.unscored(str(shares[0]))
        # One reply that the judge cannot read must not leave all that it met unscored.
        failed = f" Comparisons that failed and are left out: {len(shares) - len(won)}." * (len(won) < len(shares))
        rivals = "the reference" if self._meets_reference(group) else f"{len(won)} of its group"
        return Score(statistics.fmean(won), f"Wins {statistics.fmean(won):.0%} against {rivals}.{failed}")
