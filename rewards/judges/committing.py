"""A judge's own answer to a prompt, given before it has seen any reply."""

from collections.abc import Sequence

from rewards.answers.statements import without_markup
from rewards.answers.voting import stated_answer
from rewards.judges.types import Question, Reply, Unreadable
from rewards.judges.writing import Written
from rewards.types import Message


class Commitment(Written):
    def __init__(self) -> None:
        super().__init__("answer", "the final answer")

    def instruction(self) -> str:
        return (
            "Answer with one JSON object and nothing else, giving your working first: "
            '{"working": "…", "answer": "…"}, where "answer" is the final answer alone.'
        )

    def short_instruction(self) -> str:
        return ""  # A small model that is told to skip its working is wrong far more often.

    def read(self, reply: Reply, quoted: Sequence[str]) -> str:
        """Empty if a local model was cut off. It would be again, so that is an answer to cache and not a failure."""
        if reply.unfinished is not None:
            return ""
        if not (answer := without_markup(stated_answer(super().read(reply, quoted))).strip()):
            raise Unreadable("The judge's reply holds no answer.")
        return answer


def blind_question(prompt: Sequence[Message], instructions: str = "") -> Question[str]:
    question = Question(tuple(prompt), Commitment())
    return question.with_paragraph(instructions) if instructions.strip() else question
