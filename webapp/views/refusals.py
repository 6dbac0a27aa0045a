"""Answering a button whose action was refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRefresh

from rewards.refusals import Refusal
from webapp.access import SignedInRequest
from webapp.models import Pipeline, Run


@contextmanager
def refusal_as_message(request: SignedInRequest) -> Iterator[None]:
    """A refusal ends the block, and the next page shows its reason."""
    try:
        yield
    except Refusal as refusal:
        messages.error(request, refusal.message)


def reload_with_reason(request: SignedInRequest, refusal: Refusal, shown: Run | Pipeline) -> HttpResponse:
    messages.error(request, refusal.message)
    return HttpResponseClientRefresh() if request.htmx else redirect(shown)
