"""Items with their labels, as the JSONL and CSV exports hold them."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Prefetch

from webapp.models import Item, Label, QueueKind, Reply
from webapp.queries.label_scope import Scope, in_batches
from webapp.queries.labelled import Labelled
from webapp.review.exchange import item_key


def item_records(scope: Scope, *, history: bool = False) -> Iterator[dict[str, Any]]:
    """Each is an ItemRecord's JSON."""
    labels = (Label.objects.all() if history else Label.objects.current()).order_by("created_at", "pk")
    for queue in scope.queues:
        guidelines = queue.guidelines
        for batch in in_batches(list(queue.items.values_list("pk", flat=True))):
            for item in batch.prefetch_related(
                "queue",
                "rubric_version__rubric",
                "group__reward_version__reward",
                "group__run__reward_version__reward",
                Prefetch("replies", Reply.objects.select_related("rollout")),
                Prefetch("labels", labels),
            ):
                yield _record(item, guidelines)
                guidelines = ""


def key_of(item: Item) -> str:
    """The same in every export, and in every project that imports one."""
    is_imported = item.queue.kind == QueueKind.IMPORTED and item.fingerprint.startswith("item-")
    return item.fingerprint if is_imported else item_key(item.queue.created_at.isoformat(), item.pk)


def _record(item: Item, guidelines: str) -> dict[str, Any]:
    replies, labels, rubric = list(item.replies.all()), list(item.labels.all()), item.rubric_version
    superseded = {label.supersedes_id for label in labels}
    return {
        "item": key_of(item),
        "prompt": item.prompt,
        "replies": [reply.text for reply in replies],
        "reference": item.reference,
        "labels": [_label(label, label.pk in superseded) for label in labels],
        "criteria": item.criteria_definition,
        "rubric_guidelines": item.rubric_guidelines,
        "rubric_version": rubric and {"name": str(rubric), "digest": rubric.digest},
        "stream": item.stream,
        "probability": item.probability,
        "selector": item.selector,
        "why": item.why,
        "gold": item.gold,
        "source": _source(Labelled(item, replies, ())),
        "queue": {"name": item.queue.name, "questions": item.queue.definition, "guidelines": guidelines},
    }


def _label(label: Label, is_superseded: bool) -> dict[str, Any]:
    return {
        "id": str(label.submission),
        "rater": label.rater,
        "kind": label.kind,
        "answers": label.definition,
        "blind": label.blind,
        "seconds": label.seconds,
        "created_at": label.created_at.isoformat(),
        "superseded": is_superseded,
        "withdrawn": label.withdrawn,
    }


def _source(each: Labelled) -> dict[str, Any] | None:
    if (group := each.item.group) is None:
        return None
    return {
        "run": group.run.name,
        "step": group.step,
        "split": group.split,
        **({"turn": each.item.turn} if each.item.turn else {}),
        "reward_version": str(group.scored_by),
        "rewards": [reply.rollout and reply.rollout.reward for reply in each.replies],
        "judge_score": each.judge_score,
        "judge_verdicts": each.judge_verdicts,
    }
