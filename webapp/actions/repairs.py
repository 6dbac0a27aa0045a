"""Makes new versions of a run's reward from its labels. An errand fits each one, and compares it with the old."""

from collections.abc import Sequence
from typing import Any, Literal

from django.db import transaction
from pydantic import BaseModel

from rewards.refusals import Refusal, validated
from rewards.spec import RewardSpec
from webapp.actions.cases import rerun_cases
from webapp.actions.rescoring import begin
from webapp.actions.rewards import save_reward
from webapp.actions.rubrics import save_rubric
from webapp.models import Repair, RepairMethod, Reward, RewardVersion, RubricVersion, Run, User
from webapp.queries.repair_cases import disagreements, prompted_terms, suggested
from webapp.queries.repair_labels import run_labels
from webapp.queries.repair_offers import offer, stored_rubric
from webapp.repairs.editing import with_corrections, with_rubric
from webapp.repairs.options import OPTIONS, CorrectionOptions, OtherOptions, RubricOptions
from webapp.review.scores import rubric_term
from webapp.run_checks import require_steering
from webapp.text import storable


class FinishRepair(BaseModel):
    kind: Literal["repair"] = "repair"
    repair: int


def start_repair(run: Run, method: str, user: User | None, **options: Any) -> Repair:
    """Of the version that the run is to go on with. See `webapp.repairs.options` for what each method takes.

    `new_version` is there at once where nothing has to be fitted, and otherwise once the errand has fitted it.
    """
    require_steering(run)
    if method not in OPTIONS:
        raise Refusal(f"There is no repair “{method}”. Choose from {', '.join(OPTIONS)}.")
    chosen, old = validated(OPTIONS[method], options, RepairMethod(method).label), run.next_reward_version
    repair = Repair(run=run, method=method, options=chosen.model_dump(mode="json"), old_version=old, created_by=user)
    made = None
    if isinstance(chosen, OtherOptions):
        repair.new_version = _other_version(old, chosen)
    elif isinstance(chosen, RubricOptions):
        made = _edited(old.spec, chosen)
    else:
        labels = run_labels(run)
        if reason := offer(method, old.spec, labels).unavailable:
            raise Refusal(reason)
        if isinstance(chosen, CorrectionOptions):
            found = disagreements(prompted_terms(old.spec), labels)
            picked = suggested(found) if chosen.cases is None else [one for one in found if one.key in chosen.cases]
            if not picked or len(picked) < len(set(chosen.cases or ())):
                raise Refusal("A chosen label has changed. Choose again." if chosen.cases else "Choose a case or more.")
            made = with_corrections(old.spec, [(one.term, one.case) for one in picked])
    with transaction.atomic():
        repair.save()
        if made:
            record_version(repair, *made)
        retry_repair(repair, user)
    return repair


def retry_repair(repair: Repair, user: User | None) -> None:
    """A version that it has made is kept, and compared again on the labels as they are now."""
    begin(repair, FinishRepair(repair=repair.pk), user)


@transaction.atomic
def record_version(repair: Repair, spec: RewardSpec, notes: Sequence[str]) -> None:
    """Saves it as the reward's next version, or as a new reward if that would bury someone's edit."""
    old = repair.old_version
    reward = Reward.objects.select_for_update().get(pk=old.reward_id)
    repair.refresh_from_db(fields=["new_version", "notes"])
    if repair.new_version:  # An errand that lost its lease got there first.
        return
    if spec == old.spec:
        raise Refusal(f"This gives the same reward as {old}, so there is nothing to compare.")
    repaired = Repair.objects.filter(run=repair.run, new_version__isnull=False).exclude(method=RepairMethod.OTHER)
    edit = reward.versions.filter(number__gt=old.number).exclude(pk__in=repaired.values("new_version")).first()
    if edit:
        version = save_reward(spec, f"{reward.name[:100]} (repaired)", repair.created_by)
        notes = [*notes, f"{edit} was saved after {old}, and its changes are not in this. So this is a new reward."]
    else:
        version = save_reward(spec, reward.name, repair.created_by, into=reward)
        rerun_cases(version, repair.created_by)
    repair.new_version, repair.notes = version, storable(list(notes))
    repair.save(update_fields=["new_version", "notes"])


def rubric_to_edit(run: Run, name: str, user: User | None) -> RubricVersion | None:
    """The stored version of a term's shared criteria. Those written in the reward itself become a rubric first."""
    version = run.next_reward_version
    term = rubric_term(version.spec, name)
    if term is None:
        raise Refusal(f"{version} has no rubric term.")
    if not (term.rubric and term.rubric.criteria):
        return None
    return stored_rubric(term.rubric) or save_rubric(term.rubric, f"{version.reward.name[:100]} criteria", user)


def _other_version(old: RewardVersion, options: OtherOptions) -> RewardVersion:
    version = RewardVersion.objects.filter(pk=options.version).first()
    if version is None or version == old:
        raise Refusal(f"Choose a version other than {old} to compare it with.")
    return version


def _edited(reward: RewardSpec, options: RubricOptions) -> tuple[RewardSpec, list[str]]:
    term, version = rubric_term(reward, options.term), RubricVersion.objects.filter(pk=options.rubric_version).first()
    if term is None or version is None:
        raise Refusal("There is no such rubric." if term else "The run's reward has no rubric term.")
    if term.rubric and RubricVersion.digest_of(term.rubric) == version.digest:
        raise Refusal("The run's reward has these very criteria already, so there is nothing to compare.")
    return with_rubric(reward, term, version.spec)
