import statistics
from collections.abc import Sequence
from random import Random
from typing import Any, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.episodes import whole_episode
from rewards.judges.asking import ask
from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, section, transcript, warning_about
from rewards.judges.term import JudgedComponent
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.judges.writing import Written
from rewards.registry import ADVANCED, LONG_TEXT, Needs, later_setting
from rewards.sections import Tags, without_sections
from rewards.types import REFERENCE, CompletionGroup, Example, Score

_SHARES = {"A": 1.0, "B": 0.0, "tie": 0.5}
_WINNER = Choice("winner", _SHARES)
_CRITERIA = Written("criteria", "the criteria, one to a line", may_be_cut=True)

Pair = tuple[str, str]  # Two replies, in the order shown.
Bout = list[Pair]  # A reply against one rival, in each order that is shown. Equal replies need none.


class PairwiseJudge(JudgedComponent):
    """A judge picks the better of two replies. The score is the share of comparisons that the reply wins, against
    others of its group or against the reference.

    Each pair is shown in both orders, so a judge's liking for the first or the second cancels out. In one order, drawn
    at random, that liking becomes noise instead.

    With `write_criteria`, the judge first writes criteria for the prompt, before it sees any reply, and compares under
    those. They are cached like any answer, and are shown with each score. If it writes none, the group is unscored.
    """

    title = "Pairwise judge"
    compares_completions = True

    kind: Literal["pairwise_judge"] = "pairwise_judge"
    instructions: str = Field(
        "The better reply is the more correct, helpful and clear, and follows the user's instructions.",
        title="What makes a reply better",
        description="In general. The judge also sees the prompt.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    against: Literal["group", "reference"] = Field(
        "group", title="Compare with", description="A lone reply, as in evaluation, always meets the reference."
    )
    write_criteria: bool = later_setting(
        False, title="Write criteria for each prompt", description="The judge does so first, at one call a prompt."
    )
    opponents: int = Field(
        4,
        title="Opponents",
        description="The most that one reply meets in its group, at one call each. A single one is drawn at random.",
        ge=1,
        json_schema_extra=ADVANCED,
    )
    order: Literal["both", "random"] = later_setting(
        "both", title="Order shown", description="Random shows a reply one order only.", json_schema_extra=ADVANCED
    )
    ignore_tags: Tags = later_setting(
        (),
        title="Sections to hide",
        description="Names of tags, such as “plan”, whose text the judge does not see.",
        json_schema_extra=ADVANCED,
    )
    use_probabilities: bool = later_setting(
        True,
        title="Score the probability of winning",
        description="Where the judge gives one. Otherwise a comparison is won, lost or tied.",
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({REFERENCE})) if self.against == "reference" else Needs()

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        criteria: list[str | JudgeFailure] = [""] * len(groups)
        if self.write_criteria:
            criteria = ask(self.judge, [self._criteria_question(group.example) for group in groups], context.ledger)
        bouts = [self._bouts(group, context.random) for group in groups]
        questions = {
            (number, pair): self._question(group.example, *pair, written)
            for number, (group, written) in enumerate(zip(groups, criteria, strict=True))
            if isinstance(written, str)
            for pair in _pairs_in(bouts[number])
        }
        heard = ask(self.judge, list(questions.values()), context.ledger)
        answers = dict(zip(questions, heard, strict=True))

        def score(number: int, reply: str, own: list[Bout]) -> Score:
            if isinstance(written := criteria[number], JudgeFailure):
                return Score.unscored(f"The judge wrote no criteria. {written}")
            shares = [self._share(reply, {pair: answers[number, pair] for pair in bout}) for bout in own]
            return self._win_rate(groups[number], shares, written)

        return [
            [score(number, *each) for each in zip(self._replies(group), bouts[number], strict=True)]
            for number, group in enumerate(groups)
        ]

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        if self.write_criteria:
            return [self._criteria_question(group.example)]
        if self.order == "random" or self.opponents == 1:  # Not known until they are drawn.
            return []
        return [self._question(group.example, *pair) for pair in _pairs_in(self._bouts(group, Random(0)))]

    def most_calls(self, group: CompletionGroup) -> int:
        """Where pairs are drawn at random, it is the cost of one such draw."""
        return len(_pairs_in(self._bouts(group, Random(0)))) + self.write_criteria

    def _replies(self, group: CompletionGroup) -> list[str]:
        if self._meets_reference(group):  # A reference is one reply, so it meets only an episode's last.
            return [without_sections(completion.answer, self.ignore_tags) for completion in group.completions]
        return [whole_episode(completion, self.ignore_tags) for completion in group.completions]

    def _bouts(self, group: CompletionGroup, random: Random) -> list[list[Bout]]:
        def bout(reply: str, other: str) -> Bout:
            orders = [(reply, other), (other, reply)]
            return [] if reply == other else orders if self.order == "both" else [random.choice(orders)]

        met = zip(self._replies(group), self._rivals(group, random), strict=True)
        return [[bout(reply, other) for other in others] for reply, others in met]

    def _meets_reference(self, group: CompletionGroup) -> bool:
        return self.against == "reference" or len(group.completions) == 1

    def _rivals(self, group: CompletionGroup, random: Random) -> list[list[str]]:
        """In a large group they are its neighbours in a ring: sampling has already put the replies in random order."""
        if self._meets_reference(group):
            reference = group.example.reference or ""
            return [[without_sections(reference, self.ignore_tags)] if reference.strip() else []] * len(
                group.completions
            )
        replies, count = self._replies(group), len(group.completions)
        if self.opponents == 1:
            return [[replies[(here + random.randrange(1, count)) % count]] for here in range(count)]
        reach = count if count - 1 <= self.opponents else self.opponents // 2
        return [
            [
                other
                for there, other in enumerate(replies)
                if 0 < min((here - there) % count, (there - here) % count) <= reach
            ]
            for here in range(count)
        ]

    def _criteria_question(self, example: Example) -> Question[str]:
        text = fill("comparison_criteria", conversation=transcript(example.prompt), instructions=self.instructions)
        return Question(from_user(text), _CRITERIA)

    def _question(self, example: Example, first: str, second: str, criteria: str = "") -> Question[Answer]:
        text = fill(
            "pairwise",
            conversation=transcript(example.prompt),
            first=fenced(first),
            second=fenced(second),
            warning=warning_about(first, second),
            instructions=self.instructions,
            criteria=section("Criteria for this conversation", criteria),
        )
        return Question(from_user(text), _WINNER, (first, second))

    def _share(self, reply: str, answers: dict[Pair, Answer | JudgeFailure]) -> float | JudgeFailure:
        shares = []
        for (first, _), answer in answers.items():
            if isinstance(answer, JudgeFailure):
                return answer
            value = answer.value if self.use_probabilities else _SHARES[answer.choice]
            shares.append(value if first == reply else 1 - value)
        return statistics.fmean(shares or [0.5])

    def _win_rate(self, group: CompletionGroup, shares: list[float | JudgeFailure], criteria: str) -> Score:
        won = [share for share in shares if not isinstance(share, JudgeFailure)]
        if not shares:
            return Score.unscored(f"This example has no “{REFERENCE}” to compare the reply with.")
        if not won:
            return Score.unscored(str(shares[0]))
        # One reply that the judge cannot read must not leave all that it met unscored.
        failed = f" Comparisons that failed and are left out: {len(shares) - len(won)}." * (len(won) < len(shares))
        rivals = "the reference" if self._meets_reference(group) else f"{len(won)} of its group"
        under = f" The judge's criteria: {criteria}" if criteria else ""
        return Score(statistics.fmean(won), f"Wins {statistics.fmean(won):.0%} against {rivals}.{failed}{under}")


def _pairs_in(bouts: list[list[Bout]]) -> list[Pair]:
    return list(dict.fromkeys(pair for own in bouts for bout in own for pair in bout))
