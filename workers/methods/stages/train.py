from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rewards.judges.spec import Judge
from rewards.registry import Method, Needs
from workers.methods.objectives.slot import Objective
from workers.methods.stages.bench import Bench
from workers.methods.stages.slot import Product, ReadsData, ReadsModel, ReadsReward, Shape
from workers.recipes import DEFAULT_RECIPE
from workers.spec import SLOTS, STARTER_MODEL, RunSpec, checked_settings


class Train(ReadsReward, ReadsModel, ReadsData):
    """Trains by any recipe, as a run with its own dashboard and checkpoints."""

    title = "Train"
    family = "Training"

    kind: Literal["train"] = "train"
    recipe: str = Field(DEFAULT_RECIPE, title="Recipe")
    settings: dict[str, Any] = Field({}, title="Settings", description="Any of a run's, over the pipeline's.")

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, values: Any) -> Any:
        """A file gives a run's settings beside the stage's own, as a RUN.toml does."""
        if not (isinstance(values, dict) and isinstance(values.get("settings", {}), dict)):
            return values
        own = {name: value for name, value in values.items() if name in cls.model_fields}
        settings = values.get("settings", {}) | {name: value for name, value in values.items() if name not in own}
        return own | {"name": own.get("name") or str(own.get("recipe", DEFAULT_RECIPE)), "settings": settings}

    @model_validator(mode="after")
    def _settings_make_a_run(self) -> Self:
        if given := sorted(self.settings.keys() & {"model", "recipe"}):
            raise ValueError(f"“{given[0]}” is a setting of the stage itself. Take it out of `settings`.")
        if not checked_settings(self.settings | {"model": STARTER_MODEL, "recipe": self.recipe}).objective.trains:
            raise ValueError("This objective trains nothing. Choose another recipe.")
        return self

    def run_spec(self, model: str = STARTER_MODEL, shared: Mapping[str, Any] | None = None) -> RunSpec:
        return RunSpec.model_validate({**(shared or {}), **self.settings, "recipe": self.recipe, "model": model})

    @property
    def objective(self) -> Objective:
        return self.run_spec().objective

    @property
    def makes(self) -> Product:
        return "reward" if self.objective.makes == "reward" else "model"

    @property
    def reads(self) -> tuple[Product, ...]:
        return ("data", "model", "reward") if self.objective.needs_reward else ("data", "model")

    def needs(self) -> Needs:
        each = [method.needs() for method in self.run_spec().methods()]
        return replace(
            self.objective.needs(), columns=frozenset().union(*({*one.columns, *one.in_some_rows} for one in each))
        )

    def check(self, shape: Shape) -> None:
        self.objective.check()

    def with_models(self, locate: Callable[[str], str]) -> Self:
        return self._with_methods(lambda method: method.with_models(locate))

    def judges(self) -> list[Judge]:
        return self.run_spec().judges()

    def with_judges(self, change: Callable[[Judge], Judge]) -> Self:
        return self._with_methods(lambda method: method.with_judges(change))

    def _with_methods(self, change: Callable[[Method], Method]) -> Self:
        before = self.run_spec()
        after = before.with_methods(change)
        slots = {slot for slot in SLOTS if getattr(after, slot) != getattr(before, slot)}
        return self.model_copy(update={"settings": self.settings | after.model_dump(mode="json", include=slots)})

    def perform(self, bench: Bench) -> None:
        bench.train()
