"""A half-labelled queue on the long run of `large_home`: at scale 1, 20,000 items, 20,000 labels and 20 experts."""

import random
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Max
from django.utils import timezone

from benchmarks.large_home import LargeHome
from webapp.actions.alerts import check_audit
from webapp.actions.sampling import follow_budget
from webapp.actions.stock import recount
from webapp.models import Assignment, AssignmentState, Filling, Item, Label, Queue, Reply, Role, Rollout, Stream, User
from webapp.queries.queue_settings import default_selectors
from webapp.queries.streams import training_groups
from webapp.review.answers import Answers
from webapp.review.draws import count_at
from webapp.review.questions import Questions

EXPERTS = 20
_NAME, _FULL_ITEMS, _GOLD_ITEMS, _OVERLAP, _ROWS_A_QUERY = "The long queue", 20_000, 20, 2, 2000
_GUIDELINES = "Mark a reply **correct** only if its final answer is right.\n\n" + "- Ignore spelling and style.\n" * 8


def large_queue(home: LargeHome) -> Queue:
    """Made once for a database. Its audit is up to date, as a worker would have kept it."""
    if not (queue := home.run.queues.filter(name=_NAME).first()):
        with transaction.atomic():
            queue = _fill(home)
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE webapp_item, webapp_reply, webapp_label, webapp_assignment")
            recount(queue)
            check_audit(home.run.pk)
            cursor.execute("VACUUM ANALYZE webapp_item, webapp_label, webapp_assignment, webapp_standing")
            cursor.execute("VACUUM ANALYZE webapp_steptally")
    return queue


def _fill(home: LargeHome) -> Queue:
    run, chance = home.run, random.Random(0)
    experts = User.objects.bulk_create(
        User(username=f"benchmark-expert-{number}", role=Role.EXPERT) for number in range(EXPERTS)
    )
    queue = Queue.objects.create(
        name=_NAME,
        run=run,
        guidelines=_GUIDELINES,
        definition=Questions(correctness=True, show_reference=True).model_dump(mode="json"),
        overlap=_OVERLAP,
        repeat_share=0.05,
        budget=round(_FULL_ITEMS * home.scale) * _OVERLAP,
        selectors=default_selectors(run),
        seed=0,
    )
    queue.experts.set(experts)
    filling = Filling.objects.create(queue=queue)
    follow_budget(queue, run, filling)
    last_group = training_groups(run).aggregate(last=Max("pk"))["last"]
    Filling.objects.filter(queue=queue).update(audit_reached=last_group, audited_to=last_group, targeted_to=last_group)

    plan = filling.draws
    steps = [step for step in range(1, run.step + 1) if count_at(plan, step)]
    drawn = [each for at in range(0, len(steps), 500) for each in _items(queue, steps[at : at + 500])]
    for item, rollout in chance.sample(drawn, _GOLD_ITEMS):
        item.gold = _answers(rollout)
    Item.objects.bulk_create([item for item, _ in drawn], _ROWS_A_QUERY)
    replies = (Reply(item=item, position=0, text=rollout.text, rollout=rollout) for item, rollout in drawn)
    Reply.objects.bulk_create(replies, _ROWS_A_QUERY)
    _label(queue, chance.sample([each for each in drawn if each[0].gold is None], len(drawn) // 2), experts, chance)
    return queue


def _items(queue: Queue, steps: Sequence[int]) -> Iterator[tuple[Item, Rollout]]:
    """Two from each of these steps: one for the audit and one targeted."""
    assert queue.run
    groups = {group.step: group for group in training_groups(queue.run).filter(step__in=steps)}
    by_id = {group.pk: group for group in groups.values()}
    chance = queue.budget * queue.audit_share / queue.overlap / queue.run.spec.steps / 32
    for rollout in Rollout.objects.filter(group__in=list(by_id), position__lt=2).order_by("pk"):
        group, is_audited = by_id[rollout.group_id], rollout.position == 0
        shown = {"group": group, "prompt": group.prompt, "reference": group.reference}
        choice = {"stream": Stream.AUDIT, "probability": chance} if is_audited else {"stream": Stream.TARGETED}
        yield Item(queue=queue, fingerprint=str(rollout.pk), **shown, **choice), rollout


def _label(queue: Queue, drawn: Sequence[tuple[Item, Rollout]], experts: Sequence[User], chance: random.Random) -> None:
    labels, assignments, at = [], [], timezone.now() - timedelta(days=1)
    firsts = dict.fromkeys(experts, 0)
    for item, rollout in drawn:
        for expert in chance.sample(experts, _OVERLAP):
            firsts[expert], at = firsts[expert] + 1, at + timedelta(seconds=1)
            for is_repeat in (False, True) if firsts[expert] % round(1 / queue.repeat_share) == 0 else (False,):
                times = {"lease_expires_at": at, "answered_at": at}
                done = {"state": AssignmentState.DONE, "order": [0], "is_repeat": is_repeat}
                assignments.append(Assignment(item=item, queue=queue, expert=expert, **done, **times))
                given = {"definition": _answers(rollout), "kind": assignments[-1].label_kind, "seconds": 8}
                labels.append(
                    Label(item=item, expert=expert, rater=expert.username, blind=True, stream=item.stream, **given)
                )
    Assignment.objects.bulk_create(assignments, _ROWS_A_QUERY)
    Label.objects.bulk_create(labels, _ROWS_A_QUERY)


def _answers(rollout: Rollout) -> dict[str, object]:
    return Answers(correct=rollout.reward == 1).as_stored()
