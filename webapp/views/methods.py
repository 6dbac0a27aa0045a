from django.http import Http404, HttpResponse
from django.shortcuts import render

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.forms.methods import REGISTRIES, MethodForm, SlotEditor, addable
from workers.catalogue import entries
from workers.methods.stages.slot import STAGES
from workers.spec import SLOTS, RunSpec


@allow(RESEARCHERS)
def catalogue(request: SignedInRequest) -> HttpResponse:
    stages = [entry for entry in entries().values() if entry.kind == "stage"]
    shelves = {
        "Rewards and audits": [entry for entry in entries().values() if entry.kind != "stage"],
        "Training": [entry for entry in stages if entry.settings and not entry.template],
        "Pipelines": [entry for entry in stages if entry.template or not entry.settings],
    }
    slots = {RunSpec.model_fields[slot].title: addable(slot) for slot in SLOTS} | {"Stage": STAGES.classes}
    choices = [
        (title, [(kind, method.title, method.summary()) for kind, method in methods.items()])
        for title, methods in slots.items()
    ]
    return render(request, "methods/list.html", {"shelves": shelves, "slots": choices})


@allow(RESEARCHERS)
def method_fields(request: SignedInRequest, slot: str) -> HttpResponse:
    """A fresh form for one method, to add to a slot's editor."""
    kind = request.GET.get("kind") or request.GET.get(f"{request.GET.get(slot)}-kind", "")
    if slot not in REGISTRIES or kind not in addable(slot):
        raise Http404
    form = MethodForm(REGISTRIES[slot].classes[kind])
    return render(request, "methods/_method.html", {"form": form, "editor": SlotEditor(slot, [form])})
