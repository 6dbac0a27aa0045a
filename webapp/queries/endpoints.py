"""The endpoint that answers in an evaluation."""

from rewards.refusals import Refusal
from webapp.queries.judges import located
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec


def is_served(spec: RunSpec) -> bool:
    """Its model is then the server's name for one, and no folder or hub name here."""
    return isinstance(spec.objective, Assess) and spec.objective.endpoint is not None


def ready_to_run(spec: RunSpec) -> RunSpec:
    """With a registered endpoint's address, limits and prices as they stand now."""
    if not (isinstance(spec.objective, Assess) and spec.objective.endpoint):
        return spec
    try:
        endpoint = located(spec.objective.endpoint)
    except Refusal as refusal:
        raise Refusal(refusal.message, field="model") from None
    return spec.model_copy(update={"objective": spec.objective.model_copy(update={"endpoint": endpoint})})
