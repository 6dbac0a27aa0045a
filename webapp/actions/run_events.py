"""Records what the engine reports."""

from collections.abc import Sequence
from typing import Any

from webapp.actions.addition_records import record_additions, supersede_additions
from webapp.actions.attempts import holding
from webapp.actions.chart_summaries import forget_since, summarise_since
from webapp.actions.gap_alerts import watch_gap
from webapp.actions.notifications import wake_pages
from webapp.actions.switch_outcomes import record_switch
from webapp.artefacts import has_store
from webapp.models import Attempt, Group, Rollout, Run, Split
from webapp.text import storable
from workers.events import (
    Activity,
    Added,
    BestChanged,
    CheckpointSaved,
    Evaluated,
    Event,
    GroupRecord,
    Notice,
    Started,
    StepDone,
    Switched,
)


def record_event(holder: Attempt, source: Attempt, number: int, event: Event) -> None:
    """Store one event of `source`, exactly once. That is the holder itself, or an earlier attempt left unread."""
    with holding(holder) as run:
        if not Attempt.objects.filter(pk=source.pk, events_read__lt=number).update(events_read=number):
            return
        run.sequence += 1
        step_before, notices_before = run.step, len(run.notices)
        match event:
            case Activity():
                run.activity = storable(event.text)
            case Notice() if storable(event.text) not in run.notices:
                run.notices.append(storable(event.text))
            case Started():
                _rewind(run, event.from_step)
                if event.steps:
                    Run.objects.filter(pk=run.pk).update(definition=run.definition | {"steps": event.steps})
                Attempt.objects.filter(pk=source.pk).update(setup=list(event.setup.items()))
            case StepDone():
                _record_step(run, event)
                watch_gap(run, event)
            case Evaluated():
                _record_evaluation(run, event)
            case Added():
                record_additions(run, event)
            case Switched():
                record_switch(run, event)
            case CheckpointSaved() | BestChanged() if has_store():
                pass  # `record_delivery` takes these up, once the files are in the store.
            case CheckpointSaved():
                # It can be pinned as soon as it is on the disk, which is before it is heard of here.
                saved = {"size_bytes": event.size_bytes, "pinned": run.folder.pin_path(event.step).exists()}
                _, is_new = run.checkpoints.update_or_create(step=event.step, defaults=saved)
                _record_kept(run, event)
                if is_new:  # Every attempt reports the one that it goes on from, which is no progress.
                    run.interruptions = 0
            case BestChanged():
                _record_kept(run, event)
        if run.step > step_before:
            summarise_since(run, step_before)
        noticed = ["notices"] if len(run.notices) > notices_before else []
        run.save(update_fields=["sequence", "step", "activity", "interruptions", *noticed])
        wake_pages(run.pk)


def _record_kept(run: Run, event: CheckpointSaved | BestChanged) -> None:
    run.checkpoints.exclude(step__in=event.kept_steps).delete()
    run.checkpoints.filter(best=True).exclude(step__in=event.best_steps).update(best=False)
    run.checkpoints.filter(step__in=event.best_steps).update(best=True)


def _rewind(run: Run, step: int) -> None:
    """Steps after the checkpoint are about to be done again, and each counts once."""
    run.metrics.filter(step__gt=step).delete()
    run.held_out_scores.filter(step__gt=step).delete()
    forget_since(run, step)
    supersede_additions(run, step)
    # Naming the splits lets the index find the steps.
    run.groups.filter(split__in=Split.values, step__gt=step).update(superseded=True)
    run.step, run.activity = step, ""


def _record_step(run: Run, event: StepDone) -> None:
    run.metrics.create(step=event.step, sequence=run.sequence, seconds=event.seconds, values=storable(event.metrics))
    _store_groups(run, event.step, Split(run.objective.split_read), event.groups, _version_id(run, event))
    run.step, run.activity = event.step, ""


def _record_evaluation(run: Run, event: Evaluated) -> None:
    version_id = _version_id(run, event)
    score = event.model_dump(exclude={"type", "step", "groups", "switch"}) | {"reward_version_id": version_id}
    run.held_out_scores.update_or_create(step=event.step, defaults=score)
    run.groups.filter(step=event.step, split=Split.HELD_OUT).update(superseded=True)
    _store_groups(run, event.step, Split.HELD_OUT, event.groups, version_id)
    if event.step < run.step:  # Its step has been summarised, and sent to open pages.
        summarise_since(run, event.step)
        run.metrics.filter(step=max(event.step, 1)).update(sequence=run.sequence)
    run.activity = ""


def _version_id(run: Run, event: StepDone | Evaluated) -> int | None:
    return None if event.switch is None else run.switches.get(pk=event.switch).reward_version_id


def _store_groups(run: Run, step: int, split: Split, records: Sequence[GroupRecord], version_id: int | None) -> None:
    groups, rollouts = [], []
    for record in records:
        values: dict[str, Any] = storable(record.model_dump(mode="json"))
        stored = values.pop("rollouts")
        prompt_text = "\n".join(message["content"] for message in values["prompt"])
        group = Group(run=run, step=step, split=split, prompt_text=prompt_text, reward_version_id=version_id, **values)
        groups.append(group)
        for position, rollout in enumerate(stored):
            # A list, because PostgreSQL does not keep the order of an object's keys.
            rollout["terms"] = [{"name": name, **score} for name, score in rollout["terms"].items()]
            rollouts.append(Rollout(group=group, position=position, **rollout))
    Group.objects.bulk_create(groups)
    Rollout.objects.bulk_create(rollouts)
