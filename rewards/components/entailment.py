from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.relations import Related, relation_question
from rewards.judges.spec import Judge
from rewards.judges.term import JudgedComponent, all_at_once
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.registry import ADVANCED, Needs
from rewards.sentences import sentences_of
from rewards.templates import MissingFromExample, MissingFromReply, Template, check_example, columns_in, render
from rewards.types import Completion, CompletionGroup, Example, Score

_MOST_SENTENCES = 24
_SHOWN = 120

Ways = list[list[Question[Answer]]]  # For each direction, a question about each claim.


class Entailment(JudgedComponent):
    """How likely it is that another text, such as a column, supports or contradicts the reply, or the reverse.

    One side is the *text* and the other the *claim*. With `direction = "text_to_reply"` the reply is the claim, which
    asks whether it keeps to its source. With `reply_to_text` the other text is the claim, which asks whether the reply
    says it. With `both`, support is the lower of the two ways and contradiction the higher, so `supports` means that
    they say the same. `does_not_support` and `does_not_contradict` are 1 minus those.

    By sentence, each of the claim's sentences is weighed against the whole text. Beyond 24, neighbours are joined. A
    local entailment model reads a long text in passages and takes the strongest, and reads a long claim in parts. It
    wants whole statements: it makes little of a bare “Paris”, and needs a chat judge to show the prompt to.

    An empty reply scores 0 whatever the relation, or silence would be the safest way not to contradict. A reply
    that says next to nothing contradicts nothing either, so pair the negative relations with a term that asks for
    something.
    """

    title = "Entailment"
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["entailment"] = "entailment"
    judge: Judge = Field(Judge(), title="Judge", description="A local entailment model, or a chat model.")
    text: Template = Field(
        "{{item.reference}}",
        title="Compare with",
        description="Plain text, or a column such as {{item.evidence}}.",
        min_length=1,
    )
    relation: Literal["supports", "contradicts", "does_not_support", "does_not_contradict"] = Field(
        "supports", title="Score 1 if one", description="What the one must do to the other."
    )
    direction: Literal["text_to_reply", "reply_to_text", "both"] = Field(
        "text_to_reply", title="Direction", description="Text to reply asks whether the reply follows from the text."
    )
    by: Literal["whole", "sentence"] = Field(
        "whole", title="Weigh the claim by", description="By sentence costs a call for each, and finds a lone slip."
    )
    over_sentences: Literal["mean", "lowest", "highest"] = Field(
        "mean", title="Of the sentences' scores, take", description="Lowest asks it of all, and highest of any."
    )
    input: Template = Field(
        "{{sample.output_text}}",
        title="Text to check",
        description="The reply, or a part of it such as {{sample.output_json.summary}}.",
        min_length=1,
        json_schema_extra=ADVANCED,
    )
    show_prompt: bool = Field(
        False,
        title="Show the prompt",
        description="To a chat judge, where replies make no sense without it.",
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=columns_in(self.text, self.input))

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            prepared = [self._ways(*rollout) for rollout in rollouts]
            answers = iter(ask(self.judge, _all_of(prepared), context.ledger))
            return [
                ways if isinstance(ways, Score) else self._scored(ways, [[next(answers) for _ in way] for way in ways])
                for ways in prepared
            ]

        return all_at_once(groups, score)

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        return _all_of([self._ways(group.example, completion) for completion in group.completions])

    def most_calls(self, group: CompletionGroup) -> int:
        return len({question.inference for question in self.questions(group)})

    @property
    def _is_negated(self) -> bool:
        return self.relation.startswith("does_not")

    @property
    def _is_about_support(self) -> bool:
        return "support" in self.relation

    def _ways(self, example: Example, completion: Completion) -> Ways | Score:
        """A score in place of the questions where there is nothing to ask."""
        try:
            check_example(example, self.text, self.input)
            text, reply = (render(template, example, completion).strip() for template in (self.text, self.input))
        except MissingFromReply as missing:
            return Score(0.0, str(missing))
        except MissingFromExample as missing:
            return Score.unscored(str(missing))
        if not text and columns_in(self.text):
            return Score.unscored(f"{self.text[:_SHOWN]} is empty in this example.")
        if not (sentences_of(reply) and text):
            return Score(0.0, "The reply says nothing to weigh.")
        form = Related("supported" if self._is_about_support else "contradicted", -1 if self._is_negated else 1)
        prompt = example.prompt if self.show_prompt else ()
        sides = {"text_to_reply": (text, reply), "reply_to_text": (reply, text)}
        return [
            [relation_question(source, claim, form, prompt) for claim in self._claims(claims)]
            for direction, (source, claims) in sides.items()
            if self.direction in (direction, "both")
        ]

    def _claims(self, text: str) -> list[str]:
        return (sentences_of(text, _MOST_SENTENCES) if self.by == "sentence" else []) or [text]

    def _scored(self, ways: Ways, answers: list[list[Answer | JudgeFailure]]) -> Score:
        scores = []
        for questions, outcomes in zip(ways, answers, strict=True):
            if failures := [each for each in outcomes if isinstance(each, JudgeFailure)]:
                return Score.unscored(str(failures[0]))
            scores.append(self._one_way(questions, [each for each in outcomes if isinstance(each, Answer)]))
        # Support must hold both ways, while a contradiction either way is one.
        pick = min if self._is_about_support != self._is_negated else max
        return pick(scores, key=lambda score: score.value or 0.0)

    def _one_way(self, questions: list[Question[Answer]], answers: list[Answer]) -> Score:
        values = [1 - answer.value if self._is_negated else answer.value for answer in answers]
        value = {"mean": fmean(values), "lowest": min(values), "highest": max(values)}[self.over_sentences]
        place = values.index(max(values) if self.over_sentences == "highest" else min(values))
        claim, answer = questions[place].quoted[1], answers[place]
        shown = f"“{claim[:_SHOWN]}{'…' * (len(claim) > _SHOWN)}”"
        among = f"Of {len(values)} sentences, " if len(values) > 1 else ""
        relation = "supported" if self._is_about_support else "contradicted"
        reasons = "" if self.judge.is_local else answer.explanation
        return Score(value, f"{among}{shown} is {relation} with probability {answer.value:.0%}. {reasons}".strip())


def _all_of(prepared: Sequence[Ways | Score]) -> list[Question[Answer]]:
    return [question for ways in prepared if not isinstance(ways, Score) for way in ways for question in way]
