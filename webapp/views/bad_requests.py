"""Names the cause when Django will not read a request."""

from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.views import defaults

from webapp.admission.answers import refusal_response
from webapp.admission.sizes import form_limit


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    match exception:
        case RequestDataTooBig():
            message = form_limit(request.path_info).message
        case TooManyFieldsSent():
            message = f"That is over the limit of {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields in one request."
        case TooManyFilesSent():
            message = f"That is over the limit of {settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files in one request."
        case MultiPartParserError():
            status, message = HTTPStatus.BAD_REQUEST, "The form arrived damaged, and cannot be read. Send it again."
        case _:
            return defaults.bad_request(request, exception)
    return refusal_response(status, message, request.path_info, request.headers.get("Accept", ""))
