from typing import Any

from ninja import Query
from pydantic import Field

from rewards.refusals import Refusal
from rewards.reward_files import parse_reward
from rewards.spec import RewardSpec
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.cases import rerun_cases
from webapp.actions.rewards import save_reward
from webapp.api.errors import fields_named
from webapp.api.paging import Page, Paging
from webapp.api.parts import Id, Name, OptionalName, Sent, found
from webapp.api.routing import RuledRouter
from webapp.api.versions import Archiving, NamedFilter, NamedOut, VersionOut, Versions
from webapp.models import RewardVersion
from webapp.queries.rewards import reward_for_page

router = RuledRouter(tags=["rewards"])
REWARDS = Versions(RewardVersion, "reward")


class RewardVersionOut(VersionOut):
    reward_id: int
    spec: dict[str, Any] = Field(validation_alias="definition", description="With its defaults filled in.")


class _TermsIn(Sent):
    spec: RewardSpec | None = Field(None, examples=[{"terms": [{"kind": "exact_match"}]}])
    text: str = Field("", description="In place of `spec`: a reward.toml, or an OpenAI grader's JSON.")

    def allowed(self) -> RewardSpec:
        if bool(self.spec) == bool(self.text):
            raise Refusal("Give either `spec` or `text`.", "spec")
        with fields_named({}, "spec" if self.spec else "text"):
            return reward_for_page(self.spec or parse_reward(self.text.encode(), "The text"))


class RewardIn(_TermsIn):
    name: Name


class RewardVersionIn(_TermsIn):
    name: OptionalName = Field("", description="Empty keeps its name.")


@router.get("/rewards", response=Page[NamedOut[RewardVersionOut]])
@allow(RESEARCHERS)
def list_rewards(request: SignedInRequest, wanted: Query[NamedFilter]) -> Any:
    return REWARDS.page_of_owners(request, wanted)


@router.post("/rewards", response={201: RewardVersionOut})
@allow(RESEARCHERS)
def create_reward(request: SignedInRequest, sent: RewardIn) -> Any:
    """It may name only registered judges, and models on the hub or in the configured folders."""
    return save_reward(sent.allowed(), sent.name, request.user)


@router.get("/rewards/{int:id}", response=NamedOut[RewardVersionOut])
@allow(RESEARCHERS)
def get_reward(request: SignedInRequest, id: Id) -> Any:
    return REWARDS.with_latest(id)


@router.patch("/rewards/{int:id}", response=NamedOut[RewardVersionOut])
@allow(RESEARCHERS)
def archive_reward(request: SignedInRequest, id: Id, change: Archiving) -> Any:
    return REWARDS.archive(id, change)


@router.get("/rewards/{int:id}/versions", response=Page[RewardVersionOut])
@allow(RESEARCHERS)
def list_reward_versions(request: SignedInRequest, id: Id, paging: Query[Paging]) -> Any:
    return REWARDS.page_of_versions(request, id, paging)


@router.post("/rewards/{int:id}/versions", response={201: RewardVersionOut})
@allow(RESEARCHERS)
def create_reward_version(request: SignedInRequest, id: Id, sent: RewardVersionIn) -> Any:
    """The same terms as the latest version's give that version."""
    reward = REWARDS.owner_at(id)
    version = save_reward(sent.allowed(), sent.name or reward.name, request.user, into=reward)
    rerun_cases(version, request.user)
    return version


@router.get("/reward-versions/{int:id}", response=RewardVersionOut)
@allow(RESEARCHERS)
def get_reward_version(request: SignedInRequest, id: Id) -> Any:
    return found(REWARDS.all, id)
