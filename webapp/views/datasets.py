import tempfile
from itertools import islice

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.vary import vary_on_headers

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.models import Dataset, DatasetVersion, Split, Upload
from webapp.queries import datasets as queries
from webapp.queries.provenance import origins_of, provenance_of
from webapp.queries.versions import latest_versions, version_or_404
from webapp.stored.rejected import as_json_lines, rejected_rows, write_spreadsheet
from webapp.views.downloads import chunks_of, streamed_download
from workers.examples import ExampleFile
from workers.purged import is_purged
from workers.rows import CAME_FROM, changed

_ROWS_A_PAGE = 25


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def datasets(request: SignedInRequest) -> HttpResponse:
    archived = "archived" in request.GET
    mine = Upload.objects.filter(created_by=request.user, version=None).select_related("errand", "dataset")
    # Read before the versions, so that an import which ends between the two queries is in one list at least.
    uploads = [] if archived else list(mine.order_by("-created_at"))
    versions = latest_versions(DatasetVersion, "dataset", archived=archived).select_related("dataset__pipeline")
    made_count = versions.exclude(dataset__pipeline=None).count()
    context = {
        "uploads": uploads,
        "is_busy": any(upload.is_busy for upload in uploads),
        "versions": versions if "made" in request.GET else versions.filter(dataset__pipeline=None),
        "made_count": made_count,
    }
    return render(request, "datasets/_list.html" if request.htmx else "datasets/list.html", context)


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def dataset(request: SignedInRequest, pk: int, number: int | None = None) -> HttpResponse:
    version = version_or_404(get_object_or_404(Dataset, pk=pk).versions.all(), number)
    split = Split.HELD_OUT if request.GET.get("split") == Split.HELD_OUT else Split.TRAIN
    show, text = request.GET.get("show", ""), request.GET.get("q", "").strip()
    positions = queries.find_positions(version, split, show, text)
    page = Paginator(positions, _ROWS_A_PAGE).get_page(request.GET.get("page"))
    provenance, examples = provenance_of(version), queries.examples_at(version, split, list(page))
    if provenance:  # An example's own page has its origins, as links.
        examples = [(position, changed(each, without=[CAME_FROM])) for position, each in examples]
    context = {
        "version": version,
        "provenance": provenance,
        "tab": split.value,
        "show": show,
        "text": text,
        "page": page,
        "examples": examples,
        "has_more_matches": bool(text) and len(positions) == queries.MOST_MATCHES,
        "figures": version.statistics[split],
        "bars": queries.length_bars(version, split),
    }
    return render(request, "datasets/_results.html" if request.htmx else "datasets/detail.html", context)


@allow(RESEARCHERS)
def example(request: SignedInRequest, pk: int, number: int, split: str, place: int) -> HttpResponse:
    version = _version(pk, number, split)
    examples = ExampleFile(version.path(split))
    if not 1 <= place <= len(examples):
        raise Http404
    context = {"version": version, "split": split, "place": place, "count": len(examples)}
    shown = examples[place - 1]
    origins = origins_of(version, shown)
    context |= {"example": changed(shown, without=[CAME_FROM]) if origins else shown, "origins": origins}
    return render(request, "datasets/example.html", context | {"is_purged": is_purged(shown)})


@allow(RESEARCHERS)
def rejected(request: SignedInRequest, pk: int, number: int) -> HttpResponse:
    version = _version(pk, number)
    if not version.rejected:
        raise Http404
    page = Paginator(range(version.rejected["count"]), _ROWS_A_PAGE).get_page(request.GET.get("page"))
    rows = list(islice(rejected_rows(version.rejected_path, page[0]), _ROWS_A_PAGE))
    return render(
        request, "datasets/rejected.html", {"version": version, "tab": "rejected", "page": page, "rows": rows}
    )


@allow(RESEARCHERS)
def download_rejected(_request: SignedInRequest, pk: int, number: int, ending: str) -> HttpResponseBase:
    version = _version(pk, number)
    name = version.file_name("rejected", ending)
    if version.rejected and ending == "jsonl":
        return streamed_download(name, as_json_lines(version.rejected_path))
    if version.rejected and ending == "xlsx" and version.rejected["sheet_columns"]:
        file = tempfile.TemporaryFile()  # noqa: SIM115  The download closes it.
        write_spreadsheet(version.rejected_path, version.rejected["sheet_columns"], file)
        return streamed_download(name, chunks_of(file))
    raise Http404


@allow(RESEARCHERS)
def export(_request: SignedInRequest, pk: int, number: int) -> HttpResponseBase:
    version = _version(pk, number)
    return streamed_download(version.file_name("all"), queries.exported_version(version))


@allow(RESEARCHERS)
def download_split(_request: SignedInRequest, pk: int, number: int, split: str) -> HttpResponseBase:
    version = _version(pk, number, split)
    return streamed_download(version.file_name(split), queries.exported_split(version, split))


def _version(pk: int, number: int, split: str = Split.TRAIN) -> DatasetVersion:
    if split not in Split.values:
        raise Http404
    return get_object_or_404(DatasetVersion, dataset=pk, number=number)
