"""Asks any kind of judge whether a text supports a claim or contradicts it."""

from collections.abc import Sequence
from typing import Literal

from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, section, transcript, warning_about
from rewards.judges.types import Answer, Question, Reply, Unreadable
from rewards.types import Message

Relation = Literal["supported", "contradicted"]


class Related(Choice):
    """The probability of one relation. Both are asked for in the same words, so one cached reply serves either."""

    def __init__(self, relation: Relation, direction: int) -> None:
        options = ("supported", "contradicted", "neither")
        super().__init__("relation", {option: float(option == relation) for option in options}, direction)
        self._relation = relation

    def read(self, reply: Reply, quoted: Sequence[str]) -> Answer:
        if len(reply.weights) == 2:  # From a model whose only labels are entailment and its absence.
            if self._relation == "contradicted":
                raise Unreadable("This entailment model has no label for contradiction. Choose one trained on MNLI.")
            reply = Reply(weights=[reply.weights[0], 0.0, reply.weights[1]])
        return super().read(reply, quoted)


def relation_question(text: str, claim: str, form: Related, prompt: Sequence[Message] = ()) -> Question[Answer]:
    """Either may be the policy's, so both are fenced. An entailment model does not see the prompt."""
    request = fill(
        "relation",
        conversation=section("The conversation that they belong to", transcript(prompt)),
        text=fenced(text),
        claim=fenced(claim),
        warning=warning_about(text, claim),
    )
    return Question(from_user(request), form, (text, claim), inference=(text, claim))
