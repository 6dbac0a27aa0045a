"""The one way to ask any judge. Equal questions are asked once, and none is asked that the cache can answer."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from rewards.judges import cache
from rewards.judges.ledger import Ledger, Usage
from rewards.judges.local import LocalChat, LocalEntailment
from rewards.judges.spec import Judge
from rewards.judges.types import Backend, JudgeFailure, Question, Read, Reply, Unreadable

# Replies are paid for, so a process that is killed in a long batch should lose few.
KEEP_EVERY = 64


def ask(judge: Judge, questions: Sequence[Question[Read]], ledger: Ledger) -> list[Read | JudgeFailure]:
    """An answer to each question, in order, or the reason that it has none."""
    if not questions:
        return []
    backend = _backend(judge, ledger)
    keys = [key_of(backend.identity(question)) for question in questions]
    distinct = dict(zip(keys, questions, strict=True))
    begun = {key: ledger.begun.claim(key) for key in distinct if key in ledger.begun}
    recalled = cache.recall(distinct.keys() - begun.keys()) if judge.cache else {}
    answers = {key: _read(distinct[key], reply) for key, reply in recalled.items()}
    missing = [key for key in distinct if key not in answers or isinstance(answers[key], JudgeFailure)]

    def outcomes() -> Iterator[tuple[bytes, Reply | JudgeFailure]]:
        if unasked := [key for key in missing if key not in begun]:
            for position, reply in backend.replies([distinct[key] for key in unasked]):
                yield unasked[position], reply
        for key, call in begun.items():
            yield key, call.result()

    fresh: dict[bytes, Reply] = {}
    try:
        for key, reply in outcomes():
            answers[key] = reply if isinstance(reply, JudgeFailure) else _read(distinct[key], reply)
            if judge.cache and isinstance(reply, Reply) and not isinstance(answers[key], JudgeFailure):
                fresh[key] = reply
            if len(fresh) == KEEP_EVERY:
                cache.keep(fresh)
                fresh = {}
    finally:
        if fresh:
            cache.keep(fresh)

    failures = sum(isinstance(answers[key], JudgeFailure) for key in keys)
    asked = sum(not isinstance(answers[key], JudgeFailure) for key in missing)
    ledger.add(judge, Usage(cached=len(keys) - failures - asked, failures=failures))
    return [answers[key] for key in keys]


def _backend(judge: Judge, ledger: Ledger) -> Backend:
    if judge.is_local:
        return LocalEntailment(judge, ledger) if judge.kind == "entailment" else LocalChat(judge, ledger)
    # Imported here, so that a reward with no judge does not wait for httpx.
    from rewards.judges.endpoint import Endpoint

    return Endpoint(judge, ledger)


def key_of(identity: Any) -> bytes:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()


def _read(question: Question[Read], reply: Reply) -> Read | JudgeFailure:
    try:
        return question.form.read(reply, question.quoted)
    except Unreadable as failure:
        return failure
