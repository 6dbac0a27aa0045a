"""Launching evaluations. Each is a run, so it queues, stops and resumes as any other does."""

from typing import Any

from rewards.refusals import validated
from webapp.actions.runs import launch_run
from webapp.candidates import Candidate
from webapp.models import DatasetVersion, Evaluation, RewardVersion, User
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec

_ANSWERS_A_STEP = 64


def evaluation_spec(candidate: Candidate, **chosen: Any) -> RunSpec:
    """`chosen` holds settings of `Assess`, and any of a run's, such as `max_new_tokens`, `seed` and `thinking`."""
    own = {name: chosen.pop(name) for name in Assess.model_fields.keys() & chosen.keys()}
    objective = validated(Assess, own | {"endpoint": candidate.endpoint}, "The evaluation")
    usual = {"prompts_per_step": max(_ANSWERS_A_STEP // objective.samples, 1), "skip_long_prompts": True}
    fixed = {"model": candidate.model, "objective": objective.model_dump(), "evaluate": False}
    return validated(RunSpec, usual | chosen | fixed, "The evaluation")


def launch_evaluation(
    candidate: Candidate,
    dataset: DatasetVersion,
    reward: RewardVersion,
    name: str = "",
    user: User | None = None,
    *,
    wake: bool = True,
    **chosen: Any,
) -> Evaluation:
    return launch_run(evaluation_spec(candidate, **chosen), dataset, reward, name, user, wake=wake).evaluation
