"""What can be done with a run depends on its objective. Each check raises a Refusal that says why not."""

from rewards.refusals import Refusal
from webapp.models import Run


def require_training(run: Run) -> None:
    if not run.objective.trains:
        raise Refusal(f"This run ({run.objective.title}) trains nothing, so it cannot be cloned or forked.")


def require_steering(run: Run) -> None:
    if not run.is_steered:
        raise Refusal(
            f"This run ({run.objective.title}) does not learn from a reward that scores its own rollouts, so there is "
            "none to switch, replay or improve."
        )


def require_scored_rollouts(run: Run) -> None:
    if not run.has_scored_rollouts:
        lack = "has no reward to score its rollouts" if run.objective.has_rollouts else "samples nothing in its steps"
        raise Refusal(f"This run ({run.objective.title}) {lack}, so there is nothing for experts or an audit to check.")


def require_rollouts(run: Run) -> None:
    if not run.stores_rollouts:
        raise Refusal(f"The model writes nothing in this run ({run.objective.title}), so it has no rollouts.")


def require_weights(run: Run) -> None:
    if not run.objective.trains:
        raise Refusal(f"This run ({run.objective.title}) trains nothing, so it has no weights to export.")
