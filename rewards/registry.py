"""Methods and their discovery. Reward components and training methods share this one mechanism."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, core_schema

from rewards.judges.spec import Judge

ENTRY_POINT_GROUP = "gradeloop.methods"


@dataclass(frozen=True)
class Needs:
    """What a method cannot work without. A launch that lacks any of it is refused before it is queued."""

    columns: frozenset[str] = frozenset()
    one_of: tuple[str, ...] = ()  # Columns of which any one will do.
    sandbox: bool = False
    aliases: tuple[tuple[str, str], ...] = ()  # One of `columns`, and another name that will do for it.
    policy: bool = False  # `context.policy`, which only a run has. Elsewhere a term that needs it does not apply.
    # Frozen models with the policy's tokenizer. A loss finds each in `Tokens`, and a term asks `context.policy`.
    teachers: tuple[str, ...] = ()
    starting_adapter: bool = False  # The run's model is to be an adapter, and so have a base.
    second_role: bool = False  # `context.second_role`, if the term is to be trained on.
    episodes: bool = False  # A multi-turn environment.
    top_k: int = 0  # So many of the sampler's likeliest tokens at each place, in `Tokens.top`.
    in_some_rows: tuple[str, ...] = ()  # Columns that a few rows may have and the rest lack.

    def alternatives(self) -> list[tuple[str, ...]]:
        """One column of each of these must be there."""
        named = (
            (column, *(alias for name, alias in self.aliases if name == column)) for column in sorted(self.columns)
        )
        return [*named, *([self.one_of] if self.one_of else [])]


# Hints for a setting's form field, given as its `json_schema_extra`.
LONG_TEXT: dict[str, Any] = {"widget": "text"}
CODE: dict[str, Any] = {"widget": "code"}
ADVANCED: dict[str, Any] = {"advanced": True}
LOCAL_MODEL: dict[str, Any] = {"local_model": True}  # A hub name or a folder, which pages confine to the roots.
TERM: dict[str, Any] = {"term": True}  # The name of an earlier term, or several names, whose scores are read.
FITTED: dict[str, Any] = {"fitted": True}  # Made from labels. Forms carry it along unseen, and pages only sum it up.


def later_setting(default: Any, **options: Any) -> Any:
    """One that a released term has gained. It is stored only where it is changed, so rewards keep their digests."""
    return Field(default, exclude_if=lambda value: value == default, **options)


def marked(setting: FieldInfo, hint: dict[str, Any]) -> bool:
    return isinstance(setting.json_schema_extra, dict) and hint.items() <= setting.json_schema_extra.items()


class Method(BaseModel):
    """Settings and behaviour in one class. Its form, validation and schema are derived from its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    title: ClassVar[str]
    paper: ClassVar[str] = ""

    kind: str

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the docstring, which forms show as help."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())

    def needs(self) -> Needs:
        return Needs()

    def with_models(self, locate: Callable[[str], str]) -> Self:
        """With another name or folder for each model that its settings name, a local judge's included."""
        fields = type(self).model_fields
        return self.model_copy(
            update={name: locate(value) for name, value in self if value and marked(fields[name], LOCAL_MODEL)}
        ).with_judges(
            lambda judge: judge.model_copy(update={"model": locate(judge.model)}) if judge.is_local else judge
        )

    def judges(self) -> list[Judge]:
        return [value for _, value in self if isinstance(value, Judge)]

    def with_judges(self, change: Callable[[Judge], Judge]) -> Self:
        return self.model_copy(update={name: change(value) for name, value in self if isinstance(value, Judge)})


def overrides_without(cls: type, method: str, companion: str) -> bool:
    """Whether a class's `companion` was written for an ancestor's `method`, and not for the one that it has."""
    nearest = next(one for one in cls.__mro__ if method in vars(one) or companion in vars(one))
    return companion not in vars(nearest)


M = TypeVar("M", bound=Method)


class Registry(Generic[M]):
    """The methods that fit one slot: those in a package of ours, and those that other packages declare.

    As `Annotated[Base, registry]` it is a pydantic union keyed on `kind`. A field typed as the bare base class would
    drop a subclass's settings when dumped.
    """

    def __init__(self, base: type[M], package: str) -> None:
        self.base = base
        self.package = package

    @cached_property
    def classes(self) -> dict[str, type[M]]:
        found: dict[str, type[M]] = {}
        for candidate in self._candidates():
            if not (inspect.isclass(candidate) and issubclass(candidate, self.base)):
                continue
            kind = candidate.model_fields["kind"].default
            if isinstance(kind, str) and found.setdefault(kind, candidate) is not candidate:
                raise TypeError(f"Both {found[kind]} and {candidate} are called “{kind}”.")
        return dict(sorted(found.items()))

    def _candidates(self) -> Iterator[Any]:
        for module in pkgutil.iter_modules(importlib.import_module(self.package).__path__):
            yield from list(vars(importlib.import_module(f"{self.package}.{module.name}")).values())
        for entry_point in entry_points(group=ENTRY_POINT_GROUP):
            yield entry_point.load()

    def __get_pydantic_core_schema__(self, _source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        choices = {kind: handler.generate_schema(method) for kind, method in self.classes.items()}
        return core_schema.tagged_union_schema(choices, discriminator="kind")
