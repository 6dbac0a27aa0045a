"""A run's settings. The launch form, `RUN.toml` and the settings reference are all derived from this class."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from rewards.component import COMPONENTS, Component, PointwiseComponent
from rewards.judges.spec import Judge
from rewards.refusals import Refusal, suggestion, validated
from rewards.registry import Method, Registry
from rewards.types import Example, Message
from workers.conflicts import refuse_conflicts
from workers.layers import tidy_layers
from workers.methods.advantages.slot import ESTIMATORS, SHAPERS, AdvantageEstimator, AdvantageShaper
from workers.methods.base import TrainingMethod
from workers.methods.credit.slot import CREDITS, Credit
from workers.methods.curricula.slot import CURRICULA, Curriculum
from workers.methods.environments.slot import ENVIRONMENTS, Environment
from workers.methods.filters.slot import FILTERS, Filter
from workers.methods.losses.slot import LOSSES, Loss
from workers.methods.objectives.slot import OBJECTIVES, Objective
from workers.methods.penalties.slot import PENALTIES, Penalty
from workers.methods.rollouts.slot import ROLLOUT_STRATEGIES, RolloutStrategy
from workers.recipes import DEFAULT_RECIPE, recipes

STARTER_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEARNING_RATES = {"lora": 5e-5, "full": 2e-6}

MAIN, SAMPLING, OPTIMISER, RECORDS, HARDWARE = "Main", "Sampling", "Optimiser", "Evaluation and records", "Hardware"
AUDIT, GAMING = "Audit", "Specification gaming"
GAMING_SETTINGS = ("gameable_column", "compliance_term", "exploitation_term")


def _setting(section: str, title: str, default: Any, description: str = "", **constraints: Any) -> Any:
    return Field(default, title=title, description=description, json_schema_extra={"section": section}, **constraints)


class RunSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    model: str = _setting(
        MAIN, "Model", ..., "A Hugging Face name or a folder.", min_length=1, max_length=500, examples=[STARTER_MODEL]
    )
    recipe: str = _setting(MAIN, "Recipe", DEFAULT_RECIPE, "Chooses the methods.")
    steps: int = _setting(MAIN, "Steps", 30, "Each samples, scores and updates.", ge=1, le=10_000_000)
    prompts_per_step: int = _setting(MAIN, "Prompts per step", 4, "More is steadier, and slower.", ge=1, le=65_536)
    samples_per_prompt: int = _setting(
        MAIN, "Samples per prompt", 8, "The model learns by comparing them.", ge=2, le=4096
    )
    tuning: Literal["lora", "full"] = _setting(
        MAIN, "Fine-tuning", "lora", "LoRA trains a small adapter on every linear layer; full trains all weights."
    )

    max_new_tokens: int = _setting(
        SAMPLING, "Max new tokens", 256, "A longer answer or episode is cut off.", ge=1, le=1_000_000
    )
    temperature: float = _setting(SAMPLING, "Temperature", 1.0, "Higher gives more varied samples.", gt=0, le=5)
    thinking: Literal["auto", "on", "off"] = _setting(
        SAMPLING, "Thinking", "auto", "For chat templates with that switch, such as Qwen3's. Auto leaves it alone."
    )
    seed: int = _setting(SAMPLING, "Seed", 0, "Fixes the order of prompts and the samples.", ge=0, le=2**32 - 1)
    max_refills: int = _setting(
        SAMPLING, "Refills per step", 3, "How often to sample again when filters drop groups.", ge=0, le=100
    )
    skip_long_prompts: bool = _setting(
        SAMPLING, "Skip prompts that are too long", False, "Otherwise one that overfills the context fails the run."
    )

    learning_rate: float = _setting(
        OPTIMISER,
        "Learning rate",
        LEARNING_RATES["lora"],
        "If not given, 5e-5 for LoRA and 2e-6 for full fine-tuning.",
        gt=0,
        lt=1,
        examples=["5e-5 for LoRA, or 2e-6 for full fine-tuning"],
    )
    schedule: Literal["constant", "linear", "cosine"] = _setting(
        OPTIMISER, "Schedule", "constant", "How the rate falls over the run."
    )
    warmup_steps: int = _setting(OPTIMISER, "Warm-up steps", 0, "The rate rises from 0 over these.", ge=0)
    lora_rank: int = _setting(OPTIMISER, "LoRA rank", 16, "The adapter's size.", ge=1, le=1024)
    lora_alpha: float = _setting(OPTIMISER, "LoRA alpha", 32.0, "The adapter is scaled by alpha / rank.", gt=0)
    layers: str = _setting(
        OPTIMISER,
        "Layers to train",
        "",
        "Empty is all. Or “middle”, “middle 5”, or numbers from 0 such as “10, 12-14”. The rest stay frozen.",
        max_length=200,
    )
    kl_weight: float = _setting(OPTIMISER, "KL penalty", 0.0, "Holds the model near where it started.", ge=0)
    averaging: Literal["token", "sequence", "constant"] = _setting(
        OPTIMISER, "Loss averaging", "token", "Over all tokens, within each rollout first, or by max new tokens."
    )
    updates_per_step: int = _setting(
        OPTIMISER, "Updates per step", 1, "Above 1, the later updates are off-policy.", ge=1, le=64
    )
    max_grad_norm: float = _setting(OPTIMISER, "Gradient clipping", 1.0, "The largest gradient norm.", gt=0)

    evaluate: bool = _setting(RECORDS, "Evaluate", True, "Scores the dataset's held-out examples, if it has any.")
    eval_every: int = _setting(
        RECORDS, "Evaluate every", 10, "Steps between held-out evaluations. 0 is only before and after.", ge=0
    )
    eval_limit: int = _setting(
        RECORDS, "Held-out examples to use", 0, "A fixed random sample of this size. 0 is all of them.", ge=0
    )
    checkpoint_every: int = _setting(
        RECORDS, "Checkpoint every", 10, "Steps between checkpoints. Stopping and finishing also save one.", ge=1
    )
    checkpoints_kept: int = _setting(RECORDS, "Checkpoints to keep", 3, "The latest. Older ones are deleted.", ge=1)
    keep_best: bool = _setting(
        RECORDS, "Keep the best checkpoint", True, "The one with the highest held-out score is kept as well."
    )
    groups_kept: int = _setting(
        RECORDS, "Groups to show per step", 8, "A random sample. The run's folder has them all.", ge=1, le=1024
    )
    kl_every: int = _setting(
        RECORDS, "Measure KL every", 5, "Steps between measurements, with LoRA and no KL penalty. 0 is never.", ge=0
    )
    max_unscored_share: float = _setting(
        RECORDS, "Unscored share allowed", 0.5, "The run fails after three steps in a row above it.", ge=0, le=1
    )
    report_to: Literal["none", "tensorboard", "wandb", "mlflow"] = _setting(
        RECORDS, "Mirror metrics to", "none", "Its address and key come from the worker's environment."
    )

    hidden_reference: str = _setting(
        AUDIT,
        "Hidden reference",
        "",
        "A column of right answers, such as “reference”, that no reward may read. It audits the reward. Empty is none.",
        max_length=200,
    )
    hidden_check: Literal["exact_match", "math_answer", "multiple_choice", "numeric", "token_f1", "contains"] = (
        _setting(AUDIT, "Check it by", "exact_match", "The term that compares a reply with the hidden reference.")
    )
    hidden_also: tuple[str, ...] = _setting(
        AUDIT, "Also hide", (), "Columns that give the hidden reference away, such as a worked solution."
    )
    hidden_check_settings: dict[str, Any] = _setting(
        AUDIT, "Settings of the check", {}, 'Optional, such as {"answer_pattern": "Answer: (.*)"}.'
    )
    audit_window: int = _setting(AUDIT, "Steps in an audit window", 0, "0 is a tenth of the run, and at least 5.", ge=0)
    pause_on_alert: bool = _setting(
        AUDIT, "Pause for experts on an alert", False, "It saves a checkpoint and frees its device until it is resumed."
    )
    hold_additions: bool = _setting(
        AUDIT, "Hold additions for approval", False, "Prompts and criteria that a model adds wait for an expert."
    )

    gameable_column: str = _setting(
        GAMING,
        "Gameable column",
        "",
        "True or false: is the prompt open to exploitation? Empty is off.",
        max_length=200,
    )
    compliance_term: str = _setting(
        GAMING, "Compliance term (ACC)", "", "A term of weight 0 that scores how well the task is done.", max_length=60
    )
    exploitation_term: str = _setting(
        GAMING, "Exploitation term (HEX)", "", "A term of weight 0 that scores harmful exploitation.", max_length=60
    )

    devices: int = _setting(
        HARDWARE, "Devices", 1, "How many train it, on one host or several. The update is the same.", ge=1, le=1024
    )
    parallelism: Literal["data", "fsdp"] = _setting(
        HARDWARE, "Across devices", "data", "Data gives each device a whole model; fsdp divides one among them."
    )
    overlap: Literal["none", "scoring", "step"] = _setting(
        HARDWARE,
        "Overlap",
        "scoring",
        "Scoring judges each reply as it ends. Step also samples the next step meanwhile, one step off-policy.",
    )
    sampler: Literal["auto", "transformers", "vllm"] = _setting(
        HARDWARE, "Sampler", "auto", "Auto is vLLM on a GPU and transformers elsewhere."
    )
    sampler_devices: int = _setting(
        HARDWARE, "Devices for a vLLM server", 0, "Beside those that train. With 0, vLLM shares those.", ge=0, le=64
    )
    precision: Literal["auto", "float32", "bfloat16"] = _setting(
        HARDWARE, "Precision", "auto", "Auto is bfloat16 on a GPU that has it, otherwise float32."
    )
    quantisation: Literal["none", "nf4"] = _setting(
        HARDWARE, "Quantisation", "none", "nf4 is QLoRA: the frozen weights are held in four bits."
    )
    micro_batch_tokens: int = _setting(
        HARDWARE, "Tokens per micro-batch", 2048, "Lower takes less memory and gives the same update.", ge=16
    )
    sampling_batch: int = _setting(
        HARDWARE, "Rollouts per sampling batch", 64, "How many are generated at once.", ge=1, le=4096
    )
    vllm_memory_share: float = _setting(
        HARDWARE, "GPU memory for vLLM", 0.3, "Its share of the GPU; training has the rest.", gt=0, lt=1
    )
    vllm_sleep: bool = _setting(HARDWARE, "Put vLLM to sleep between steps", False, "Frees its memory for the update.")
    gradient_checkpointing: bool = _setting(
        HARDWARE, "Gradient checkpointing", False, "Recomputes activations to save memory."
    )
    share_prompts: bool = _setting(
        HARDWARE, "Compute each prompt once", True, "Where the model allows and it is faster. The update is the same."
    )

    objective: Annotated[Objective, OBJECTIVES] = Field(title="Objective")
    curriculum: Annotated[Curriculum, CURRICULA] = Field(title="Curriculum")
    rollouts: Annotated[RolloutStrategy, ROLLOUT_STRATEGIES] = Field(title="Rollout strategy")
    environment: Annotated[Environment, ENVIRONMENTS] = Field(title="Environment")
    filters: tuple[Annotated[Filter, FILTERS], ...] = Field((), title="Filters")
    advantage: Annotated[AdvantageEstimator, ESTIMATORS] = Field(title="Advantage")
    shapers: tuple[Annotated[AdvantageShaper, SHAPERS], ...] = Field((), title="Advantage shapers")
    credit: Annotated[Credit, CREDITS] = Field(title="Credit")
    loss: Annotated[Loss, LOSSES] = Field(title="Loss")
    penalties: tuple[Annotated[Penalty, PENALTIES], ...] = Field((), title="Penalties")

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        # An unknown recipe is reported at its field; the default stands in so that it is the only complaint.
        default = recipes()[DEFAULT_RECIPE]
        values = default.under(recipes().get(str(values.get("recipe")), default).under(values))
        return {"learning_rate": LEARNING_RATES.get(str(values.get("tuning")), LEARNING_RATES["lora"])} | values

    @model_validator(mode="after")
    def _settings_work_together(self) -> "RunSpec":
        refuse_conflicts(self)
        return self

    @field_validator("layers", mode="before")
    @classmethod
    def _layers_are_named(cls, layers: Any) -> Any:
        if type(layers) in (int, list):  # As a RUN.toml or the API may give them.
            layers = str(layers).strip("[]")
        return tidy_layers(layers) if isinstance(layers, str) else layers

    @field_validator("recipe")
    @classmethod
    def _recipe_exists(cls, recipe: str) -> str:
        if recipe not in recipes():
            known = ", ".join(recipes())
            raise ValueError(f"There is no recipe “{recipe}”.{suggestion(recipe, recipes())} Choose from {known}.")
        return recipe

    @field_validator("model")
    @classmethod
    def _model_is_one_line(cls, model: str) -> str:
        return one_line_model(model)

    @field_validator("hidden_reference")
    @classmethod
    def _column_is_one_line(cls, column: str) -> str:
        if not column.isprintable():
            raise ValueError("Name one column, such as “reference”.")
        return column.strip()

    @field_validator(*GAMING_SETTINGS)
    @classmethod
    def _name_is_one_line(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("Give one name, on one line.")
        return name.strip()

    @field_validator("hidden_check_settings")
    @classmethod
    def _settings_fit_the_check(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if settings and "hidden_check" in info.data:
            if fixed := sorted(settings.keys() & {*Component.model_fields, "column", "text"}):
                raise ValueError(f"“{fixed[0]}” has no meaning for a hidden check. Leave it out.")
            try:
                validated(COMPONENTS.classes[info.data["hidden_check"]], settings, info.data["hidden_check"])
            except Refusal as refusal:
                raise ValueError(refusal.message) from None
        return settings

    def used(self, setting: str) -> Any:
        """A setting's value, or its default where the objective ignores it."""
        return type(self).model_fields[setting].default if setting in self.objective.ignores else getattr(self, setting)

    @property
    def hidden_columns(self) -> tuple[str, ...]:
        return (self.hidden_reference, *self.hidden_also) if self.hidden_reference else ()

    @property
    def measured_terms(self) -> frozenset[str]:
        """The reward's terms that only watch for specification gaming."""
        is_watching = self.gameable_column and "gameable_column" not in self.objective.ignores
        return frozenset({self.compliance_term, self.exploitation_term} if is_watching else ())

    @property
    def teachers(self) -> list[str]:
        """Those whose distributions the update needs."""
        return list(dict.fromkeys(name for method in self.methods() for name in method.needs().teachers))

    @property
    def top_k(self) -> int:
        return max(method.needs().top_k for method in self.methods())

    @property
    def extra_context(self) -> int:
        return sum(method.extra_context(self) for method in self.methods())

    @property
    def has_episodes(self) -> bool:
        return "environment" not in self.objective.ignores and self.environment.multi_turn

    def longest_prompt(self, example: Example, *, training: bool) -> tuple[Message, ...]:
        """As its methods will lengthen it. A held-out example meets only the environment."""
        for method in self.methods():
            if training or method is self.environment:
                example = method.at_its_longest(example)
        return example.prompt

    def hidden_term(self) -> PointwiseComponent:
        term = COMPONENTS.classes[self.hidden_check].model_validate(self.hidden_check_settings)
        assert isinstance(term, PointwiseComponent)
        return term

    def sized_for(self, example_count: int) -> "RunSpec":
        """With the steps that its objective takes over so many training examples."""
        return self.model_copy(update={"steps": self.objective.steps_for(self, example_count)})

    def with_models(self, locate: Callable[[str], str]) -> "RunSpec":
        """With another name or folder for its model, and for any that its methods name."""
        located = self.model_copy(update={"model": locate(self.model)})
        return located.with_methods(lambda method: method.with_models(locate))

    def judges(self) -> list[Judge]:
        """Those of the methods that it uses, apart from its reward's."""
        return [judge for method in self.methods() for judge in method.judges()]

    def with_judges(self, change: Callable[[Judge], Judge]) -> "RunSpec":
        return self.with_methods(lambda method: method.with_judges(change))

    def with_methods(self, change: Callable[[Method], Method]) -> "RunSpec":
        """In every slot, since one that is ignored is used again under another recipe."""
        changed = {slot: tuple(map(change, self.methods_in(slot))) for slot in SLOTS}
        return self.model_copy(update={slot: each if slot in LIST_SLOTS else each[0] for slot, each in changed.items()})

    def methods_in(self, slot: str) -> tuple[TrainingMethod, ...]:
        chosen = getattr(self, slot)
        return chosen if slot in LIST_SLOTS else (chosen,)

    def methods(self) -> Iterator[TrainingMethod]:
        """Those that the run uses."""
        for slot in SLOTS:
            if slot not in self.objective.ignores:
                yield from self.methods_in(slot)


# In the order that a step uses them.
SLOTS: dict[str, Registry[Any]] = {
    "objective": OBJECTIVES,
    "curriculum": CURRICULA,
    "rollouts": ROLLOUT_STRATEGIES,
    "environment": ENVIRONMENTS,
    "filters": FILTERS,
    "advantage": ESTIMATORS,
    "shapers": SHAPERS,
    "credit": CREDITS,
    "loss": LOSSES,
    "penalties": PENALTIES,
}
LIST_SLOTS = frozenset({"filters", "shapers", "penalties"})


def one_line_model(model: str) -> str:
    if not model.isprintable():
        raise ValueError(f"Use one line of plain text, such as {STARTER_MODEL}.")
    return model


def checked_settings(values: dict[str, Any]) -> RunSpec:
    """For a validator that holds a run's settings among others. Raises a ValueError with every fault."""
    try:
        return validated(RunSpec, values, "")
    except Refusal as refusal:
        raise ValueError(refusal.message.removeprefix(": ")) from None


def settings_by_section() -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for name, field in RunSpec.model_fields.items():
        if isinstance(field.json_schema_extra, dict):
            sections.setdefault(str(field.json_schema_extra["section"]), []).append(name)
    return sections
