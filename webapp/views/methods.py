from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.forms.methods import REGISTRIES, MethodForm, SlotEditor, addable
from workers.catalogue import Entry, entries
from workers.methods.stages.slot import STAGES
from workers.spec import SLOTS, RunSpec

# The entries that measure a model and train nothing each have a form of their own: its route, query and button.
_OWN_FORMS = {
    "blind-spot-probe": ("new_blind_spot_probe", {}, "Probe a model"),
    "pass-at-k-diagnosis": ("new_evaluation", {"samples": 8, "temperature": 1}, "Evaluate a model"),
    "weight-geometry": ("new_weight_geometry", {}, "Compare two checkpoints"),
}


@allow(RESEARCHERS)
def catalogue(request: SignedInRequest) -> HttpResponse:
    stages = [entry for entry in entries().values() if entry.kind in ("stage", "speed")]
    others = [entry for entry in entries().values() if entry not in stages]
    shelves = {
        "Rewards and audits": [entry for entry in others if entry.id not in _OWN_FORMS],
        "Training": [entry for entry in stages if entry.settings and not entry.template],
        "Pipelines": [entry for entry in stages if entry.template or not entry.settings],
        "Diagnostics": [entry for entry in others if entry.id in _OWN_FORMS],
    }
    cards = {shelf: [(entry, own_form(entry)) for entry in shelved] for shelf, shelved in shelves.items()}
    slots = {RunSpec.model_fields[slot].title: addable(slot) for slot in SLOTS} | {"Stage": STAGES.classes}
    choices = [
        (title, [(kind, method.title, method.summary()) for kind, method in methods.items()])
        for title, methods in slots.items()
    ]
    return render(request, "methods/list.html", {"shelves": cards, "slots": choices})


def own_form(entry: Entry) -> dict[str, str] | None:
    if entry.id not in _OWN_FORMS:
        return None
    route, query, label = _OWN_FORMS[entry.id]
    return {"href": reverse(route, query=query), "label": label}


@allow(RESEARCHERS)
def method_fields(request: SignedInRequest, slot: str) -> HttpResponse:
    """A fresh form for one method, to add to a slot's editor."""
    kind = request.GET.get("kind") or request.GET.get(f"{request.GET.get(slot)}-kind", "")
    if slot not in REGISTRIES or kind not in addable(slot):
        raise Http404
    form = MethodForm(REGISTRIES[slot].classes[kind])
    return render(request, "methods/_method.html", {"form": form, "editor": SlotEditor(slot, [form])})
