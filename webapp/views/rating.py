from uuid import uuid4

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import rating
from webapp.forms.answers import QuestionsForm
from webapp.forms.sending import seconds_of, submission_of
from webapp.models import Rollout
from webapp.queries.rating import criteria_of, direct_questions, own_rating
from webapp.review import episodes
from webapp.run_checks import require_scored_rollouts
from webapp.views.offered import refusal_page
from webapp.views.review import KEPT
from webapp.views.rollouts import turn_asked_for


@allow(RESEARCHERS)
@never_cache
def rate_rollout(request: SignedInRequest, rollout_id: int) -> HttpResponse:
    """With htmx it is a dialog at the end of the page, outside all that live updates replace."""
    rollout = get_object_or_404(Rollout.objects.select_related("group__run"), pk=rollout_id)
    if refused := refusal_page(request, rollout.group.run, require_scored_rollouts):
        return refused
    turn = turn_asked_for(request, rollout)
    questions, label = direct_questions(rollout), own_rating(rollout, request.user, turn)
    form = QuestionsForm(
        questions,
        criteria_of(rollout, questions),
        [episodes.reply_at(rollout.turns, turn) if turn else rollout.text],
        data=request.POST if request.method == "POST" else None,
        initial_answers=label.answers if label else None,
        any_will_do=True,
    )
    if form.is_valid():
        sent = submission_of(request.POST), seconds_of(request.POST)
        label = rating.rate_rollout(rollout, request.user, form.answers(), *sent, turn)
        if not request.htmx:
            messages.success(request, "Your label is saved, marked as not blind.")
            return redirect(f"{rollout.group.get_absolute_url()}#rollout-{rollout.pk}")
        response = render(request, "rollouts/_rated.html", {"item": label.item})
        response[KEPT] = "1"
        return response
    context = {
        "run": rollout.group.run,
        "rollout": rollout,
        "turn": turn,
        "conversation": episodes.before(rollout.group.prompt, rollout.turns, turn),
        "label": label,
        "form": form,
        "submission": uuid4(),
        "seconds": form.data.get("seconds") or (label and label.seconds) or 0,
    }
    return render(request, "rollouts/_rating_dialog.html" if request.htmx else "rollouts/rate.html", context)
