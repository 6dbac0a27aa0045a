"""A reward: its terms and how they combine, as stored and as written in `reward.toml`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from rewards.component import COMPONENTS, Component
from rewards.formula import Formula
from rewards.judges.spec import Judge
from rewards.refusals import validated
from rewards.settings_files import parse_toml


class RewardSpec(BaseModel):
    # Built on first use, so that a plugin may import this module while the registry is loading it.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    combine: Literal["mean", "sum", "product", "formula"] = Field(
        "mean", title="Combine by", description="A mean or sum is weighted. In a product, a weight is a power."
    )
    terms: tuple[Annotated[Component, COMPONENTS], ...]
    formula: str = Field(
        "",
        title="Formula",
        description="Over the terms' names, such as 0.8 * correct + 0.2 * min(format, length). Weights play no part.",
        validate_default=True,
    )
    gate_reward: float = Field(0.0, title="Reward when a gate fails", description="A lower reward stays as it is.")

    @model_validator(mode="before")
    @classmethod
    def _a_formula_implies_its_use(cls, values: Any) -> Any:
        return {"combine": "formula"} | values if isinstance(values, dict) and values.get("formula") else values

    @field_validator("terms")
    @classmethod
    def _terms_can_be_combined(cls, terms: tuple[Component, ...], info: ValidationInfo) -> tuple[Component, ...]:
        combine = info.data.get("combine")
        if not terms:
            raise ValueError("Add at least one term.")
        if combine == "product" and any(term.weight < 0 for term in terms):
            raise ValueError("In a product a weight is a power, so it cannot be negative. Try a formula.")
        if combine != "formula" and not any(term.weight > 0 or (term.weight and combine == "sum") for term in terms):
            raise ValueError("Give at least one term a weight above 0, such as 1.")
        names = [term.name for term in terms]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"Two terms are named “{name}”. Name one of them “{name}_2”.")
        for place, term in enumerate(terms):
            for name in term.reads():
                if name not in names[:place]:
                    above = ", ".join(f"“{earlier}”" for earlier in names[:place]) or "none"
                    raise ValueError(
                        f"“{term.name}” reads “{name}”, which must be a term above it. Those are: {above}."
                    )
        return terms

    @field_validator("formula")
    @classmethod
    def _formula_reads_the_terms(cls, formula: str, info: ValidationInfo) -> str:
        names = [term.name for term in info.data.get("terms", ())]
        if info.data.get("combine", "formula") != "formula":
            if formula.strip():
                raise ValueError("A formula is used only when terms combine by formula. Choose that, or clear this.")
        elif names and "combine" in info.data:
            if not formula.strip():
                raise ValueError(f"Write the formula, such as {' * '.join(names[:2])}.")
            Formula(formula, names)
        return formula

    def judges(self) -> list[Judge]:
        return [judge for term in self.terms for judge in term.judges()]

    def with_judges(self, change: Callable[[Judge], Judge]) -> Self:
        return self.model_copy(update={"terms": tuple(term.with_judges(change) for term in self.terms)})

    def with_local_models(self, change: Callable[[str], str]) -> Self:
        """With another name or folder for each model that would be loaded in the process."""
        return self.model_copy(update={"terms": tuple(term.with_models(change) for term in self.terms)})

    @classmethod
    def from_toml(cls, content: bytes, source: str = "reward.toml") -> "RewardSpec":
        return validated(cls, parse_toml(content, source), source)

    def to_toml(self) -> str:
        values = self.model_dump(mode="json", exclude_none=True)
        # One term at a time, or short ones would be written as inline tables.
        tables = [tomli_w.dumps({"terms": term}, multiline_strings=True) for term in values.pop("terms")]
        return "\n".join([tomli_w.dumps(values), *(table.replace("[terms]", "[[terms]]", 1) for table in tables)])
