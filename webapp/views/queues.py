"""Researchers' view of queues."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import queues as actions
from webapp.forms.items import ItemFilter, MoreForm
from webapp.forms.queues import QueueForm, form_for
from webapp.models import Group, Label, Queue
from webapp.queries import queue_progress
from webapp.queries.blind_tests import win_rate
from webapp.queries.dashboard import dashboard_runs
from webapp.queries.queue_settings import reviewable_runs
from webapp.run_checks import require_scored_rollouts
from webapp.views.offered import offered_if
from webapp.views.refusals import refusal_as_message

_ROWS_A_PAGE = 50


@allow(RESEARCHERS)
def queues(request: SignedInRequest) -> HttpResponse:
    listed = queue_progress.listed(Queue.objects.filter(archived="archived" in request.GET))
    page = Paginator(listed, _ROWS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "queues/list.html", {"page": page})


@allow(RESEARCHERS)
@offered_if(require_scored_rollouts)
def run_queues(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    listed = queue_progress.listed(run.queues.order_by("archived", "-pk"))
    page = Paginator(listed, _ROWS_A_PAGE).get_page(request.GET.get("page"))
    idle = queue_progress.idle_queues(run) if run.state == "waiting" else []
    return render(request, "queues/of_run.html", {"run": run, "page": page, "idle": idle})


@allow(RESEARCHERS)
def choose_run(request: SignedInRequest) -> HttpResponse:
    page = Paginator(reviewable_runs().filter(archived=False), _ROWS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "queues/choose_run.html", {"page": page})


@allow(RESEARCHERS)
def new_queue(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    if not run.has_scored_rollouts:
        messages.error(request, f"“{run.name}” has no scored rollouts for experts to see. Choose one of these runs.")
        return redirect("choose_run")
    form = QueueForm(request.POST if request.method == "POST" else None, run)
    if form.is_valid():
        try:
            return redirect(actions.create_queue(run, user=request.user, **form.chosen()))
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "queues/new.html", {"run": run, "form": form})


@allow(RESEARCHERS)
def edit_queue(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    form = form_for(queue)(request.POST if request.method == "POST" else None, queue.run, queue)
    if form.is_valid():
        try:
            messages.success(request, f"Saved “{actions.change_queue(queue, **form.chosen())}”.")
            return redirect(queue)
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "queues/edit.html", {"queue": queue, "run": queue.run, "form": form})


@allow(RESEARCHERS)
@vary_on_headers("HX-Request", "HX-Target")
def queue(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    if request.htmx.target == "queue-progress":
        return _progress(request, queue)
    filters = ItemFilter(request.GET, queue)
    page = Paginator(filters.qs, _ROWS_A_PAGE).get_page(request.GET.get("page"))
    groups = Prefetch("group", Group.objects.only("run", "step", "superseded"))
    prefetch_related_objects(list(page), "replies", groups, Prefetch("labels", Label.objects.current()))
    context = {"queue": queue, "form": filters.form, "page": page}
    if request.htmx:
        return render(request, "queues/_items.html", context)
    context |= {
        "progress": queue_progress.progress(queue),
        "experts": queue_progress.expert_records(queue),
        "objections": queue_progress.objections(queue),
        "disputed": len(queue_progress.disputed(queue)),
        "win_rate": win_rate(queue.blind_test) if hasattr(queue, "blind_test") else None,
    }
    return render(request, "queues/detail.html", context)


@allow(RESEARCHERS)
@require_POST
def add_more(request: SignedInRequest, pk: int) -> HttpResponse:
    queue, form = get_object_or_404(Queue, pk=pk), MoreForm(request.POST)
    with refusal_as_message(request):
        if not form.is_valid():
            raise Refusal(form.first_error())
        added = actions.add_more(queue, form.cleaned_data["count"])
        queue.refresh_from_db()
        messages.success(request, f"Added {added:,} to the random audit. The budget is now {queue.budget:,} labels.")
    return redirect(queue)


@allow(RESEARCHERS)
@require_POST
def archive_queue(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    actions.archive_queue(queue, archived="restore" not in request.POST)
    messages.success(request, f"{'Archived' if queue.archived else 'Restored'} “{queue}”.")
    return redirect(queue)


def _progress(request: SignedInRequest, queue: Queue) -> HttpResponse:
    """New items join the list below too, unless the reader has filtered it or turned its page."""
    progress = queue_progress.progress(queue)
    has_grown = request.GET.get("items") != str(progress.items["all"])
    is_at_start = request.htmx.current_url_abs_path == queue.get_absolute_url()
    context = {"queue": queue, "progress": progress, "refresh_items": has_grown and is_at_start}
    return render(request, "queues/_progress.html", context)
