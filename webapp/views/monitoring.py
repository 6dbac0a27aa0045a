from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from webapp.access import ANYONE, allow
from webapp.monitoring.metrics import REGISTRY
from webapp.monitoring.readiness import OK, readiness

_PLAIN = "text/plain; charset=utf-8"


@allow(ANYONE)
@require_safe
@never_cache
def ready(_request: HttpRequest) -> HttpResponse:
    checks = readiness()
    if all(state == OK for state in checks.values()):
        return JsonResponse({"status": OK, "checks": checks})
    return JsonResponse({"status": "not ready", "checks": checks}, status=503)


@allow(ANYONE)
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """The operator's token opens it, and no account does."""
    expected = settings.ENV.metrics_token.strip()
    if not expected:
        return HttpResponse("Metrics are off. GRADELOOP_METRICS_TOKEN turns them on.\n", _PLAIN, status=404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), expected):
        advice = "Send “Authorization: Bearer TOKEN”, with the value of GRADELOOP_METRICS_TOKEN.\n"
        return HttpResponse(advice, _PLAIN, status=401, headers={"WWW-Authenticate": 'Bearer realm="Metrics"'})
    return HttpResponse(generate_latest(REGISTRY), CONTENT_TYPE_PLAIN_0_0_4)
