from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, section, transcript, warning_about
from rewards.judges.term import JudgedComponent, all_at_once
from rewards.judges.types import Form, JudgeFailure, Question
from rewards.judges.writing import Written
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.sentences import sentences_of
from rewards.types import REFERENCE, Completion, CompletionGroup, Example, Score

_ANALYSIS = Written("analysis", "your analysis", may_be_cut=True)
_CRITIQUE = Written("critique", "your critique", may_be_cut=True)
_VERDICT = Choice("verdict", {"Yes": 1.0, "No": 0.0}, direction=1)
_OF_REFERENCE, _OF_REPLY, _OBJECTIONS = "Analysis of the reference", "Analysis of the reply", "The critic's objections"
_SHOWN = 600


@dataclass
class _Hearing:
    """One reply's way through the panel. It ends as soon as it has a score."""

    example: Example
    reply: str
    record: dict[str, str] = field(default_factory=dict)  # What has been said, by heading.
    score: Score | None = None


class DeliberatingJudge(JudgedComponent):
    """A judge takes three roles in turn. An analyst sums up the reply and the reference, a critic challenges the match,
    and an evaluator says yes or no. 1 for yes; otherwise 0.

    The analyst reads the two apart, so it cannot read the reference into the reply. The critic and the evaluator see
    only what was written about them, so a reply's style and its claims for itself do not reach the verdict. With no
    `column`, there is no reference, and the instructions must say what the reply is held to.

    It costs three calls for each reply, one after another, and one for each reference. A reply with no words scores 0
    at no cost. If any role's answer cannot be read, the reply is unscored.
    """

    title = "Deliberating judge"

    kind: Literal["deliberating_judge"] = "deliberating_judge"
    column: str = Field(REFERENCE, title="Compare with", description="The column that holds a good answer, if any.")
    analyst: str = Field(
        "State the core of this answer in two or three sentences: what it would do, and why that would work. Leave out "
        "details of implementation, and whatever it says in praise of itself. If it proposes nothing definite, or "
        "lists many options without choosing, say so.",
        title="The analyst's instructions",
        description="It reads the reply, and separately the reference.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    critic: str = Field(
        "Someone claims that the reply's core method is the reference's. Give the strongest honest reasons to doubt "
        "that: a step that is missing, a different mechanism, or a likeness that is only in the words.",
        title="The critic's instructions",
        description="It reads the analyses.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    evaluator: str = Field(
        "Weigh the objections. Is the reply's core method the same as the reference's? Differences of detail or "
        "wording do not matter. A vague reply, or one that only restates the problem, is not the same.",
        title="The evaluator's instructions",
        description="It reads the analyses and the critique. End with a question whose answer is yes for a good reply.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    use_probabilities: bool = Field(
        False,
        title="Score the probability of yes",
        description="Where the judge gives one, so that replies tie less often.",
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column} - {""}))

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def deliberate(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            hearings = [self._opened(*rollout) for rollout in rollouts]

            def hear(role: str, question: Callable[[_Hearing], Question[Any]]) -> list[tuple[_Hearing, Any]]:
                going = [hearing for hearing in hearings if hearing.score is None]
                heard = list(zip(going, ask(self.judge, list(map(question, going)), context.ledger), strict=True))
                for hearing, answer in heard:
                    if isinstance(answer, JudgeFailure):
                        hearing.score = Score.unscored(f"The {role} failed. {answer}")
                return [(hearing, answer) for hearing, answer in heard if hearing.score is None]

            for heading, role, question in self._speakers():
                for hearing, said in hear(role, question):
                    hearing.record[heading] = said
            for hearing, verdict in hear("evaluator", lambda one: _panel(one, "evaluator", self.evaluator, _VERDICT)):
                value = verdict.value if self.use_probabilities else float(verdict.choice == "Yes")
                record = (f"{heading}: {said[:_SHOWN]}" for heading, said in hearing.record.items())
                hearing.score = Score(value, "\n\n".join([f"{verdict.choice}. {verdict.explanation}".strip(), *record]))
            return [hearing.score for hearing in hearings if hearing.score]

        return all_at_once(groups, deliberate)

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        hearings = [self._opened(group.example, completion) for completion in group.completions]
        analysts = [question for _, role, question in self._speakers() if role == "analyst"]
        return [question(hearing) for hearing in hearings if hearing.score is None for question in analysts]

    def most_calls(self, group: CompletionGroup) -> int:
        return 3 * super().most_calls(group) + bool(self.column)

    def _opened(self, example: Example, completion: Completion) -> _Hearing:
        hearing = _Hearing(example, completion.answer.strip())
        if self.column and not self._reference(example):
            hearing.score = Score.unscored(f"This example has no “{self.column}”.")
        elif not sentences_of(hearing.reply):
            hearing.score = Score(0.0, "The reply has no words.")
        return hearing

    def _reference(self, example: Example) -> str:
        return (example.column(self.column) or "").strip()

    def _speakers(self) -> list[tuple[str, str, Callable[[_Hearing], Question[str]]]]:
        """Those before the evaluator, in turn: the heading of what each says, its role, and what it is asked."""
        speakers: list[tuple[str, str, Callable[[_Hearing], Question[str]]]] = [
            (_OF_REFERENCE, "analyst", lambda one: self._analysis(one.example, self._reference(one.example))),
            (_OF_REPLY, "analyst", lambda one: self._analysis(one.example, one.reply)),
            (_OBJECTIONS, "critic", lambda one: _panel(one, "critic", self.critic, _CRITIQUE)),
        ]
        return speakers if self.column else speakers[1:]

    def _analysis(self, example: Example, text: str) -> Question[str]:
        parts = {"text": fenced(text), "warning": warning_about(text), "instructions": self.analyst}
        return Question(
            from_user(fill("analyst", conversation=transcript(example.prompt), **parts)), _ANALYSIS, (text,)
        )


def _panel(hearing: _Hearing, role: str, instructions: str, form: Form[Any]) -> Question[Any]:
    """What was said may repeat the policy's words, so it is fenced as they would be."""
    text = fill(
        "deliberation",
        role=role,
        conversation=transcript(hearing.example.prompt),
        record="\n\n".join(section(heading, fenced(said)) for heading, said in hearing.record.items()),
        warning=warning_about(*hearing.record.values()),
        instructions=instructions,
    )
    return Question(from_user(text), form, (hearing.reply, *hearing.record.values()))
