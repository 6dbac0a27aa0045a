"""Whether a run has what its reward's terms ask of the model: a second role, or a base beneath its adapter."""

from pathlib import Path

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from webapp.artefacts.named_models import fetch_outline
from workers.lineage import ADAPTER_CONFIG
from workers.methods.objectives.two_roles import TwoRoles
from workers.spec import RunSpec


def check_model_suits_terms(spec: RunSpec, reward: RewardSpec) -> None:
    objective = spec.objective
    is_steered = objective.trains and objective.needs_reward
    for term in reward.terms:
        if term.needs().second_role and is_steered and not objective.has_second_role:
            needs = f"The term “{term.name}” trains a second adapter."
            raise Refusal(f"{needs} It needs the recipe “{TwoRoles.title}”.", field="reward")
        if term.needs().episodes and not spec.has_episodes:
            needs = f"The term “{term.name}” needs an episode, and here the model replies only once."
            advice = "Choose an environment with several turns" if is_steered else "Choose another reward"
            raise Refusal(f"{needs} {advice}.", field="reward")
        if term.needs().starting_adapter and is_steered and not _is_adapter(spec.model):
            needs = f"The term “{term.name}” compares the run's model with its base, and this model is not an adapter."
            raise Refusal(f"{needs} Start from one that SFT trained, or name a model in the term.", field="reward")


def unread_return(spec: RunSpec, reward: RewardSpec) -> list[str]:
    if not (spec.has_episodes and spec.environment.is_the_reward) or any(
        term.needs().episodes for term in reward.terms
    ):
        return []
    return [f"The reward reads only the last turn of “{spec.environment.title}”. Add the term “Episode's return”."]


def check_second_role_has_work(spec: RunSpec, reward: RewardSpec) -> None:
    """Only at a launch. A switch may leave the second role idle."""
    if spec.objective.has_second_role and not any(term.needs().second_role for term in reward.terms):
        advice = "Add a term such as “Rubrics from a trained writer”, or choose the recipe GRPO."
        raise Refusal(f"No term of this reward gives the second role anything to write. {advice}", field="reward")


def _is_adapter(model: str) -> bool:
    return Path(model).is_absolute() and Path(fetch_outline(model), ADAPTER_CONFIG).is_file()
