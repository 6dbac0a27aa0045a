"""Templates: pipelines to start from, one TOML file each, with no model and no data."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rewards.refusals import Refusal, suggestion


class Template(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    summary: str
    needs: str
    settings: dict[str, Any]  # As in a pipeline's file. Every stage has a name.

    def under(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """A list of stages takes the place of the template's. A table of them, by name, changes their settings."""
        changes = overrides.get("stages", {})
        if not isinstance(changes, dict):
            return self.settings | overrides
        names = [stage["name"] for stage in self.settings["stages"]]
        for name, change in changes.items():
            if name not in names or not isinstance(change, dict):
                raise Refusal(f"stages.{name}: The template's stages are the tables {', '.join(names)}.")
        stages = [_changed(stage, changes.get(stage["name"], {})) for stage in self.settings["stages"]]
        return self.settings | overrides | {"stages": stages}


def _changed(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = (name for name in changes if isinstance(changes[name], dict) and isinstance(table.get(name), dict))
    merged = {
        name: table[name] | changes[name]
        for name in both
        if changes[name].get("kind") in (None, table[name].get("kind"))
    }
    return table | changes | merged


@cache
def templates() -> dict[str, Template]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {file.stem: Template.model_validate(tomllib.loads(file.read_text("utf-8"))) for file in files}


def template(name: str) -> Template:
    if name not in templates():
        known = ", ".join(templates())
        raise Refusal(f"There is no template “{name}”.{suggestion(name, templates())} Choose from {known}.")
    return templates()[name]
