"""`RUN.toml`: a run's settings, and the names of the files that hold its data and reward."""

from dataclasses import dataclass
from typing import Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field

from rewards.refusals import Refusal, suggestion, validated
from rewards.settings_files import parse_toml
from workers.spec import RunSpec


class DatasetInputs(BaseModel):
    """A dataset's files, and how to read them. Paths are relative to the file that names them."""

    model_config = ConfigDict(frozen=True)

    dataset: str = Field(min_length=1, examples=['"train.jsonl"'])
    eval_dataset: str | None = Field(None, min_length=1)
    columns: dict[str, str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    prompt_template: str | None = None
    system_prompt: str | None = None
    pitfalls: Literal["faults", "avoided"] | None = None


class RunInputs(DatasetInputs):
    """The keys of the file that are not settings."""

    name: str | None = Field(None, max_length=120)
    reward: str | None = Field(None, min_length=1, examples=['"reward.toml"'])


@dataclass(frozen=True)
class RunFile:
    inputs: RunInputs
    spec: RunSpec
    comments: tuple[str, ...] = ()

    @classmethod
    def from_toml(cls, content: bytes, source: str = "RUN.toml") -> "RunFile":
        values = parse_toml(content, source)
        if values.keys() & {"stages", "template"}:
            raise Refusal(f"{source} is a pipeline's file. Import it under Pipelines.")
        settings = {key: value for key, value in values.items() if key not in RunInputs.model_fields}
        for unknown in settings.keys() - RunSpec.model_fields.keys():
            hint = suggestion(unknown, [*RunInputs.model_fields, *RunSpec.model_fields])
            raise Refusal(f"{source}: {unknown}: There is no such setting.{hint}")
        spec = validated(RunSpec, settings, source)
        inputs = validated(RunInputs, values, source)
        if spec.objective.needs_reward and not inputs.reward:
            raise Refusal(f'{source}: reward: This is required. Try "reward.toml".')
        return cls(inputs, spec)

    def to_toml(self) -> str:
        settings = self.spec.model_dump(mode="json", exclude_none=True)
        printable = ("".join(filter(str.isprintable, comment)) for comment in self.comments)
        heading = "".join(f"# {comment}\n" for comment in printable)
        return heading + tomli_w.dumps(
            {"model": self.spec.model} | self.inputs.model_dump(exclude_none=True) | settings
        )
