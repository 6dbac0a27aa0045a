from django.http import Http404, HttpResponse

from webapp.access import RESEARCHERS, SignedInRequest, allow


@allow(RESEARCHERS)
def new(request: SignedInRequest, **_: object) -> HttpResponse:
    raise Http404


edit = export = import_pipeline = new
