from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.method_examples import load_example
from webapp.forms.methods import REGISTRIES, MethodForm, SlotEditor, addable
from workers.catalogue import PROBLEMS, Entry, entries
from workers.methods.stages.slot import STAGES
from workers.spec import SLOTS, RunSpec

_REWARDS, _OPTIMISATION, _EPISODES = "Rewards and audits", "Optimisation", "Multi-turn"
_TRAINING, _PIPELINES, _DIAGNOSTICS = "Other training", "Pipelines", "Diagnostics"
_SHELVES = _REWARDS, _OPTIMISATION, _EPISODES, _TRAINING, _PIPELINES, _DIAGNOSTICS
# The entries that measure a model and train nothing each have a form of their own: its route, query and button.
_OWN_FORMS: dict[str, tuple[str, dict[str, Any], str]] = {
    "blind-spot-probe": ("new_blind_spot_probe", {}, "Probe a model"),
    "pass-at-k-diagnosis": ("new_evaluation", {"samples": 8, "temperature": 1}, "Evaluate a model"),
    "weight-geometry": ("new_weight_geometry", {}, "Compare two checkpoints"),
}


@allow(RESEARCHERS)
def catalogue(request: SignedInRequest) -> HttpResponse:
    counts = Counter(problem for entry in entries().values() for problem in entry.problems)
    problem = request.GET.get("problem", "") if request.GET.get("problem") in counts else ""
    shelves: dict[str, list[tuple[Entry, list[dict[str, str]]]]] = {shelf: [] for shelf in _SHELVES}
    for entry in sorted(entries().values(), key=lambda entry: entry.title.casefold()):
        if not problem or problem in entry.problems:
            shelves[_shelf_of(entry)].append((entry, _uses(entry)))
    slots = {RunSpec.model_fields[slot].title: addable(slot) for slot in SLOTS} | {"Stage": STAGES.classes}
    context = {
        "problem": problem,
        "problems": [(key, words, counts[key]) for key, words in PROBLEMS.items() if key in counts],
        "total": len(entries()),
        "shelves": {shelf: cards for shelf, cards in shelves.items() if cards},
        "slots": [
            (title, [(kind, method.title, method.summary()) for kind, method in methods.items()])
            for title, methods in slots.items()
        ],
    }
    return render(request, "methods/list.html", context)


@allow(RESEARCHERS)
@require_POST
def example(request: SignedInRequest, method: str) -> HttpResponse:
    """Adds the entry's dataset and reward, and opens the form that would run it."""
    if (entry := entries().get(method)) is None:
        raise Http404
    dataset, reward = load_example(entry, request.user)
    inputs: dict[str, Any] = {"dataset": dataset.pk} | ({"reward": reward.pk} if reward else {})
    if entry.id in _OWN_FORMS:
        route, query, _ = _OWN_FORMS[entry.id]
        return redirect(reverse(route, query=query | inputs))
    messages.info(request, f"This is the example of {entry.title}. It is brief, and shows only that the method runs.")
    return redirect(reverse("pipeline_new" if entry.template else "launch", query={"example": entry.id} | inputs))


def _shelf_of(entry: Entry) -> str:
    if entry.id in _OWN_FORMS:
        return _DIAGNOSTICS
    if entry.kind == "optimisation" and not entry.template:
        return _EPISODES if entry.example_run().has_episodes else _OPTIMISATION
    if entry.kind == "optimisation":
        return _OPTIMISATION
    if entry.kind not in ("stage", "speed"):
        return _REWARDS
    return _TRAINING if entry.settings and not entry.template else _PIPELINES


def _uses(entry: Entry) -> list[dict[str, str]]:
    """The forms in which it can be put to work on the user's own data."""
    if own := own_form(entry):
        return [own]
    shelf, uses = _shelf_of(entry), {}
    if shelf == _REWARDS or entry.reward_is_its_own:
        uses["Use in a reward"] = reverse("new_reward", query={"method": entry.id})
    if entry.template or shelf == _PIPELINES:
        uses["Use in a pipeline"] = reverse(
            "pipeline_new", query={"template": entry.template} if entry.template else {}
        )
    elif entry.settings:
        uses["Use in a run"] = reverse("launch", query={"method": entry.id})
    return [{"href": href, "label": label} for label, href in uses.items()]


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
