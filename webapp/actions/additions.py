"""Experts' decisions on what a model has added."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from rewards.refusals import Refusal
from webapp.actions.changes import record_change
from webapp.actions.notifications import wake_pages
from webapp.models import Addition, Approver, Run, User


@transaction.atomic
def decide_addition(addition: Addition, approved: bool, user: User) -> Addition:
    """Only a researcher overrules someone else, or withdraws one that was never held. A repeat changes nothing."""
    run = Run.objects.select_for_update().get(pk=addition.run_id)
    addition = run.additions.get(pk=addition.pk)
    if addition.superseded:
        raise Refusal("This suggestion was withdrawn when training restarted, so there is nothing to decide.")
    if addition.approved == approved:
        return addition
    if not (user.can_train or addition.decided_by_id == user.pk or (addition.held and addition.approved is None)):
        raise Refusal("This one has already been decided. Ask a researcher if it should be changed.")
    addition.approved, addition.decided_by, addition.decided_at = approved, user, timezone.now()
    addition.unsent, addition.from_step = True, None
    addition.save()
    record_change(
        user,
        f"{'Approved' if approved else 'Rejected'} an addition",
        run.name,
        link=run.get_absolute_url(),
        details={"example": addition.example_index + 1, "version": addition.version, "kind": addition.kind},
    )
    Run.objects.filter(pk=run.pk).update(sequence=F("sequence") + 1)
    wake_pages(run.pk)
    return addition


def note_sent(addition: Addition) -> None:
    """Unless it has been changed since it was read."""
    Addition.objects.filter(pk=addition.pk, approved=addition.approved).update(unsent=False)


@transaction.atomic
def set_approvers(run: Run, people: Iterable[User], user: User) -> None:
    Run.objects.select_for_update().get(pk=run.pk)
    people = list(people)
    before = sorted(run.approvers.values_list("user__username", flat=True))
    if before == (after := sorted(person.username for person in people)):
        return
    run.approvers.all().delete()
    Approver.objects.bulk_create(Approver(run=run, user=person) for person in people)
    details = {"approvers": {"before": ", ".join(before), "after": ", ".join(after)}}
    record_change(
        user, "Changed who approves a run's additions", run.name, link=run.get_absolute_url(), details=details
    )
