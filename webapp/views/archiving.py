from typing import cast

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.archiving import set_archived
from webapp.models import Dataset, Reward, Rubric, Run
from webapp.views.refusals import refusal_as_message


@allow(RESEARCHERS)
@require_POST
def archive(request: SignedInRequest, model: type[Dataset | Reward | Rubric | Run], pk: int) -> HttpResponse:
    item = cast("Dataset | Reward | Rubric | Run", get_object_or_404(model, pk=pk))
    with refusal_as_message(request):
        set_archived(item, archived="restore" not in request.POST)
        messages.success(request, f"{'Archived' if item.archived else 'Restored'} “{item.name}”.")
    return redirect(item)
