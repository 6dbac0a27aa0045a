"""The routes of a request that the gate has let in. Building them is slow, so other processes never do."""

from django.urls import URLPattern, path

from webapp import urls as pages
from webapp.access import SIGNED_IN, allow
from webapp.api.gate import ROOT
from webapp.api.root import api
from webapp.views.bad_requests import bad_request

_routes, _app_name, _namespace = api.urls
# One route can have several operations, so each checks a rule of its own as well.
for route in _routes:
    assert isinstance(route, URLPattern)
    allow(SIGNED_IN)(route.callback)

# With the pages' routes, which an operation may link to.
urlpatterns = [path(ROOT.lstrip("/"), (_routes, _app_name, _namespace)), *pages.urlpatterns]
handler400 = bad_request
