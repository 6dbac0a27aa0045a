"""It watches the database, not the views, so a new route is logged without anyone remembering to."""

import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import Error, connection, transaction
from django.http import HttpRequest, HttpResponseBase

from webapp.actions.changes import Origin, current_origin, record_change
from webapp.addresses import client_address
from webapp.api.gate import ROOT
from webapp.change_log.subjects import Subject, newest_subject, subject_at
from webapp.change_log.wording import action_of
from webapp.models import User, Via

logger = logging.getLogger(__name__)

_NAMING_PARTS = {"step", "alert_id", "item_id", "repair_id", "rollout_id", "stage_id"}
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)[A-Z ]* "(webapp_(?!passwordtry|idempotencykey)\w+)')


class _Writes:
    """What has been written for good. A refused form writes nothing, or rolls it back."""

    def __init__(self) -> None:
        self.happened = False
        self.added_to: list[str] = []

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        result = execute(sql, params, many, context)
        # SQLite counts the rows of an INSERT … RETURNING only once they are fetched.
        if (write := _WRITE.match(sql)) and (write[1] == "INSERT" or context["cursor"].rowcount):
            transaction.on_commit(partial(self._note, *write.groups()))
        return result

    def _note(self, verb: str, table: str) -> None:
        self.happened = True
        if verb == "INSERT":
            self.added_to.append(table)


class ChangeLogMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        origin = Origin(Via.API if request.path_info.startswith(ROOT) else Via.PAGE, client_address(request))
        previous = current_origin.set(origin)
        try:
            if request.method in _SAFE_METHODS or not isinstance(request.user, User):
                return self._get_response(request)
            origin.user = request.user
            return self._watched(request, origin)
        finally:
            current_origin.reset(previous)

    def _watched(self, request: HttpRequest, origin: Origin) -> HttpResponseBase:
        before, writes = subject_at(request.path_info), _Writes()
        with connection.execute_wrapper(writes):
            response = self._get_response(request)
        if writes.happened and not origin.is_recorded and (action := action_of(request)):
            try:
                _record(request, origin.user, action, before, newest_subject(writes.added_to, origin.user))
            except Error:  # The change stands, so its answer must still go out.
                logger.exception("“%s” could not be written to the audit log.", action)
        return response


def _record(request: HttpRequest, user: User | None, words: str, before: Subject | None, made: Subject | None) -> None:
    after = subject_at(request.path_info)
    subject = after or before or made
    parts = request.resolver_match.kwargs if request.resolver_match else {}
    details: dict[str, Any] = {name.removesuffix("_id"): parts[name] for name in parts.keys() & _NAMING_PARTS}
    if before and after:
        details |= after.changes_since(before)
    if made and after and made.link != after.link:
        details["made"] = made.name
    name, link = (subject.name, subject.link) if subject else ("", "")
    record_change(user, words, name, link=link, details=details)
