"""Asking experts which of two models' answers is better."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.blind_tests import start_blind_test
from webapp.forms.comparisons import BlindTestForm
from webapp.models import BlindTest
from webapp.queries import blind_tests
from webapp.queries.answer_sets import answer_set
from webapp.queries.pairing import Pairing


@allow(RESEARCHERS)
def new_blind_test(request: SignedInRequest) -> HttpResponse:
    try:
        pairing = Pairing(answer_set(request.GET.get("first", "")), answer_set(request.GET.get("second", "")))
        pool = blind_tests.pool_of(pairing)
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("compare_evaluations")
    form = BlindTestForm(request.POST if request.method == "POST" else None, pairing, len(pool.differing))
    if form.is_valid():
        try:
            test = start_blind_test(pairing, user=request.user, **form.cleaned_data)
            messages.success(request, f"“{test}” is ready. Its experts will find it under My reviews.")
            return redirect(test.queue)
        except Refusal as refusal:
            form.refuse(refusal)
    back = reverse("compare_evaluations", query={"first": pairing.first.key, "second": pairing.second.key})
    return render(
        request, "comparisons/new_blind_test.html", {"form": form, "pairing": pairing, "pool": pool, "back": back}
    )


@allow(RESEARCHERS)
def win_rate(request: SignedInRequest, pk: int) -> HttpResponse:
    context = {"win_rate": blind_tests.win_rate(get_object_or_404(BlindTest, queue=pk))}
    return render(request, "comparisons/_win_rate.html", context | {"on_queue": "on_queue" in request.GET})
