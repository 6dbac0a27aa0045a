"""An endpoint's model as the one that answers, with the retries, limits and budget that it has as a judge."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewards.judges.endpoint import Endpoint
from rewards.judges.types import Form, JudgeFailure, Question, Reply
from rewards.types import Message


class _AsWritten(Form[Reply]):
    def instruction(self) -> str:
        return ""

    def read(self, reply: Reply, quoted: Sequence[str]) -> Reply:
        return reply


class ServedModel(Endpoint):
    """Serves one batch of prompts. Nothing is cached: equal prompts are separate samples."""

    def answers(self, prompts: Sequence[tuple[Message, ...]], sampling: Mapping[str, Any]) -> list[Reply | str]:
        """For each prompt, its reply or why it has none. Raises a JudgeFailure if it is no use asking any more."""
        found: dict[int, Reply | str] = {}
        for place, outcome in self.replies([Question(prompt, _AsWritten(), sampling=sampling) for prompt in prompts]):
            if self._batch.given_up:
                raise JudgeFailure(_reworded(self._batch.given_up))
            found[place] = outcome if isinstance(outcome, Reply) else _reworded(outcome)
        return [found[place] for place in range(len(prompts))]

    @property
    def refuses_temperature(self) -> bool:
        return "temperature" in self._dialect.refused

    def _parameters(self, question: Question[Any]) -> dict[str, Any]:
        return dict(question.sampling)


def _reworded(failure: JudgeFailure) -> str:
    return str(failure).replace("he judge ", "he model ", 1)
