from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp import artefacts
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.runs import set_priority
from webapp.forms.priority import PriorityForm
from webapp.models import Follower, Run
from webapp.models.runs import HIGHEST_PRIORITY
from webapp.queries.run_queue import run_queue
from webapp.queries.workers import worker_uses
from webapp.views.downloads import chunks_of, streamed_download


@allow(RESEARCHERS)
@never_cache
def workers(request: SignedInRequest) -> HttpResponse:
    context = {"uses": worker_uses(), "queue": list(run_queue()), "highest_priority": HIGHEST_PRIORITY}
    return render(request, "workers/_live.html" if request.htmx else "workers/page.html", context)


@allow(RESEARCHERS)
@require_POST
def prioritise(request: SignedInRequest, pk: int) -> HttpResponse:
    run, form = get_object_or_404(Run, pk=pk), PriorityForm(request.POST)
    if form.is_valid():
        set_priority(run, form.cleaned_data["priority"])
        messages.success(request, f"“{run.name}” now has priority {form.cleaned_data['priority']}.")
    else:
        messages.error(request, form.first_error())
    return redirect("workers")


@allow(RESEARCHERS)
def download_node_log(_request: SignedInRequest, pk: int, attempt: int, node: int) -> HttpResponseBase:
    path = get_object_or_404(Follower, attempt__run=pk, attempt__number=attempt, number=node).log_path
    if not artefacts.fetch(path).exists():
        raise Http404
    return streamed_download(f"run-{pk}-attempt-{attempt}-node-{node}.log", chunks_of(path.open("rb")))
