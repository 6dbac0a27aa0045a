from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import regex
from pydantic import Field, field_validator, model_validator

from rewards.registry import Method, Registry
from rewards.types import Example
from workers.methods.stages.bench import Bench

Product = Literal["data", "model", "reward", "labels"]
START = "start"  # As a wire: what the pipeline was given.

_NAME = regex.compile(r"\w[\w -]{0,39}")


def _wire(product: Product, title: str, default: Any, description: str) -> Any:
    """A setting that names where an input comes from. It is called after what it carries."""
    return Field(default, title=title, description=description, json_schema_extra={"wire": product})


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("Use up to 40 letters, digits, spaces and hyphens, such as “warm up”.")
    if name == START:
        raise ValueError(f"“{START}” stands for what the pipeline is given. Choose another name.")
    return name


@dataclass(frozen=True)
class Shape:
    """What is known of some data before it exists."""

    columns: frozenset[str]  # In lower case.
    replies: int | None = None  # How many rows each prompt has, where a stage has sampled them.

    def changed(self, *added: str, without: Iterable[str] = (), replies: int | None = None) -> "Shape":
        return Shape(self.columns - frozenset(without) | {column.casefold() for column in added}, replies)


class Stage(Method):
    """One step of a pipeline. `needs` names the columns that its data must have."""

    product: ClassVar[Product] = "data"
    family: ClassVar[str] = "Data"  # The heading that it is offered under.
    asks_experts: ClassVar[bool] = False

    name: str = Field("", title="Name", description="Other stages are wired to it by this.", validate_default=True)
    once: bool = Field(False, title="Only in the first round", description="Later rounds use what it made then.")

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("name") in (None, ""):
            return values | {"name": str(cls.model_fields["kind"].default).replace("_", " ")}
        return values

    @field_validator("name")
    @classmethod
    def _name_can_be_wired(cls, name: str) -> str:
        return check_name(name.strip())

    @property
    def makes(self) -> Product:
        return self.product

    @property
    def reads(self) -> tuple[Product, ...]:
        """The wires that it uses, as it is set."""
        return tuple(wire for wire in ("data", "model", "reward", "labels") if wire in type(self).model_fields)

    @property
    def baseline_column(self) -> str:
        """The column by which it reads `Bench.baseline`, if it does."""
        return ""

    def check(self, shape: Shape) -> None:
        """Raises a Refusal, naming a field, if it cannot work on such data for a reason other than its columns."""

    def gives(self, shape: Shape) -> Shape:
        return shape

    @abstractmethod
    def perform(self, bench: Bench) -> Iterable[Example] | None:
        """Returns the rows of a stage that makes data. Given the same bench, it must do the same again."""


class ReadsData(Stage):
    data: tuple[str, ...] = _wire("data", "Data from", (), "By default, the nearest stage above that makes data.")

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_several(cls, data: Any) -> Any:
        return (data,) if isinstance(data, str) and data else data or ()


class ReadsModel(Stage):
    model: str = _wire("model", "Model from", "", "By default, the model as it was last trained.")


class ReadsReward(Stage):
    reward: str = _wire("reward", "Reward from", "", "By default, the nearest reward model above, or the pipeline's.")


class ReadsLabels(Stage):
    labels: str = _wire("labels", "Labels from", "", "By default, the nearest stage above that asks experts.")


class MakesData(Stage):
    accumulate: bool = Field(False, title="Keep earlier rounds' rows", description="Its dataset then only grows.")


STAGES = Registry(Stage, "workers.methods.stages")
