from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from webapp.access import ANYONE, allow
from webapp.api.errors import Error
from webapp.api.gate import ROOT


@allow(ANYONE)
@csrf_exempt
@require_safe
def openapi(_request: HttpRequest) -> HttpResponse:
    return JsonResponse(_schema())


@cache
def _schema() -> dict[str, Any]:
    from webapp.api.root import api  # Slow to build, as its routes are.

    schema = api.get_openapi_schema(path_prefix=ROOT)
    schema["components"]["schemas"]["Error"] = Error.model_json_schema()
    return schema
