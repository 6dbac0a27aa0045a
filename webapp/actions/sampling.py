"""A queue's random audit stream. Callers hold the lock on its Filling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from webapp.actions.items import add_rollouts
from webapp.actions.stock import locked_queue, restock
from webapp.models import Filling, Item, Queue, Rollout, Run, Stream
from webapp.queries.streams import allowance, planned_steps, training_groups
from webapp.review import draws
from webapp.review.draws import Draw

_ITEMS_IN_A_TRANSACTION = 50


def follow_budget(queue: Queue, run: Run, filling: Filling) -> None:
    reached = training_groups(run).filter(pk__lte=filling.audit_reached).values_list("step", flat=True).last()
    allowed, steps = allowance(queue, filling).audit, planned_steps(run, filling)
    set_plan(filling, draws.replanned(filling.draws, allowed, steps, reached or 0, queue.seed))


def set_plan(filling: Filling, plan: Sequence[Draw]) -> None:
    if list(plan) != filling.draws:
        filling.plan, filling.audited_to = [asdict(draw) for draw in plan], 0
        filling.save(update_fields=["plan", "audited_to"])


def sample_next_steps(queue: Queue, run: Run, filling: Filling) -> bool:
    """Draws a transaction's worth of items. Returns whether it has caught up with the run."""
    unseen = training_groups(run).filter(pk__gt=filling.audited_to)
    last_groups = dict(unseen.values_list("step", "pk"))
    plan, drawn = filling.draws, 0
    for step, last_group in last_groups.items():
        if drawn >= _ITEMS_IN_A_TRANSACTION:
            break
        if count := draws.count_at(plan, step):
            drawn += _sample_step(queue, run, plan, step, count)
        filling.audited_to, filling.audit_reached = last_group, max(last_group, filling.audit_reached)
    filling.save(update_fields=["audited_to", "audit_reached"])
    return filling.audited_to >= max(last_groups.values(), default=0)


def step_rollouts(run: Run, step: int) -> list[list[Rollout]]:
    """By group. Those that a method added say nothing of how the policy answers."""
    groups = {group.pk: group for group in training_groups(run).filter(step=step).prefetch_related("reward_version")}
    rollouts = defaultdict(list)
    for rollout in Rollout.objects.filter(group__in=list(groups), origin=None).only(
        "group", "position", "text", "turns"
    ):
        rollout.group = groups[rollout.group_id]
        rollouts[rollout.group_id].append(rollout)
    return [rollouts[pk] for pk in groups if rollouts[pk]]


def _sample_step(queue: Queue, run: Run, plan: Sequence[Draw], step: int, count: int) -> int:
    groups, unit = step_rollouts(run, step), queue.questions.unit
    possible = draws.shuffled_items([len(rollouts) for rollouts in groups], unit, step, queue.seed)
    for index, positions in possible[:count]:
        rollouts = groups[index]
        kept = rollouts[0].group.kept_probability
        probability = kept * draws.covered_share(unit, len(rollouts)) * draws.chance_at(plan, step, len(possible))
        why = f"Drawn at random, unread. Each rollout of step {step:,} had a {probability * 100:.3g}% chance."
        choice = {"probability": probability, "selector": "", "why": why}
        item, is_new = add_rollouts(queue, [rollouts[at] for at in positions], Stream.AUDIT, **choice)
        # To pass over what was queued for its content would bias the sample. A larger sample also raises the chances.
        if not is_new and (item.stream, item.probability) != (Stream.AUDIT, probability):
            Item.objects.filter(pk=item.pk).update(stream=Stream.AUDIT, **choice)
            restock(locked_queue(queue.pk), [item.pk])
    return min(count, len(possible))
