"""Datasets, rubrics and rewards are each a name, with versions that never change."""

from typing import Any, Generic, TypeVar

from django.http import HttpRequest
from ninja.errors import HttpError
from pydantic import BaseModel, Field

from webapp.actions.archiving import set_archived
from webapp.api.paging import Paging, page_of
from webapp.api.parts import AuthoredOut, Sent, found
from webapp.queries.versions import latest_versions

Shown = TypeVar("Shown")


class VersionOut(AuthoredOut):
    id: int = Field(description="What a launch names.")
    number: int
    digest: str


class NamedOut(BaseModel, Generic[Shown]):
    id: int
    name: str
    archived: bool
    latest: Shown


class NamedFilter(Paging):
    name: str = Field("", description="Its whole name.")
    archived: bool = False


class Archiving(Sent):
    archived: bool


class Versions:
    """Reads one model of versions. `owner` names its field that points to what they are versions of."""

    def __init__(self, model: Any, owner: str) -> None:
        self.model, self.owner = model, owner
        self.all = model.objects.select_related(owner, "created_by")

    def page_of_owners(self, request: HttpRequest, wanted: NamedFilter) -> dict[str, Any]:
        latest = latest_versions(self.model, self.owner, archived=wanted.archived).order_by(f"{self.owner}_id")
        if wanted.name:
            latest = latest.filter(**{f"{self.owner}__name": wanted.name})
        return page_of(request, latest, wanted, lambda versions: map(self._named, versions))

    def page_of_versions(self, request: HttpRequest, pk: int, paging: Paging) -> dict[str, Any]:
        return page_of(request, self.all.filter(**{self.owner: self.owner_at(pk)}).order_by("number"), paging)

    def owner_at(self, pk: int, field: str | None = None) -> Any:
        return found(self.model._meta.get_field(self.owner).related_model.objects.all(), pk, field)

    def with_latest(self, pk: int) -> dict[str, Any]:
        latest = self.all.filter(**{self.owner: self.owner_at(pk)}).first()
        if latest is None:
            raise HttpError(404, f"The {self.owner} has no version yet.")
        return self._named(latest)

    def archive(self, pk: int, change: Archiving) -> dict[str, Any]:
        set_archived(self.owner_at(pk), archived=change.archived)
        return self.with_latest(pk)

    def _named(self, latest: Any) -> dict[str, Any]:
        owner = getattr(latest, self.owner)
        return {"id": owner.pk, "name": owner.name, "archived": owner.archived, "latest": latest}
