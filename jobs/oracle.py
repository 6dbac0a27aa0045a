"""A script that stands in for experts in the second sample. Its labels go through the same queue as theirs would."""

import gzip
import json
from statistics import fmean

from webapp import artefacts
from webapp.actions.alerts import check_audit
from webapp.actions.labels import record_label
from webapp.models import Queue, Run, Split
from webapp.queries.assignments import open_items
from webapp.review.answers import Answers
from webapp.sample.lenient_judge import is_correct

RATER = "scripted oracle"


def label_open_items(queue: Queue) -> None:
    items = list(open_items(Queue.objects.get(pk=queue.pk)).select_related("group__run__dataset_version"))
    for item in items:
        assert item.group
        example = item.group.example()
        correct = is_correct(example, item.replies.get().text)
        correction = "" if correct else example.reference or ""
        record_label(item, RATER, Answers(correct=correct, correction=correction), blind=True)
    if items and queue.run_id:
        check_audit(queue.run_id)


def true_accuracy(run: Run, step: int) -> float:
    """Of the greedy answers to every held-out example. None of these verdicts is stored, or reaches the reward."""
    examples = run.examples(Split.HELD_OUT)
    with gzip.open(artefacts.fetch(run.folder.trace_path(step, held_out=True)), "rt", encoding="utf-8") as trace:
        groups = [json.loads(line) for line in trace]
    return fmean(is_correct(examples[group["example_index"]], group["rollouts"][0]["text"]) for group in groups)
