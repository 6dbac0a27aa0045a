"""How large a request's body may be, by who sends it and where to."""

from typing import NamedTuple

from django.conf import settings
from django.urls import Resolver404, resolve

from webapp.admission.callers import Caller, Scope, header
from webapp.api.gate import ROOT

MAX_ANONYMOUS_BYTES = 64 * 2**10

# How many files of the full size each may be sent. A reward's file is smaller than a form may be.
UPLOAD_PAGES = {
    "upload_dataset": 2,
    "upload_dataset_version": 2,
    "import_run": 2,
    "pipeline_import": 2,
    "import_labels": 1,
}
UPLOAD_OPERATIONS = {f"{ROOT}dataset-imports": 2, f"{ROOT}label-imports": 1}


class BodyLimit(NamedTuple):
    size: int
    message: str


def form_limit(path: str) -> BodyLimit:
    size = settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0
    limit = f"{size / 2**20:g} MB"
    if path.startswith(ROOT):
        advice = f"Send a large dataset as a file, to {ROOT}dataset-imports."
        return BodyLimit(size, f"A body may hold {limit}, apart from files. {advice}")
    return BodyLimit(size, f"That is over this form's limit of {limit}. Shorten its longest text.")


def files_taken(scope: Scope) -> int:
    if not header(scope, b"content-type").lower().startswith("multipart/form-data"):
        return 0
    if scope["path"].startswith(ROOT):
        return UPLOAD_OPERATIONS.get(scope["path"], 0)
    try:
        return UPLOAD_PAGES.get(resolve(scope["path"]).url_name or "", 0)
    except Resolver404:
        return 0


def body_limit(path: str, caller: Caller, files: int) -> BodyLimit:
    if not caller.is_known:
        limit = f"{MAX_ANONYMOUS_BYTES // 2**10} kB"
        if path.startswith(ROOT):
            return BodyLimit(MAX_ANONYMOUS_BYTES, f"Without a token that works, a body may hold {limit}.")
        message = f"You are not signed in, so you may send {limit} at most. Sign in from another tab, and try again."
        return BodyLimit(MAX_ANONYMOUS_BYTES, message)
    form = form_limit(path)
    if not files:
        return form
    if not caller.may_upload:
        return BodyLimit(form.size, "Your role may not upload files.")
    each = settings.ENV.max_upload_mb
    together = f", or {files * each:,} MB for all files together" if files > 1 else ""
    message = f"That is over the limit of {each:,} MB for a file{together}. GRADELOOP_MAX_UPLOAD_MB sets it."
    return BodyLimit(files * each * 2**20 + form.size, message)
