"""A run's rollouts and an evaluation's answers, which are stored alike."""

from typing import Any, Literal

from django.db.models import BigIntegerField, Value
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from ninja import Schema
from pydantic import Field

from rewards.refusals import Refusal
from webapp.api.paging import Paging
from webapp.api.parts import address_of
from webapp.forms.rollouts import RolloutFilter
from webapp.models import Rollout, Run, Split
from webapp.queries.rollout_pages import in_given_order
from webapp.queries.rollouts import run_rollouts


class RolloutOut(Schema):
    id: int
    group_id: int = Field(description="Shared by the rollouts of one prompt.")
    position: int
    step: int = Field(validation_alias="group.step")
    split: Split = Field(validation_alias="group.split")
    example_index: int = Field(validation_alias="group.example_index")
    prompt: list[dict[str, Any]] = Field(validation_alias="group.prompt")
    reference: str | None = Field(validation_alias="group.reference")
    text: str
    turns: list[dict[str, Any]] = Field(
        description="Only of an episode. Each may have a reward, an advantage and calls."
    )
    token_count: int
    truncated: bool
    reward: float | None = Field(description="Null is unscored, and `error` says why.")
    terms: list[dict[str, Any]]
    error: str
    advantage: float | None
    excluded: str = Field(description="Why it was not trained on, if it was not.")
    origin: str | None = Field(
        description="Null unless a method added it: stored, replayed, exploring, continued or copy."
    )
    hidden_score: float | None
    reward_version_id: int | None
    weight_version: int | None = Field(description="How many steps had trained the weights that wrote it, if known.")


class RolloutFilters(Paging):
    q: str = Field("", description="Text in the answer, the prompt or the reference.")
    only: Literal["truncated", "unscored", "tied", "above", "below"] | None = None
    min_reward: float | None = None
    max_reward: float | None = None
    order: Literal["oldest", "best", "worst", "longest"] = "oldest"
    after: int | None = Field(None, ge=1, lt=2**63, description="A rollout's id. The list starts after it.")


def page_of_rollouts(request: HttpRequest, run: Run, wanted: RolloutFilters) -> dict[str, Any]:
    scored_by = Coalesce("group__reward_version", Value(run.reward_version_id), output_field=BigIntegerField())
    chosen = wanted.model_dump(mode="json", exclude={"limit", "offset", "after"}, exclude_none=True)
    filters = RolloutFilter(chosen, run_rollouts(run))
    if not filters.is_valid():
        raise Refusal(filters.form.first_error(), next(iter(filters.errors)))
    matches = filters.matches(run)
    start = matches.neighbour(wanted.after)
    if wanted.after and start is None:
        raise Refusal(f"Rollout {wanted.after} is not one of these.", "after")
    ids, _ = matches.ids(matches.order, wanted.limit + 1, start, wanted.offset)
    rows = Rollout.objects.select_related("group").annotate(reward_version_id=scored_by)
    following = None
    if len(ids) > wanted.limit:  # By its neighbour, since an offset would walk through every earlier page.
        query = request.GET.copy()
        query.pop("offset", None)
        query["after"] = str(ids[wanted.limit - 1])
        following = address_of(request, f"{request.path}?{query.urlencode()}")
    return {"items": in_given_order(rows, ids[: wanted.limit]), "count": matches.count(), "next": following}
