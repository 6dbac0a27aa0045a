from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.vary import vary_on_headers

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.forms.rollouts import PlaceForm, RolloutFilter
from webapp.models import Rollout
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.rollout_pages import rollout_page
from webapp.queries.token_colours import COLOURS, can_be_coloured, colouring_of
from webapp.review import episodes
from webapp.run_checks import require_rollouts
from webapp.views.offered import offered_if

_ROLLOUTS_A_PAGE = 50


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
@offered_if(require_rollouts)
def rollouts(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    if hasattr(run, "evaluation"):
        return redirect("evaluation_answers", pk)
    filters = RolloutFilter.of_run(run, request.GET)
    place = PlaceForm(request.GET)
    place.is_valid()  # What is missing or mistyped is left out.
    wanted = place.cleaned_data
    page = rollout_page(
        filters.matches(run),
        _ROLLOUTS_A_PAGE,
        wanted.get("page", 1),
        after=wanted.get("after"),
        before=wanted.get("before"),
        count_all="count" in wanted,
    )
    context = {"run": run, "form": filters.form, "page": page}
    return render(request, "rollouts/_results.html" if request.htmx else "rollouts/browser.html", context)


@allow(RESEARCHERS)
def group(request: SignedInRequest, pk: int, group_id: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    found = get_object_or_404(run.groups.prefetch_related("rollouts"), pk=group_id)
    if hasattr(run, "evaluation") and not found.superseded:
        return redirect("evaluated_example", pk, found.example_index + 1)
    colour = request.GET.get("colour", "")
    context: dict[str, Any] = {"run": run, "group": found, "colours": COLOURS if can_be_coloured(found) else {}}
    if colour in context["colours"]:
        context |= {"colour": colour, "colouring": colouring_of(found, colour)}
    return render(request, "rollouts/group.html", context)


def turn_asked_for(request: SignedInRequest, rollout: Rollout) -> int:
    """0 is the whole rollout."""
    turn = request.GET.get("turn", "0")
    if turn not in map(str, range(len(episodes.replies_in(rollout.turns)) + 1)):
        raise Http404("This rollout has no such turn.")
    return int(turn)
