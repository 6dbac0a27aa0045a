"""The next batch of a queue's targeted stream."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rewards.criteria import Verdict
from rewards.types import Example, Score
from webapp.models import Filling, Group, Queue, Reply, Run, Split, Stream
from webapp.queries.streams import allowance, items_held, planned_steps, training_groups
from webapp.review.selection.shortlist import ITEMS_CHOSEN_TOGETHER, SELECTORS, Candidate, Wording, shortlist, wording
from webapp.review.selection.types import ScoredGroup, ScoredReply

_STRETCHES = 10
_ITEMS_IN_A_BATCH = 50
_GROUPS_READ_FOR_AN_ITEM = 20


@dataclass(frozen=True)
class Batch:
    """The groups after one id and up to another, and how many items they may give."""

    after: int
    up_to: int
    last_step: int
    wanted: int
    group_ids: Sequence[int]


def next_batch(queue: Queue, run: Run, filling: Filling) -> Batch | None:
    """None until a few items fall due, so that there are groups to choose among. What a batch leaves is carried on."""
    if not queue.selectors:
        return None
    allowed, steps = allowance(queue, filling).targeted, planned_steps(run, filling)
    unseen = training_groups(run).filter(pk__gt=filling.targeted_to).values_list("pk", "step")
    if not (allowed and (earliest := unseen.first())):
        return None
    length = max(min(len(steps) / _STRETCHES, _ITEMS_IN_A_BATCH * len(steps) / allowed), len(steps) / allowed)
    end = earliest[1] + math.ceil(length) - 1
    stretch = unseen.filter(step__range=(earliest[1], end))
    up_to, last_step = stretch.order_by("step", "pk").last() or earliest
    wanted = _due(queue, run, allowed, steps, last_step)
    is_whole = last_step >= min(end, steps[-1]) or run.has_ended
    if wanted < (1 if is_whole else ITEMS_CHOSEN_TOGETHER) and not unseen.filter(pk__gt=up_to).exists():
        return None
    groups = [pk for pk, _ in stretch.filter(pk__lte=up_to)]
    read = min(max(wanted, 0) * _GROUPS_READ_FOR_AN_ITEM, len(groups))
    chosen = random.Random(f"{queue.seed}/{last_step}").sample(groups, read)
    return Batch(filling.targeted_to, up_to, last_step, wanted, chosen)


def items_due(queue: Queue, run: Run, filling: Filling, step: int) -> int:
    return _due(queue, run, allowance(queue, filling).targeted, planned_steps(run, filling), step)


def _due(queue: Queue, run: Run, allowed: int, steps: range, step: int) -> int:
    held = items_held(queue)[Stream.TARGETED]
    # The later ones are counted, as there are none unless old steps are being read again.
    later = queue.items.filter(stream=Stream.TARGETED, group__run=run, group__split=Split.TRAIN, group__step__gt=step)
    return min(allowed * (step - steps.start + 1) // len(steps) - held + later.count(), allowed - held)


def candidates_in(queue: Queue, run: Run, batch: Batch, count: int) -> tuple[list[Group], list[Candidate]]:
    groups = list(run.groups.filter(pk__in=batch.group_ids).prefetch_related("rollouts", "reward_version"))
    indexes = {group.pk: index for index, group in enumerate(groups)}
    queued = defaultdict(list)
    replies = Reply.objects.filter(item__queue=queue, rollout__group__in=batch.group_ids)
    for group_id, position in replies.values_list("rollout__group", "rollout__position"):
        queued[indexes[group_id]].append(position)
    selectors = [name for name in queue.selectors if name in SELECTORS]
    # Turned, or where one item falls due at a time the first selector would choose them all.
    turn = items_held(queue)[Stream.TARGETED] % max(len(selectors), 1)
    selectors = selectors[turn:] + selectors[:turn]
    scored = [_scored(group, run) for group in groups]
    asked = _asked_about(queue, {group.example_index: each.example for group, each in zip(groups, scored, strict=True)})
    return groups, shortlist(scored, selectors, queue.questions.unit, count, queued, queue.seed, asked)


def _asked_about(queue: Queue, examples: Mapping[int, Example]) -> set[Wording]:
    replies = Reply.objects.filter(
        item__queue=queue, item__group__split=Split.TRAIN, item__group__example_index__in=list(examples)
    )
    texts = defaultdict(list)
    for item, index, text in replies.values_list("item", "item__group__example_index", "text"):
        texts[item, index].append(text)
    return {wording(examples[index], shown) for (_, index), shown in texts.items()}


def _scored(group: Group, run: Run) -> ScoredGroup:
    replies = [
        ScoredReply(each.text, each.reward, {term["name"]: _score(term) for term in each.terms}, each.excluded)
        for each in group.rollouts.all()
    ]
    return ScoredGroup(group.example(), replies, group.scored_by.spec, run.spec.advantage, run.spec.shapers)


def _score(term: Mapping[str, Any]) -> Score:
    verdicts = tuple(Verdict(**verdict) for verdict in term.get("verdicts", ()))
    return Score(term["value"], "", term.get("extracted"), term.get("applicable", True), verdicts)
