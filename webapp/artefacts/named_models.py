"""Fetches the models that settings name, with all that they stand on, and names them as this home has them."""

import json
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from rewards.spec import RewardSpec
from webapp.artefacts.fetching import fetch
from webapp.artefacts.index import exists
from webapp.artefacts.store import has_store
from workers.folder import checkpoint_state_in
from workers.homes import counterparts
from workers.lineage import ADAPTER_CONFIG
from workers.methods.objectives.assess import Assess
from workers.spec import RunSpec

_OUTLINE = {"gradeloop.json", "config.json", "tokenizer_config.json", ADAPTER_CONFIG}


def is_outline(file: Path) -> bool:
    """These few files say what a model is, and what it was trained from."""
    return file.name in _OUTLINE


def stored_as(model: str, *, even_if_present: bool = False) -> Path | None:
    """None for a model that is not in the store, such as one on the hub."""
    if not has_store():
        return None
    return next(filter(exists, counterparts(model, settings.ENV.home, even_if_present=even_if_present)), None)


def fetch_model(model: str) -> str:
    return _fetched(model, set(), with_weights=True)


def fetch_outline(model: str) -> str:
    """For the web server, which loads no weights."""
    return _fetched(model, set(), with_weights=False)


def spec_here(spec: RunSpec) -> RunSpec:
    is_served = isinstance(spec.objective, Assess) and spec.objective.endpoint is not None
    return spec.with_models(fetch_model) if has_store() and not is_served else spec


def reward_here(reward: RewardSpec) -> RewardSpec:
    return reward.with_local_models(fetch_model) if has_store() else reward


def _fetched(model: str, seen: set[Path], *, with_weights: bool) -> str:
    if (folder := stored_as(model)) is None:
        return model
    if folder not in seen:
        fetch(folder, lambda file: with_weights or is_outline(file))
        # Whole weights need no base, but two sets of them are compared by what they were trained from.
        is_adapter = (folder / ADAPTER_CONFIG).is_file()
        _fetched(_base_of(folder), seen | {folder}, with_weights=with_weights and is_adapter)
    return str(folder)


def _base_of(folder: Path) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):  # Whoever loads it says what is wrong with it.
        if (state := checkpoint_state_in(folder)) and state.started_from:
            return state.started_from
        return str(json.loads((folder / ADAPTER_CONFIG).read_bytes())["base_model_name_or_path"])
    return ""
