"""Saving a prompt from the playground to a dataset."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.saved_prompts import start_saving
from webapp.forms.playground import SavePromptForm
from webapp.models import ChatTurn, DatasetVersion, Errand, ErrandState, Split
from webapp.queries.chats import example_for, turns_of

_REMEMBERED_DATASET = "playground_dataset"


@allow(RESEARCHERS)
def save_prompt(request: SignedInRequest, pk: int, number: int) -> HttpResponse:
    turn = get_object_or_404(ChatTurn, chat=pk, chat__created_by=request.user, number=number)
    turns, replies = list(turns_of(turn.chat)), list(turn.replies.all())
    side = int(request.GET.get("side") == "1")
    prompts = [example_for(turns, number, each).prompt for each in (0, 1)]
    initial = {"reference": turn.example.reference, "dataset": request.session.get(_REMEMBERED_DATASET)}
    form, errand = SavePromptForm(request.POST or None, initial=initial), None
    if form.is_valid():
        given = form.cleaned_data
        placing = {"into": given["dataset"], "name": given["name"], "held_out": given["split"] == Split.HELD_OUT}
        errand = start_saving(turn, side, given["reference"], request.user, **placing)
    context = {
        "turn": turn,
        "form": form,
        "errand": errand,
        "prompt": prompts[side],
        "side": side,
        "histories": replies if len(replies) == 2 and prompts[0] != prompts[1] else [],
    }
    return render(request, "playground/save.html", context)


@allow(RESEARCHERS)
def saving(request: SignedInRequest, errand_id: UUID) -> HttpResponse:
    errand = get_object_or_404(Errand, pk=errand_id, kind="save_prompt", created_by=request.user)
    version = None
    # One that is cancelled just after its version was saved has still saved it.
    if errand.result and errand.state != ErrandState.RUNNING:
        version = DatasetVersion.objects.get(pk=errand.result["version"])
        request.session[_REMEMBERED_DATASET] = version.dataset_id
    return render(request, "playground/_saving.html", {"errand": errand, "version": version})
