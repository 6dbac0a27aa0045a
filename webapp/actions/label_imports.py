"""Stores imported items and labels: all of them or none, and none twice.

Labels are written in bulk, so that experts at work are not kept waiting. They belong to a name, never to an account.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction
from django.utils import timezone

from webapp.actions.alerts import labels_changed
from webapp.actions.stock import recount
from webapp.models import Item, Label, LabelKind, Queue, QueueKind, Reply, RubricVersion, Run, Stream, User
from webapp.queries.matching import matching_rollouts
from webapp.review.answers import Answers
from webapp.review.exchange import ItemRecord, LabelRecord
from webapp.text import storable

_BATCH = 500
_NOTES = {
    "present": "Labels that were here already: {:,}.",
    "altered": "Labels that were changed after their export from here, and are added beside the originals: {:,}.",
    "stale": "Labels left out, as their rater has a later one here: {:,}.",
    "edited": "Labels that supersede an earlier one by the same rater: {:,}.",
    "changed": "Items left out with their labels, as they were imported before with other text: {:,}.",
    "linked": "New items that match the run's stored rollouts, and so have its judge's scores: {:,}.",
    "no rubric": "New items whose rubric version is not in this project, and which keep a copy of its criteria: {:,}.",
}


class LabelImport:
    """Whatever needs no lock is done first, on making it."""

    def __init__(self, records: Sequence[ItemRecord], name: str, run: Run | None) -> None:
        self._name, self._run = name, run
        self._counts: Counter[str] = Counter()
        self._rollouts = matching_rollouts(run, records) if run else {}
        self._rubrics = dict(RubricVersion.objects.values_list("digest", "pk"))
        self._queues: dict[Any, dict[str, ItemRecord]] = defaultdict(dict)
        for record in records:
            self._queues[record.queue.name, record.queue.questions][record.key] = record
        self._ids: set[UUID] = set()
        self._originals = _made_here([label.id for record in records for label in record.labels if label.id], run)

    @transaction.atomic
    def save(self, user: User | None) -> dict[str, Any]:
        # Imports take turns, or two of one file would each find nothing here. Any row that all can lock will do.
        User.objects.select_for_update(no_key=True).order_by("pk").first()
        self._ids = set(Label.objects.values_list("submission", flat=True))
        queues = [queue.pk for records in self._queues.values() if (queue := self._save_queue(records, user))]
        counts = self._counts
        notes = [words.format(counts[name]) for name, words in _NOTES.items() if counts[name]]
        return {"queues": queues, "items": counts["items"], "labels": counts["labels"], "notes": notes}

    def _save_queue(self, records: dict[str, ItemRecord], user: User | None) -> Queue | None:
        given = [label for record in records.values() for label in record.labels]
        if any(label.id in self._originals for label in given):  # It was exported from this project.
            self._counts["present"] += sum(map(self._is_original, given))
            records = {key: each for key, each in records.items() if not all(map(self._is_original, each.labels))}
        if not records:
            return None
        queue = self._queue_for(records, user)
        known = {item.fingerprint: item for item in queue.items.prefetch_related("replies", "labels")}
        new = {key: self._item(queue, key, record) for key, record in records.items() if key not in known}
        Item.objects.bulk_create(new.values(), _BATCH)
        Reply.objects.bulk_create([each for key in new for each in self._replies(new[key], records[key])], _BATCH)
        self._counts["items"] += len(new)

        rounds: dict[int, list[Label]] = defaultdict(list)  # A label is stored after the one that it supersedes.
        for key, record in records.items():
            if key in new:
                self._add_labels(rounds, new[key], record, [])
            elif _has_text_of(known[key], record):
                self._add_labels(rounds, known[key], record, list(known[key].labels.all()))
            else:
                self._counts["changed"] += 1
        for number in sorted(rounds):
            self._counts["labels"] += len(Label.objects.bulk_create(rounds[number], _BATCH))
        recount(queue)
        labels_changed(queue)
        return queue

    def _is_original(self, label: LabelRecord) -> bool:
        """A row that was edited or copied in a spreadsheet keeps its id."""
        return label.id is not None and self._originals.get(label.id) == (label.rater, label.answers)

    def _queue_for(self, records: dict[str, ItemRecord], user: User | None) -> Queue:
        """The one that an earlier import of any of these items made, so that a later export adds to it."""
        wanted = next(iter(records.values())).queue
        earlier = Queue.objects.filter(kind=QueueKind.IMPORTED, archived=False)
        for queue in earlier.filter(run=self._run) if self._run else earlier:
            same_questions = queue.questions.model_copy(update={"tags": wanted.questions.tags}) == wanted.questions
            if same_questions and records.keys() & queue.items.values_list("fingerprint", flat=True):
                queue.definition["tags"] = list(dict.fromkeys((*queue.questions.tags, *wanted.questions.tags)))
                queue.save(update_fields=["definition"])
                return queue
        name = f"{self._name}: {wanted.name}" if self._name and len(self._queues) > 1 else self._name or wanted.name
        return Queue.objects.create(
            name=storable(name)[:120],
            kind=QueueKind.IMPORTED,
            run=self._run,
            definition=storable(wanted.questions.model_dump(mode="json")),
            guidelines=storable(next(filter(None, (each.queue.guidelines for each in records.values())), "")),
            budget=0,
            created_by=user,
        )

    def _item(self, queue: Queue, key: str, record: ItemRecord) -> Item:
        rubric = self._rubrics.get(record.rubric_version.digest) if record.rubric_version else None
        self._counts["no rubric"] += bool(record.rubric_version and not rubric)
        self._counts["linked"] += key in self._rollouts
        values = record.model_dump(include={"prompt", "reference", "rubric_guidelines", "selector", "why"})
        values["criteria_definition"] = [
            each.model_dump(mode="json", exclude_defaults=True) for each in record.criteria
        ]
        values["gold"] = record.gold and record.gold.as_stored()
        # A file cannot prove that its items were drawn at random from this run, so they stay out of its audit.
        values |= {"stream": Stream.IMPORTED} if queue.run_id else record.model_dump(include={"stream", "probability"})
        group = self._rollouts[key].group if key in self._rollouts else None
        return Item(queue=queue, fingerprint=key, group_id=group, rubric_version_id=rubric, **storable(values))

    def _replies(self, item: Item, record: ItemRecord) -> list[Reply]:
        match = self._rollouts.get(item.fingerprint)
        return [
            Reply(item=item, position=at, text=storable(text), rollout_id=match.rollouts[at] if match else None)
            for at, text in enumerate(record.replies)
        ]

    def _add_labels(self, rounds: dict[int, list[Label]], item: Item, record: ItemRecord, held: list[Label]) -> None:
        now = timezone.now()
        for given in sorted(record.labels, key=lambda each: (not each.superseded, each.created_at or now)):
            if self._is_original(given):
                continue
            label = self._label(item, given)
            chain = [each for each in held if each.kind == label.kind and _is_same_voice(each, label)]
            label.supersedes = latest = chain[-1] if chain else None
            alike = [each for each in chain if _says(each) == _says(label)]
            if any(each is latest or given.created_at in (None, each.created_at) for each in alike):
                self._counts["present"] += 1
            elif latest and label.created_at < latest.created_at:
                self._counts["stale"] += 1
            else:
                self._counts["edited"] += bool(latest)
                self._counts["altered"] += given.id in self._originals
                self._ids.add(label.submission)
                rounds[len(chain)].append(label)
                held.append(label)

    def _label(self, item: Item, given: LabelRecord) -> Label:
        return Label(
            item=item,
            rater=storable(given.rater),
            submission=given.id if given.id and given.id not in self._ids else uuid4(),
            definition=given.answers.as_stored(),
            stream=item.stream,
            rubric_version_id=item.rubric_version_id,
            created_at=given.created_at or timezone.now(),
            **given.model_dump(include={"kind", "blind", "seconds", "withdrawn"}),
        )


def _made_here(ids: Sequence[UUID], run: Run | None) -> dict[UUID, tuple[str, Answers]]:
    """The rater and answers of those that this project's experts gave, on the run if there is one."""
    labels = Label.objects.exclude(item__queue__kind=QueueKind.IMPORTED).only("submission", "rater", "definition")
    labels = labels.filter(item__queue__run=run) if run else labels
    batches = (labels.filter(submission__in=ids[start : start + _BATCH]) for start in range(0, len(ids), _BATCH))
    return {label.submission: (label.rater, label.answers) for batch in batches for label in batch}


def _has_text_of(item: Item, record: ItemRecord) -> bool:
    texts = [reply.text for reply in item.replies.all()]
    return (texts, item.criteria) == (storable(record.replies), tuple(record.criteria))


def _is_same_voice(held: Label, label: Label) -> bool:
    return label.kind == LabelKind.ADJUDICATION or (held.expert_id is None and held.rater == label.rater)


def _says(label: Label) -> tuple[Any, ...]:
    return label.rater, label.definition, label.withdrawn
