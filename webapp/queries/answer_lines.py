"""An evaluation's answers as JSON lines, in a layout that can be imported as a dataset or scored again."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from rewards.answers.confidence import stated_confidence
from webapp.models import Evaluation, Rollout

_AT_ONCE = 200


def answer_lines(evaluation: Evaluation, answers: QuerySet[Rollout]) -> Iterator[bytes]:
    """No cursor stays open while a slow download is read."""
    ids = list(answers.values_list("pk", flat=True))
    for start in range(0, len(ids), _AT_ONCE):
        chosen = ids[start : start + _AT_ONCE]
        found = Rollout.objects.select_related("group").in_bulk(chosen)
        yield "".join(json.dumps(_row(evaluation, found[pk]), ensure_ascii=False) + "\n" for pk in chosen).encode(
            errors="replace"
        )


def _row(evaluation: Evaluation, answer: Rollout) -> dict[str, Any]:
    example = evaluation.run.examples(answer.group.split)[answer.group.example_index]
    row = {
        "example": answer.group.example_index + 1,
        "sample": answer.position + 1,
        "prompt": answer.group.prompt,
        "reference": answer.group.reference,
        "completion": answer.text,
        "reward": answer.reward,
        "passed": None if answer.reward is None else evaluation.passing.passes(answer.reward, answer.terms),
        "terms": answer.terms,
        "error": answer.error or None,
        "tokens": answer.token_count,
        "cut_off": answer.truncated,
        "confidence": stated_confidence(answer.text, cut_off=answer.truncated),
    }
    if example.rubric:
        row["rubric"] = example.value("rubric")
    if answer.hidden_score is not None:
        row["hidden_score"] = answer.hidden_score
    return row | {name: value for name, value in example.fields.items() if name not in row}
