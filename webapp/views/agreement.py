from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.vary import vary_on_headers

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.forms.agreement import AgreementFilters, filters_in
from webapp.models import Label, Queue, Run, Stream
from webapp.queries.agreement import Figures, report
from webapp.queries.agreement_cases import Case
from webapp.queries.disagreements import disagreements
from webapp.queries.label_scope import Scope
from webapp.review.comparable import Question
from webapp.run_checks import require_scored_rollouts
from webapp.views.offered import offered_if

_DISAGREEMENTS_A_PAGE = 10
_PAIRS_UNFOLDED = 12
# More than this many labels take long enough that the page is sent first, and asks for its figures.
_LABELS_AT_ONCE = 1_500


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def of_queue(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    return _page(request, Scope(queue), {"queue": queue, "frame": "queues/queue_page.html"})


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
@offered_if(require_scored_rollouts)
def of_run(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    return _page(request, Scope(run), {"run": run, "frame": "runs/run_page.html"})


def _page(request: SignedInRequest, scope: Scope, context: dict[str, object]) -> HttpResponse:
    labels = Label.objects.current().filter(item__queue__in=scope.queues)
    context["label_count"] = count = labels.count()
    wants_figures = request.htmx.target == "agreement"
    if not count or (count > _LABELS_AT_ONCE and not wants_figures):
        return render(request, "agreement/page.html", context)

    filters = filters_in(request.GET)
    found = report(scope, filters, request.GET.get("version", ""))
    labels = labels.filter(stream=filters.stream) if filters.stream else labels
    labels = labels.filter(blind=filters.sight == "blind") if filters.sight else labels
    chosen = next((each for each in found.figures if each.question.key == request.GET.get("question")), None)
    listed = [chosen] if chosen else [each for each in found.figures if each.question.kind != "criteria"]
    judged = [each for each in found.figures if each.judge]
    between = [each for each in found.figures if each.experts.pairs]
    with_judge = bool(judged) and request.GET.get("among") != "experts"
    page = Paginator(_differing(listed, with_judge), _DISAGREEMENTS_A_PAGE).get_page(request.GET.get("page"))
    form = AgreementFilters(filters, found)
    context |= {
        "report": found,
        "form": form,
        "version": form.versions.get(found.version or 0),
        "counts": labels.aggregate(
            all=Count("pk"),
            targeted=Count("pk", filter=Q(stream=Stream.TARGETED)),
            manual=Count("pk", filter=Q(stream=Stream.MANUAL)),
            seen=Count("pk", filter=Q(blind=False)),
        ),
        "between": between,
        "has_scales": any(each.question.is_ordinal for each in found.figures),
        "has_few_pairs": sum(len(each.experts.pairs) for each in between) <= _PAIRS_UNFOLDED,
        "repeated": [each for each in found.figures if each.repeats],
        "judged": judged,
        "with_judge": with_judge,
        "chosen": chosen,
        "page": page,
        "disagreements": disagreements(list(page)),
    }
    return render(request, "agreement/_report.html" if wants_figures else "agreement/page.html", context)


def _differing(listed: list[Figures], with_judge: bool) -> list[tuple[Question, Case]]:
    """Each once, though a criterion with two tags is in two pools."""
    found = {
        (case.item, case.part or each.question, each.question.kind == "preference"): (each.question, case)
        for each in listed
        for case in (each.disputed if with_judge else each.split)
    }
    return list(found.values())
