"""A run's labels, as repairs read them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from django.db.models import Q, QuerySet

from rewards.spec import RewardSpec
from rewards.types import REFERENCE, Completion, CompletionGroup, Example, Message
from webapp.models import Item, Reply, Run
from webapp.queries.labelled import Labelled, labelled
from webapp.repairs.editing import shared_criteria
from webapp.repairs.evidence import Evidence, prompt_key
from workers.concealment import without


@dataclass(frozen=True)
class RunLabel:
    labelled: Labelled
    evidence: Evidence


def lineage(run: Run) -> list[int]:
    """A fork learns from its forebears' labels too."""
    return [run.pk, *(lineage(run.parent) if run.parent else ())]


def run_items(run: Run) -> QuerySet[Item]:
    """Not single turns of episodes: a reward would read each as a final answer."""
    runs = lineage(run)
    return Item.objects.filter(Q(queue__run__in=runs) | Q(group__run__in=runs), turn=None)


def run_labels(run: Run) -> list[RunLabel]:
    return [RunLabel(each, _evidence(each)) for each in labelled(run_items(run)) if each.deciding]


def for_fitting(labels: Sequence[RunLabel]) -> list[RunLabel]:
    return [label for label in labels if not label.evidence.is_held_out]


def held_out(labels: Sequence[RunLabel]) -> list[RunLabel]:
    return [label for label in labels if label.evidence.is_held_out and label.evidence.can_be_compared]


def groups_to_score(labels: Sequence[RunLabel], reward: RewardSpec) -> Iterator[CompletionGroup]:
    shared = {criterion.text for criterion in shared_criteria(reward)}
    return (CompletionGroup(_example(label, shared), label.evidence.completions) for label in labels)


def _example(label: RunLabel, shared: Collection[str]) -> Example:
    item = label.labelled.item
    if item.group:
        return item.group.example()
    own = tuple(criterion for criterion in item.criteria if criterion.text not in shared)
    example = Example(prompt=label.evidence.prompt, reference=item.reference, rubric=own)
    return without(example, [REFERENCE]) if item.queue.run and item.queue.run.hides_reference else example


def _evidence(each: Labelled) -> Evidence:
    answers = [label.answers for label in each.deciding]
    prompt = tuple(map(Message.model_validate, each.item.prompt))
    is_single = len(each.replies) == 1
    verdicts = zip(each.item.criteria, each.expert_verdicts, strict=True) if is_single else ()
    ranks = [one.ranks for one in answers if len(one.ranks) == len(each.replies)]
    notes = [note for one in answers for note in (one.note, *(_about(span.text, span.note) for span in one.spans))]
    return Evidence(
        item=each.item.pk,
        prompt=prompt,
        key=prompt_key(prompt),
        completions=list(map(_completion, each.replies)),
        score=each.expert_score() if is_single else None,
        verdicts=[(criterion, met) for criterion, met in verdicts if met is not None],
        places=[fmean(given) for given in zip(*ranks, strict=True)],
        corrections=list(
            dict.fromkeys(one.correction for one in answers if one.correction.strip() and not one.correct)
        ),
        note="\n".join(dict.fromkeys(filter(str.strip, notes))),
    )


def _about(text: str, note: str) -> str:
    return f"On “{text}”: {note}" if note.strip() else ""


def _completion(reply: Reply) -> Completion:
    rollout = reply.rollout
    return rollout.completion if rollout else Completion(reply.text)
