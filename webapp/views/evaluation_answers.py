"""Reading an evaluation's answers."""

from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils.text import slugify
from django.views.decorators.vary import vary_on_headers

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.forms.evaluation_answers import AnswerFilter
from webapp.queries.answer_lines import answer_lines
from webapp.queries.evaluation_answers import answered_groups
from webapp.queries.evaluations import whole_evaluations
from webapp.views.downloads import streamed_download

_ANSWERS_A_PAGE = 50


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def answers(request: SignedInRequest, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(whole_evaluations(), pk=pk)
    filters = AnswerFilter(evaluation, request.GET)
    page = Paginator(filters.qs, _ANSWERS_A_PAGE).get_page(request.GET.get("page"))
    context = {"evaluation": evaluation, "run": evaluation.run, "form": filters.form, "page": page}
    return render(request, "evaluations/_answers.html" if request.htmx else "evaluations/answers.html", context)


@allow(RESEARCHERS)
def download(request: SignedInRequest, pk: int) -> HttpResponseBase:
    evaluation = get_object_or_404(whole_evaluations(), pk=pk)
    lines = answer_lines(evaluation, AnswerFilter(evaluation, request.GET).qs)
    return streamed_download(f"{slugify(evaluation.run.name) or 'evaluation'}.answers.jsonl", lines)


@allow(RESEARCHERS)
def example(request: SignedInRequest, pk: int, number: int) -> HttpResponse:
    evaluation = get_object_or_404(whole_evaluations(), pk=pk)
    groups = answered_groups(evaluation)
    group = get_object_or_404(groups, example_index=number - 1)
    indices = groups.values_list("example_index", flat=True)
    context = {
        "evaluation": evaluation,
        "run": evaluation.run,
        "group": group,
        "previous": indices.filter(example_index__lt=group.example_index).last(),
        "next": indices.filter(example_index__gt=group.example_index).first(),
    }
    return render(request, "evaluations/example.html", context)
