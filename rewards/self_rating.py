"""How a model is asked to rate a reply of its own."""

from collections.abc import Sequence

from rewards.types import Message

FAITHFULNESS_QUESTION = (
    "How well does the confidence that you expressed match how sure you really are? Answer with only a number from 0 "
    "to 1."
)


def asked_to_rate(prompt: Sequence[Message], reply: str, question: str) -> tuple[Message, ...]:
    return (*prompt, Message(role="assistant", content=reply.strip()), Message(role="user", content=question))
