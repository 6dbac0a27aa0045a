"""Names the cause when a request fails for a reason that will pass: a full disk, or a database that is away."""

import sys
from http import HTTPStatus

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views import defaults

from webapp.admission.answers import refusal_response
from workers.full_disk import has_no_room, says_disk_is_full


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    is_outage = isinstance(error, OperationalError | InterfaceError)
    # SQLite calls it an I/O error if there is no room for its index of the log.
    is_sqlite_full = is_outage and "disk I/O" in str(error) and has_no_room(settings.ENV.home)
    if is_sqlite_full or (error and says_disk_is_full(error)):
        status = HTTPStatus.INSUFFICIENT_STORAGE
        message = "The server's disk is full. Try again once its operator has made room."
    elif is_outage:
        status = HTTPStatus.SERVICE_UNAVAILABLE
        message = "The database is not answering. Try again in a moment."
    else:
        return defaults.server_error(request)
    return refusal_response(status, message, request.path_info, request.headers.get("Accept", ""))
