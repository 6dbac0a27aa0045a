"""Fetches what a request to the inference process names, since that process knows nothing of the store."""

from pathlib import Path
from typing import Any

from django.conf import settings

from rewards.judges.spec import Judge
from rewards.spec import RewardSpec
from webapp.artefacts import fetch, has_store
from webapp.artefacts.named_models import fetch_model, reward_here, spec_here
from workers.spec import RunSpec


def request_here(request: dict[str, Any]) -> dict[str, Any]:
    if not has_store():
        return request
    here = dict(request)
    if model := request.get("model"):
        here["model"] = fetch_model(model)
    if reward := request.get("reward"):
        here["reward"] = reward_here(RewardSpec.model_validate(reward)).model_dump(mode="json")
    if spec := request.get("spec"):
        here["spec"] = spec_here(RunSpec.model_validate(spec)).model_dump(mode="json")
    if (judge := request.get("judge")) and Judge.model_validate(judge).is_local:
        here["judge"] = judge | {"model": fetch_model(judge["model"])}
    if splits := request.get("splits"):
        here["splits"] = [split | {"path": _examples_here(Path(split["path"]))} for split in splits]
    return here


def _examples_here(path: Path) -> str:
    return str(fetch(settings.ENV.folder("datasets") / path.parent.name) / path.name)
