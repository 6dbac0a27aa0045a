from collections.abc import Callable
from functools import partial

from csp.constants import HEADER
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.text import slugify
from django.views.decorators.cache import never_cache

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.evidence.documents import evidence_report, model_card, report_policy
from webapp.models import Run
from webapp.views.downloads import text_download


@allow(RESEARCHERS)
@never_cache
def report(request: SignedInRequest, pk: int) -> HttpResponse:
    """Shown, or with `?download` saved."""

    def answer(run: Run, step: int) -> HttpResponse:
        page, name = evidence_report(run, step), f"{slugify(run.name) or 'run'}-step-{step}-evidence.html"
        if "download" in request.GET:
            return text_download(name, page)
        return HttpResponse(page, headers={HEADER: f"{report_policy()}; frame-ancestors 'none'"})

    return _of_step(request, pk, answer)


@allow(RESEARCHERS)
@never_cache
def card(request: SignedInRequest, pk: int) -> HttpResponse:
    return _of_step(request, pk, partial(_card, merged="merged" in request.GET))


def _card(run: Run, step: int, *, merged: bool) -> HttpResponse:
    return HttpResponse(model_card(run, step, merged=merged), content_type="text/plain; charset=utf-8")


def _of_step(request: SignedInRequest, pk: int, answer: Callable[[Run, int], HttpResponse]) -> HttpResponse:
    run, typed = get_object_or_404(Run, pk=pk), request.GET.get("step", "")
    try:
        if typed and not (typed.isdecimal() and len(typed) < 10):
            raise Refusal("The step must be a whole number.")
        latest = run.checkpoints.last()
        return answer(run, int(typed) if typed else latest.step if latest else run.step or 1)
    except Refusal as refusal:
        return render(request, "runs/not_offered.html", {"run": run, "reason": refusal.message}, status=404)
