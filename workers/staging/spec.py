"""A pipeline's settings. Its form and its TOML file are both derived from this class."""

import random
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from rewards.judges.spec import Judge
from rewards.refusals import suggestion
from workers.methods.stages.slot import STAGES, START, Stage, check_name
from workers.spec import STARTER_MODEL, RunSpec, checked_settings, one_line_model

# The settings of a run that a pipeline can give to all of its runs.
SHARED = (
    "seed",
    "max_new_tokens",
    "thinking",
    "skip_long_prompts",
    "report_to",
    "tuning",
    "lora_rank",
    "lora_alpha",
    "eval_limit",
    "max_unscored_share",
    "sampler",
    "precision",
    "micro_batch_tokens",
    "sampling_batch",
    "vllm_memory_share",
    "gradient_checkpointing",
)
MAX_STAGES = 40


class PipelineSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    model: str = Field(
        title="Model",
        description="A Hugging Face name or a folder.",
        min_length=1,
        max_length=500,
        examples=[STARTER_MODEL],
    )
    rounds: int = Field(1, title="Rounds", description="How often the stages run, at most.", ge=1, le=1000)
    patience: int = Field(
        0, title="Stop after rounds with no gain", description="In the held-out score. 0 never stops early.", ge=0
    )
    min_gain: float = Field(
        0.0, title="Gain that counts", description="A round must beat the best so far by more than this.", ge=0
    )
    score: Literal["every_round", "ends", "never"] = Field(
        "every_round", title="Score held-out examples", description="Greedily, with the pipeline's reward."
    )
    score_by: str = Field(
        "", title="Also score by", description="Optional. A column, such as a tier or a task.", max_length=200
    )
    experts: tuple[str, ...] = Field((), title="Experts", description="Who labels for the stages that ask.")
    models: dict[str, str] = Field({}, title="Other models", description="By a name that stages can be wired to.")
    shared: dict[str, Any] = Field({}, title="Settings for all its runs")
    stages: tuple[Annotated[Stage, STAGES], ...] = Field(title="Stages")

    @field_validator("model")
    @classmethod
    def _model_is_one_line(cls, model: str) -> str:
        return one_line_model(model)

    @field_validator("models")
    @classmethod
    def _models_can_be_wired(cls, models: dict[str, str]) -> dict[str, str]:
        return {check_name(name): checked_settings({"model": model}).model for name, model in models.items()}

    @field_validator("shared")
    @classmethod
    def _shared_settings_are_a_runs(cls, shared: dict[str, Any]) -> dict[str, Any]:
        for name in shared.keys() - set(SHARED):
            raise ValueError(f"“{name}” cannot be set for all runs.{suggestion(name, SHARED)} Set it on a stage.")
        return checked_settings(shared | {"model": STARTER_MODEL}).model_dump(mode="json", include=set(shared))

    @field_validator("stages")
    @classmethod
    def _has_stages(cls, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        if not 0 < len(stages) <= MAX_STAGES:
            raise ValueError(f"A pipeline has from 1 to {MAX_STAGES} stages.")
        return stages

    @property
    def base_run(self) -> RunSpec:
        return RunSpec.model_validate(self.shared | {"model": self.model})

    def seed_at(self, round_number: int, position: int) -> int:
        """No two stages or rounds draw the same samples."""
        return random.Random(f"{self.shared.get('seed', 0)}/{round_number}/{position}").getrandbits(32)

    def with_models(self, locate: Callable[[str], str]) -> Self:
        """With another name or folder for every model. A setting that is wired to a stage stays as it is."""
        wires = {START, *self.models, *(stage.name for stage in self.stages)}
        stages = (stage.with_models(lambda name: name if name in wires else locate(name)) for stage in self.stages)
        models = {name: locate(model) for name, model in self.models.items()}
        return self.model_copy(update={"model": locate(self.model), "models": models, "stages": tuple(stages)})

    def with_judges(self, change: Callable[[Judge], Judge]) -> Self:
        return self.model_copy(update={"stages": tuple(stage.with_judges(change) for stage in self.stages)})

    def has_stalled(self, scores: Sequence[float | None]) -> bool:
        """`scores` are the held-out rewards of the starting model and of each round since."""
        best, since = float("-inf"), 0
        for score in scores:
            gained = score is not None and score > best + self.min_gain
            best, since = (score, 0) if gained and score is not None else (best, since + 1)
        return 0 < self.patience <= since and len(scores) > 1
