"""A run's pages that only some objectives have."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from rewards.refusals import Refusal
from webapp.access import View
from webapp.models import Run

Check = Callable[[Run], None]


def refusal_page(request: HttpRequest, run: Run, check: Check) -> HttpResponse | None:
    try:
        check(run)
    except Refusal as refusal:
        return render(request, "runs/not_offered.html", {"run": run, "reason": refusal.message}, status=404)
    return None


def offered_if(check: Check) -> Callable[[View], View]:
    """For a view whose `pk` is a run's."""

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, pk: int, **arguments: Any) -> Any:
            return refusal_page(request, get_object_or_404(Run, pk=pk), check) or view(request, pk, **arguments)

        return cast(View, guarded)

    return guard
