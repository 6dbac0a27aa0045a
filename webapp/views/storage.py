import shutil

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.errands import start_errand
from webapp.queries.retention import retention_rules
from webapp.queries.storage import largest_datasets, largest_runs, surveys
from webapp.storage import SurveyRequest

_LOW_SHARE = 0.05


@allow(RESEARCHERS)
@never_cache
def storage(request: SignedInRequest) -> HttpResponse:
    """A POST has a worker measure again. The page sends one by itself when its figures are old."""
    found = surveys()
    if request.method == "POST" and not (found.errand and found.errand.is_pending):
        start_errand(SurveyRequest(), request.user)
        found = surveys()
    home = settings.ENV.folder(".")
    disk = shutil.disk_usage(home)
    context = {"home": home, "disk": disk, "is_low": disk.free < _LOW_SHARE * disk.total, "surveys": found}
    context["rules"] = retention_rules()
    context["store"] = settings.ENV.artefact_url
    if found.last:
        used = sum(size for _, size in found.last.areas)
        context |= {"used": used, "runs": largest_runs(found.last), "datasets": largest_datasets(found.last)}
    return render(request, "exports/_storage.html" if request.htmx else "exports/storage.html", context)
