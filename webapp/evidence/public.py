"""Names that are fit to leave this installation: no folder of its machines, and no address of its endpoints."""

from rewards.judges.spec import ENDPOINT_SETTINGS, Judge
from rewards.spec import RewardSpec
from webapp.candidates import candidate_at
from workers.spec import RunSpec


def public_model(model: str) -> str:
    return candidate_at(model).label


def public_reward(reward: RewardSpec) -> RewardSpec:
    return reward.with_local_models(public_model).with_judges(_public_judge)


def public_spec(spec: RunSpec) -> RunSpec:
    return spec.with_models(public_model).with_judges(_public_judge)


def _public_judge(judge: Judge) -> Judge:
    if judge.is_local:
        return judge
    named = {"name": judge.name or "an endpoint", "model": public_model(judge.model)}
    return Judge.model_validate(judge.model_dump(exclude=set(ENDPOINT_SETTINGS)) | named)
