"""An expert's pages. A blind queue's scores are never loaded here, and an item is known only by its assignment."""

from typing import Any
from uuid import UUID, uuid4

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, replace_url

from webapp.access import SIGNED_IN, SignedInRequest, allow
from webapp.actions import assignments
from webapp.forms.answers import AnswersForm
from webapp.forms.sending import as_initial, draft_of, seconds_of, submission_of
from webapp.models import Assignment, AssignmentState, Queue, QueueKind
from webapp.queries.additions import runs_waiting_for
from webapp.queries.serving import Outlook, queues_of
from webapp.queries.workspace import answered_by, assignments_of, has_come_back, shown_scores, undo_target, unsaved_edit

# Tells the page that its own copy of the answers is no longer needed.
KEPT = "X-Kept"
_LABELS_A_PAGE = 30


@allow(SIGNED_IN)
@never_cache
def home(request: SignedInRequest) -> HttpResponse:
    outlooks = [Outlook(queue, request.user) for queue in queues_of(request.user)]
    outlooks.sort(key=lambda outlook: (not outlook.left, not outlook.more_may_come))
    context = {
        "outlooks": outlooks,
        "unsaved": unsaved_edit(request.user),
        "suggesting": runs_waiting_for(request.user),
    }
    return render(request, "review/home.html", context)


@allow(SIGNED_IN)
@never_cache
def recent(request: SignedInRequest) -> HttpResponse:
    page = Paginator(answered_by(request.user), _LABELS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "review/recent.html", {"page": page})


@allow(SIGNED_IN)
@never_cache
def next_task(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(request.user.queues.all(), pk=pk)
    if request.method == "POST":
        assignments.bring_back_skipped(queue, request.user)
    return _go_on(request, queue)


@allow(SIGNED_IN)
@never_cache
def task(request: SignedInRequest, key: UUID) -> HttpResponse:
    assignment = get_object_or_404(assignments_of(request.user), pk=key)
    queue = assignment.item.queue
    if request.method != "POST":
        if queue.archived:
            return _closed(request, queue)
        if has_come_back(assignment):
            return _go_on(request, queue)
        assignments.renew_lease(assignment)
        return _show(request, assignment)
    if "skip" in request.POST:
        assignments.save_draft(assignment, draft_of(request.POST), submission_of(request.POST))
        assignments.skip(assignment)
        return _settled(_go_on(request, queue, "Skipped"))
    if "discard" in request.POST:
        assignments.discard_draft(assignment)
        return _settled(_go_on(request, queue, "Left as it was"))
    form = AnswersForm(assignment.item, assignment.order, request.POST)
    if not form.is_valid():
        assignments.save_draft(assignment, draft_of(request.POST), None)
        return _show(request, assignment, form)
    assignments.submit_answers(assignment, form.answers(), submission_of(request.POST), seconds_of(request.POST))
    if queue.archived:
        messages.success(request, "Your answers are saved.")
    is_first_save = assignment.state == AssignmentState.LEASED  # As it was loaded. An edit may be beyond undoing.
    return _settled(_go_on(request, queue, "Answer saved", undo=assignment if is_first_save else None))


@allow(SIGNED_IN)
@require_POST
def draft(request: SignedInRequest, key: UUID) -> HttpResponse:
    assignment = get_object_or_404(assignments_of(request.user), pk=key)
    if "unchanged" not in request.POST:
        assignments.save_draft(assignment, draft_of(request.POST), submission_of(request.POST))
    assignments.renew_lease(assignment)
    return HttpResponse(status=204)


def _settled(response: HttpResponse) -> HttpResponse:
    response[KEPT] = "1"
    return response


def _go_on(request: SignedInRequest, queue: Queue, news: str = "", undo: Assignment | None = None) -> HttpResponse:
    """With htmx the next item comes in the same response, so moving on takes one round trip."""
    if queue.archived or queue.kind != QueueKind.EXPERTS:
        return _closed(request, queue)
    if request.method == "POST" and not request.htmx:
        return redirect("review_next", queue.pk)
    assignment, outlook = assignments.serve(queue, request.user)
    if assignment:
        return (
            _show(request, assignment, news=news, outlook=outlook, undo=undo) if request.htmx else redirect(assignment)
        )
    state = f"{outlook.more_may_come:d}-{outlook.skipped}"
    if outlook.sequel_may_come:
        state += f"-{outlook.sequel.pk if outlook.sequel else 0}"
    if request.htmx and request.GET.get("seen") == state:
        return HttpResponse(status=204)
    context = {"outlook": outlook, "state": state, "undo": undo_target(request.user, queue)}
    context["unsaved"] = unsaved_edit(request.user)
    return _page(request, "review/_nothing_left.html", reverse("review_next", args=[queue.pk]), queue, context)


def _show(
    request: SignedInRequest,
    assignment: Assignment,
    form: AnswersForm | None = None,
    news: str = "",
    outlook: Outlook | None = None,
    undo: Assignment | None = None,
) -> HttpResponse:
    item, queue = assignment.item, assignment.item.queue
    label = None if outlook and outlook.has_nothing_begun else assignment.label()
    if form is None:
        form = AnswersForm(item, assignment.order, initial_answers=label.answers if label else None)
        form.initial = as_initial(assignment.draft) if assignment.draft else form.initial
    if not queue.blind:
        assignments.note_scores_shown(assignment)
    context = {
        "assignment": assignment,
        "label": label,
        "form": form,
        "news": news,
        "prompt": item.prompt,
        "reference": item.reference if queue.questions.show_reference else None,
        "rubric_guidelines": item.rubric_guidelines,
        "scores": None if queue.blind else shown_scores(item, assignment.order),
        "submission": uuid4(),
        "seconds": form.data.get("seconds") or form.initial.get("seconds") or (label and label.seconds) or 0,
        "outlook": outlook or Outlook(queue, request.user),
        "undo": undo or undo_target(request.user, queue, assignment),
    }
    return _page(request, "review/_task.html", assignment.get_absolute_url(), queue, context)


def _page(request: SignedInRequest, part: str, url: str, queue: Queue, context: dict[str, Any]) -> HttpResponse:
    context |= {"queue": queue, "part": part}
    if request.htmx:
        return replace_url(render(request, part, context), url)
    return render(request, "review/workspace.html", context)


def _closed(request: SignedInRequest, queue: Queue) -> HttpResponse:
    messages.info(request, f"“{queue.name}” has been closed. Thank you for your help.")
    return HttpResponseClientRedirect(reverse("review")) if request.htmx else redirect("review")
