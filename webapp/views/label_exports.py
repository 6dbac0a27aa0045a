"""The page of exports, which also serves each of its files, as `?format=`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.vary import vary_on_headers

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.importers.label_sheets import COLUMNS, sheet_rows
from webapp.models import Label, Queue, Run
from webapp.queries.agreement_cases import Filters, read_cases
from webapp.queries.command_files import agreement_rows, audit_rows, audited_measures
from webapp.queries.label_records import item_records
from webapp.queries.label_scope import Scope
from webapp.queries.training_rows import preference_rows, sft_rows
from webapp.run_checks import require_scored_rollouts
from webapp.views.downloads import streamed_download
from webapp.views.offered import offered_if

_ROWS_A_CHUNK = 200


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def of_queue(request: SignedInRequest, pk: int) -> HttpResponseBase:
    queue = get_object_or_404(Queue, pk=pk)
    return _answer(request, Scope(queue), {"queue": queue, "frame": "queues/queue_page.html"})


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
@offered_if(require_scored_rollouts)
def of_run(request: SignedInRequest, pk: int) -> HttpResponseBase:
    run = get_object_or_404(Run, pk=pk)
    return _answer(request, Scope(run), {"run": run, "frame": "runs/run_page.html"})


def _answer(request: SignedInRequest, scope: Scope, context: dict[str, Any]) -> HttpResponseBase:
    if "format" in request.GET:
        name, chunks = _file(request, scope)
        return streamed_download(f"{scope.file_stem}-{name}", chunks)
    # Each of these reads every label, so the page asks for them once it is shown.
    match request.htmx.target:
        case "export-pairs" | "export-sft" as target:
            format_name = target.removeprefix("export-")
            count = sum(1 for _ in (preference_rows if format_name == "pairs" else sft_rows)(scope))
            return render(request, "labels/_rows.html", {"count": count, "format": format_name})
        case "export-agreement":
            return render(request, "labels/_questions.html", {"questions": list(read_cases(scope, Filters()))})
    context |= {
        "item_count": scope.items().count(),
        "label_count": Label.objects.current().filter(item__queue__in=scope.queues).count(),
        "measures": audited_measures(scope),
    }
    return render(request, "labels/export.html", context)


def _file(request: SignedInRequest, scope: Scope) -> tuple[str, Iterator[bytes]]:
    records = item_records(scope, history=bool(request.GET.get("history")))
    match request.GET["format"]:
        case "jsonl":
            return "labels.jsonl", _json_lines(records)
        case "csv":
            return "labels.csv", _csv(chain([COLUMNS], chain.from_iterable(map(sheet_rows, records))))
        case "pairs":
            return "pairs.jsonl", _json_lines(preference_rows(scope))
        case "sft":
            return "sft.jsonl", _json_lines(sft_rows(scope))
        case "agreement":
            for question, items in read_cases(scope, Filters()).items():
                if request.GET.get("question") in (None, question.key):
                    return f"agreement-{question.level}.csv", _csv(agreement_rows(question, items))
        case "audit" if scope.run:
            for measure in audited_measures(scope):
                if request.GET.get("measure") in (None, measure.name):
                    return "audit.csv", _csv(audit_rows(scope.run, measure))
    raise Http404


def _json_lines(rows: Iterator[dict[str, Any]]) -> Iterator[bytes]:
    while chunk := list(islice(rows, _ROWS_A_CHUNK)):
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in chunk)
        # Some readers split lines at these too.
        yield text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}).encode()


def _csv(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    yield "\ufeff".encode()  # Without the mark, Excel does not read it as UTF-8.
    remaining = iter(rows)
    while chunk := list(islice(remaining, _ROWS_A_CHUNK)):
        csv.writer(file := io.StringIO()).writerows(chunk)
        yield file.getvalue().encode()
