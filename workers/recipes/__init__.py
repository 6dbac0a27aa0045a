"""Recipes: named choices of methods and settings, one TOML file each. A run's own settings override its recipe's."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

DEFAULT_RECIPE = "grpo"
# The headings that forms list them under.
Family = Literal["Standard", "Credit, losses and curation", "Exploration", "Multi-turn", "Other objectives"]
FAMILIES: tuple[Family, ...] = get_args(Family)


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    summary: str
    paper: str
    family: Family = "Other objectives"
    settings: dict[str, Any]

    def under(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """The recipe's settings with these on top. A method's table adds to the recipe's unless its kind differs."""
        merged = self.settings | overrides
        for name, table in self.settings.items():
            override = overrides.get(name)
            if isinstance(table, dict) and isinstance(override, dict) and override.get("kind") in (None, table["kind"]):
                merged[name] = table | override
        return merged


@cache
def recipes() -> dict[str, Recipe]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {file.stem: Recipe.model_validate(tomllib.loads(file.read_text("utf-8"))) for file in files}
