from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, field_validator

from rewards.refusals import Refusal
from rewards.registry import ADVANCED, LOCAL_MODEL, Needs
from rewards.types import Example
from workers.methods.objectives.slot import GRPO_ONLY, Objective


class Distillation(Objective):
    """The model answers each prompt, and learns what a teacher would have written at every token of that answer.

    With student p and teacher q at a prefix that the student wrote, forward is the cross-entropy −Σ q log p, reverse
    is KL(p ‖ q), and mixed is (1 − β) · forward + β · reverse. The loss is the mean over a step's generated tokens.
    """

    title = "On-policy distillation"
    paper = "NAIL, arXiv:2606.30923"
    engine = "workers.engine.distillation:DistillationAttempt"
    has_rollouts = True
    ignores = GRPO_ONLY | {"samples_per_prompt", "max_unscored_share"}

    kind: Literal["distillation"] = "distillation"
    teacher: str = Field(
        "",
        title="Teacher",
        description="A model with the student's tokenizer. It teaches every row whose domain has no teacher.",
        max_length=500,
        json_schema_extra=LOCAL_MODEL,
    )
    teachers: dict[str, str] = Field(
        {}, title="Teachers by domain", description='Optional, such as {"maths": "Qwen/Qwen3-8B"}.'
    )
    domain_column: str = Field(
        "domain", title="Domain column", description="Read only with teachers by domain.", min_length=1, max_length=200
    )
    divergence: Literal["forward", "reverse", "mixed"] = Field(
        "reverse",
        title="Divergence",
        description="Forward covers all that the teacher might write. Reverse keeps to what it finds likely.",
    )
    beta: float = Field(0.5, title="Share of reverse", description="In the mixed divergence.", ge=0, le=1)
    estimator: Literal["exact", "sampled"] = Field(
        "exact", title="Estimator", description="Over the whole vocabulary, or from one drawn token as NAIL does."
    )
    greedy: bool = Field(False, title="Greedy rollouts", description="As NAIL does. The run's temperature is not used.")
    teacher_temperature: float = Field(
        1.0,
        title="Teacher temperature",
        description="Below 1 sharpens the teacher, and above 1 softens it.",
        ge=0.01,
        le=100,
        json_schema_extra=ADVANCED,
    )
    samples: int = Field(1, title="Samples per prompt", ge=1, le=4096, json_schema_extra=ADVANCED)

    @field_validator("teacher", "domain_column")
    @classmethod
    def _is_one_line(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("Use one line of plain text.")
        return name.strip()

    @field_validator("teachers")
    @classmethod
    def _each_domain_has_one_model(cls, teachers: dict[str, str]) -> dict[str, str]:
        seen: set[str] = set()
        for domain, model in teachers.items():
            if not (domain.strip() and model.strip() and (domain + model).isprintable()):
                raise ValueError('Give each domain a name and a model, such as {"maths": "Qwen/Qwen3-8B"}.')
            if _folded(domain) in seen:
                raise ValueError(f"The domain “{domain}” is named twice. Letter case makes no difference.")
            seen.add(_folded(domain))
        return {domain.strip(): model.strip() for domain, model in teachers.items()}

    @property
    def reverse_share(self) -> float:
        return {"forward": 0.0, "reverse": 1.0, "mixed": self.beta}[self.divergence]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.teacher, *self.teachers.values()))))

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.domain_column})) if self.teachers else Needs()

    def check(self) -> None:
        if not self.models:
            raise Refusal("Distillation needs a teacher. Name a model as “Teacher”, or one for each domain.", "teacher")
        if self.greedy and self.samples > 1:
            raise Refusal("Greedy rollouts of a prompt are all the same. Set “Samples per prompt” to 1.", "samples")

    def with_models(self, locate: Callable[[str], str]) -> Self:
        teachers = {domain: locate(model) for domain, model in self.teachers.items()}
        return self.model_copy(update={"teacher": self.teacher and locate(self.teacher), "teachers": teachers})

    def domain_of(self, example: Example) -> str | None:
        """As `teachers` spells it. None where the example's domain has no teacher of its own."""
        named = _folded(example.column(self.domain_column) or "")
        return next((domain for domain in self.teachers if _folded(domain) == named), None)

    def teacher_of(self, domain: str | None) -> str:
        return self.teacher if domain is None else self.teachers[domain]


def _folded(domain: str) -> str:
    return domain.strip().casefold()
