"""`PIPELINE.toml`: a pipeline's settings and stages, and the names of the files that hold its data and rewards."""

from dataclasses import dataclass
from typing import Any

import tomli_w
from pydantic import field_validator

from rewards.refusals import Refusal, suggestion, validated
from rewards.settings_files import parse_toml
from workers.methods.stages.slot import STAGES, Stage, check_name
from workers.recipes import recipes
from workers.run_file import DatasetInputs, RunInputs
from workers.spec import RunSpec
from workers.staging.spec import SHARED, PipelineSpec
from workers.staging.templates import template, templates


class PipelineInputs(RunInputs):
    """With other datasets and rewards, by the names that stages are wired to."""

    datasets: dict[str, DatasetInputs] = {}
    rewards: dict[str, str] = {}

    @field_validator("datasets", mode="before")
    @classmethod
    def _a_path_or_a_table(cls, datasets: Any) -> Any:
        if not isinstance(datasets, dict):
            return datasets
        for name, each in datasets.items():
            for unknown in each.keys() - DatasetInputs.model_fields.keys() if isinstance(each, dict) else ():
                raise ValueError(f"{name}.{unknown}: There is no such setting.")
        return {name: {"dataset": each} if isinstance(each, str) else each for name, each in datasets.items()}

    @field_validator("datasets", "rewards")
    @classmethod
    def _can_be_wired(cls, named: dict[str, Any]) -> dict[str, Any]:
        return {check_name(name): each for name, each in named.items()}


@dataclass(frozen=True)
class PipelineFile:
    inputs: PipelineInputs
    spec: PipelineSpec

    @classmethod
    def from_toml(cls, content: bytes, source: str = "PIPELINE.toml") -> "PipelineFile":
        values = parse_toml(content, source)
        settings = {key: value for key, value in values.items() if key not in PipelineInputs.model_fields}
        return cls(validated(PipelineInputs, values, source), spec_from(settings, source))

    def to_toml(self) -> str:
        values = self.spec.model_dump(mode="json", exclude={"stages"})
        inputs = self.inputs.model_dump(exclude_none=True)
        head = {"model": self.spec.model} | inputs | values.pop("shared") | values
        parts = [tomli_w.dumps({key: value for key, value in head.items() if value != {}})]
        for stage in self.spec.stages:  # One at a time, or short ones would be written as inline tables.
            table = tomli_w.dumps({"stages": _flat(stage)}, multiline_strings=True)
            parts.append(table.replace("[stages]", "[[stages]]", 1))
        return "\n".join(parts)


def is_pipeline(values: dict[str, Any]) -> bool:
    """Whether a parsed file is a pipeline's, and not a single run's."""
    return "stages" in values or _template_key(values) in values


def spec_from(values: dict[str, Any], source: str) -> PipelineSpec:
    """From a file's settings, in which a template may stand for the stages and shared settings lie at the top."""
    values = dict(values)
    if (key := _template_key(values)) in values:
        try:
            values = template(str(values.pop(key))).under(values)
        except Refusal as refusal:
            raise Refusal(f"{source}: {refusal.message}") from None
    known = [*(name for name in PipelineSpec.model_fields if name != "shared"), *SHARED]
    for unknown in values.keys() - set(known):
        if unknown in RunSpec.model_fields:
            raise Refusal(f"{source}: {unknown}: In a pipeline, set this on each stage that it is for.")
        hint = suggestion(unknown, [*known, *PipelineInputs.model_fields, "template"])
        raise Refusal(f"{source}: {unknown}: There is no such setting.{hint}")
    shared = {name: values.pop(name) for name in SHARED if name in values}
    if isinstance(values.get("stages"), dict):
        raise Refusal(f"{source}: stages: Head each stage with [[stages]], or name the `template` that these change.")
    if isinstance(values.get("stages"), list):
        values["stages"] = [_stage_from(each, f"{source}: stages[{at}]") for at, each in enumerate(values["stages"], 1)]
    return validated(PipelineSpec, values | {"shared": shared}, source)


def _template_key(values: dict[str, Any]) -> str:
    """A template is listed among the methods, so it may be given as a recipe."""
    recipe = str(values.get("recipe"))
    return "recipe" if "template" not in values and recipe in templates() and recipe not in recipes() else "template"


def _stage_from(table: Any, source: str) -> Any:
    """Checked by its own class, so that a mistyped setting gets a suggestion. A recipe implies its kind."""
    if not isinstance(table, dict):
        return table
    kind = str(table.get("kind", "train" if "recipe" in table else ""))
    if kind in recipes() and kind not in STAGES.classes:
        raise Refusal(f'{source}: “{kind}” is a recipe. Write kind = "train" and recipe = "{kind}".')
    return validated(STAGES.classes[kind], table, source) if kind in STAGES.classes else table


def _flat(stage: Stage) -> dict[str, Any]:
    """Defaults are written too, but not the wires and switches that are left alone."""
    values = stage.model_dump(mode="json", exclude_none=True)
    idle = [name for name in ("data", "model", "reward", "labels", "once", "accumulate") if not values.get(name)]
    settings = values.pop("settings", {})
    return {"name": stage.name, "kind": stage.kind} | {key: values[key] for key in values if key not in idle} | settings
