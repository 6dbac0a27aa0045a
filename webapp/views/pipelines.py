from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.models import Pipeline, Stage


@allow(RESEARCHERS)
def pipelines(request: SignedInRequest) -> HttpResponse:
    return render(request, "page.html")


@allow(RESEARCHERS)
def pipeline(request: SignedInRequest, pk: int) -> HttpResponse:
    return render(request, "page.html", {"pipeline": get_object_or_404(Pipeline, pk=pk)})


@allow(RESEARCHERS)
def stage(request: SignedInRequest, pk: int, stage_id: int) -> HttpResponse:
    return render(request, "page.html", {"stage": get_object_or_404(Stage, pipeline=pk, pk=stage_id)})
