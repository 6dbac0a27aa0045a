"""A run's settings on their way in from the API, which may name only what the launch form may."""

from pathlib import Path
from typing import Any

from rewards.refusals import Refusal
from rewards.registry import Method
from webapp.candidates import candidate_for_page
from webapp.preflight import model_config_in
from webapp.queries.judges import judge_for_page
from workers.spec import LIST_SLOTS, SLOTS, RunSpec


def spec_for_page(spec: RunSpec) -> RunSpec:
    """Refuses a judge that is not registered or a folder outside the roots, in any method. `run:12` is a folder."""
    if not spec.objective.trains:
        raise Refusal(f"“{spec.objective.kind}” trains nothing. To score a model, launch an evaluation.", "objective")
    changes: dict[str, Any] = {"model": _loadable(spec.model)}
    for slot in SLOTS:
        try:
            methods = tuple(map(_method_for_page, spec.methods_in(slot)))
        except Refusal as refusal:
            raise Refusal(refusal.message, slot) from None
        changes[slot] = methods if slot in LIST_SLOTS else methods[0]
    return spec.model_copy(update=changes)


def _method_for_page(method: Method) -> Method:
    return method.with_models(_loadable).with_judges(judge_for_page)


def _loadable(name: str) -> str:
    candidate = candidate_for_page(name)
    if candidate.endpoint:
        raise Refusal("Training needs a model's weights, which an endpoint does not give.", "model")
    if Path(candidate.model).is_absolute():
        model_config_in(candidate.model)
    return candidate.model
