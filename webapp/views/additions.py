"""A run's additions: the researcher's tab, and the page on which an expert approves them."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SIGNED_IN, SignedInRequest, allow
from webapp.actions.additions import decide_addition, set_approvers
from webapp.forms.additions import ApproversForm
from webapp.models import Addition, AdditionStatus, Run, User
from webapp.queries.additions import additions_of, in_context, runs_open_to, status_counts
from webapp.queries.assignments import current_queues
from webapp.queries.dashboard import dashboard_runs

_A_PAGE = 20
_FOR_AN_EXPERT = 10
_DECISIONS = {"approve": True, "reject": False}


@allow(RESEARCHERS)
@never_cache
def additions(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    form = ApproversForm(run, request.POST if request.method == "POST" else None)
    if form.is_valid():
        set_approvers(run, form.cleaned_data["approvers"], request.user)
        messages.success(request, "Saved who may approve.")
        return redirect("run_additions", pk)
    status = request.GET["status"] if request.GET.get("status") in AdditionStatus.values else ""
    page = Paginator(additions_of(run, status).order_by("-pk"), _A_PAGE).get_page(request.GET.get("page"))
    counts = status_counts(run)
    context = {
        "run": run,
        "page": page,
        "shown": in_context(run, page),
        "status": status,
        "total": sum(counts.values()),
        "statuses": [
            (each.value, each.label, counts[each]) for each in AdditionStatus if counts[each] or each == status
        ],
    }
    if request.htmx and not request.htmx.history_restore_request:
        return render(request, "additions/_list.html", context)
    labelling = User.objects.filter(queues__in=current_queues().filter(run=run)).distinct().order_by("username")
    return render(request, "additions/run_additions.html", context | {"form": form, "labelling": labelling})


@allow(RESEARCHERS)
@require_POST
def decide(request: SignedInRequest, pk: int, addition_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    return _decide(request, run, addition_id, "additions/_addition.html", "run_additions")


@allow(SIGNED_IN)
@never_cache
def suggestions(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(runs_open_to(request.user), pk=pk)
    waiting = additions_of(run, AdditionStatus.WAITING)
    shown = in_context(run, waiting[:_FOR_AN_EXPERT])
    context = {"run": run, "shown": shown, "more": waiting.count() - len(shown)}
    return render(request, "additions/suggestions.html", context)


@allow(SIGNED_IN)
@require_POST
def decide_suggestion(request: SignedInRequest, pk: int, addition_id: int) -> HttpResponse:
    run = get_object_or_404(runs_open_to(request.user), pk=pk)
    get_object_or_404(run.additions, pk=addition_id, held=True)  # No other was ever put to an expert.
    return _decide(request, run, addition_id, "additions/_suggestion.html", "review_suggestions")


def _decide(request: SignedInRequest, run: Run, addition_id: int, card: str, page: str) -> HttpResponse:
    addition: Addition = get_object_or_404(run.additions, pk=addition_id)
    problem = ""
    try:
        if (approved := _DECISIONS.get(request.POST.get("decision", ""))) is None:
            raise Refusal("Choose to approve it or to reject it.")
        addition = decide_addition(addition, approved, request.user)
    except Refusal as refusal:
        problem = refusal.message
    if request.htmx:
        return render(request, card, {"run": run, "one": in_context(run, [addition])[0], "problem": problem})
    if problem:
        messages.error(request, problem)
    return redirect(page, run.pk)
