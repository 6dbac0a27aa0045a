"""The endpoints that a run's own methods call, such as a tutor, or the one that answers in an evaluation."""

from rewards.refusals import Refusal
from webapp.queries.judges import located
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec


def is_served(spec: RunSpec) -> bool:
    """Its model is then the server's name for one, and no folder or hub name here."""
    return isinstance(spec.objective, Assess) and spec.objective.endpoint is not None


def ready_to_run(spec: RunSpec) -> RunSpec:
    """With each registered endpoint's address, limits and prices as they stand now."""
    used = spec.judges()
    try:
        return spec.with_judges(lambda judge: located(judge) if judge in used else judge)
    except Refusal as refusal:
        raise Refusal(refusal.message, field="model" if is_served(spec) else None) from None


def exported_spec(spec: RunSpec) -> RunSpec:
    """With its judges' addresses, where they are still registered, so that the command line can use it."""
    try:
        return ready_to_run(spec)
    except Refusal:
        return spec
