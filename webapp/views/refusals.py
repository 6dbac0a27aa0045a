"""Answering a button of a live page whose action was refused."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRefresh

from rewards.refusals import Refusal
from webapp.access import SignedInRequest
from webapp.models import Pipeline, Run


def reload_with_reason(request: SignedInRequest, refusal: Refusal, shown: Run | Pipeline) -> HttpResponse:
    messages.error(request, refusal.message)
    return HttpResponseClientRefresh() if request.htmx else redirect(shown)
