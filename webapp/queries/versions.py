"""Versions of datasets, rubrics and rewards."""

from typing import TypeVar

from django.db.models import Case, OuterRef, QuerySet, Subquery, When
from django.http import Http404

from webapp.models import DatasetVersion, RewardVersion, RubricVersion

AnyVersion = TypeVar("AnyVersion", DatasetVersion, RewardVersion, RubricVersion)


def latest_versions(model: type[AnyVersion], owner: str, *, archived: bool = False) -> QuerySet[AnyVersion]:
    """The newest version of each, newest first. `owner` names the field that points to what it is a version of."""
    newest = model.objects.filter(**{owner: OuterRef(owner)}).values("pk")[:1]
    versions = model.objects.filter(pk=Subquery(newest), **{f"{owner}__archived": archived})
    return versions.select_related(owner, "created_by")


def versions_on_offer(model: type[AnyVersion], owner: str, linked_id: str = "") -> QuerySet[AnyVersion]:
    """The version that a link names or, if it names none, the newest of each, with those that pipelines made last."""
    linked = model.objects.filter(pk=linked_id) if linked_id.isdecimal() else model.objects.none()
    if linked.exists():
        return linked
    by_a_person = When(**{"dataset__pipeline" if owner == "dataset" else "made_by": None}, then=0)
    return latest_versions(model, owner).order_by(Case(by_a_person, default=1), "-pk")


def version_or_404(versions: QuerySet[AnyVersion], number: int | None) -> AnyVersion:
    """The version with that number, or the newest."""
    version = (versions if number is None else versions.filter(number=number)).first()
    if version is None:
        raise Http404
    return version
