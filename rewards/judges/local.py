"""Judges that run in this process, with no server."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from rewards import local_models
from rewards.judges.claims import claim_of
from rewards.judges.ledger import Ledger, Usage
from rewards.judges.spec import Judge
from rewards.judges.types import JudgeFailure, Question, Reply
from rewards.local_models import Output
from rewards.refusals import Refusal

_QUESTIONS_AT_ONCE = 128


class _Local(ABC):
    def __init__(self, judge: Judge, ledger: Ledger) -> None:
        self._judge = judge
        self._ledger = ledger
        self._model = [judge.kind, judge.model, local_models.revision(judge.model)]

    @abstractmethod
    def _outputs(self, questions: Sequence[Question[Any]]) -> list[Output]: ...

    def replies(self, questions: Sequence[Question[Any]]) -> Iterator[tuple[int, Reply | JudgeFailure]]:
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            try:
                if not self._ledger.allows(self._judge):
                    raise Refusal(self._ledger.spent_budget)
                outputs = self._outputs(questions[start : start + _QUESTIONS_AT_ONCE])
            except Refusal as refusal:
                yield from ((position, JudgeFailure(refusal.message)) for position in range(start, len(questions)))
                return
            for position, output in enumerate(outputs, start):
                self._ledger.add(self._judge, Usage(calls=1))
                self._ledger.charge(self._judge, output.input_tokens, output.output_tokens)
                reply = Reply(text=output.text, weights=list(output.values), unfinished=output.unfinished)
                yield position, JudgeFailure(output.failure) if output.failure else reply


class LocalEntailment(_Local):
    def identity(self, question: Question[Any]) -> Any:
        if question.inference:
            return [self._model, question.inference]
        claim = claim_of(question.criterion)
        return [self._model, question.quoted, claim.text, claim.negated]

    def _outputs(self, questions: Sequence[Question[Any]]) -> list[Output]:
        pairs = [question.inference for question in questions if question.inference]
        criteria = [question for question in questions if not question.inference]
        related = iter(local_models.relations(self._judge.model, pairs) if pairs else ())
        met = iter(self._met(criteria) if criteria else ())
        return [next(related if question.inference else met) for question in questions]

    def _met(self, questions: Sequence[Question[Any]]) -> list[Output]:
        claims = [claim_of(question.criterion) for question in questions]
        pairs = [(question.quoted[0], claim.text) for question, claim in zip(questions, claims, strict=True)]
        outputs = local_models.entailment(self._judge.model, pairs)
        return [
            output._replace(values=output.values[::-1]) if claim.negated else output
            for output, claim in zip(outputs, claims, strict=True)
        ]


class LocalChat(_Local):
    """It is asked for one word, and its probabilities are read, so that a model too small to write JSON will do."""

    def identity(self, question: Question[Any]) -> Any:
        return [self._model, *self._request(question), self._judge.max_tokens]

    def _request(self, question: Question[Any]) -> tuple[list[dict[str, str]], Sequence[str]]:
        return question.ending_with(question.form.short_instruction()), question.form.options()

    def _outputs(self, questions: Sequence[Question[Any]]) -> list[Output]:
        return local_models.chat(self._judge.model, list(map(self._request, questions)), self._judge.max_tokens)
