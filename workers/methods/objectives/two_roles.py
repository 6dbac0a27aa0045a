from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from workers.methods.objectives.slot import Objective

if TYPE_CHECKING:
    from workers.spec import RunSpec

PREFIX = "second_role/"  # Of its metrics.
_INSTRUCTION_TOKENS = 1024


class TwoRoles(Objective):
    """GRPO with a second adapter on the same base, such as a rubric writer. A term of the reward has it write and
    scores what it wrote, and each step trains both.

    Each adapter learns only from its own rollouts, and has its own optimiser and gradient clipping. The second has the
    policy's rank, layers, loss, schedule and KL penalty, and advantages relative to its own groups. The run's model,
    exports, evaluations and playground use the policy alone. Each checkpoint holds the second in `roles/second`, as a
    PEFT adapter, and `trace/role-N.jsonl.gz` has what it wrote.

    It needs LoRA, and works with neither FSDP nor step overlap. vLLM samples both roles, and takes new weights at each
    change of role.
    """

    title = "GRPO with a second role"
    paper = "EvoRubrics, huangbaixiang100/EvoRubrics"
    engine = "workers.engine.two_roles:TwoRolesAttempt"
    has_rollouts = True
    needs_reward = True
    has_second_role = True
    ignores = frozenset()

    kind: Literal["two_roles"] = "two_roles"
    max_new_tokens: int = Field(
        256, title="Max new tokens for the second role", description="A longer text is cut off.", ge=1, le=1_000_000
    )
    learning_rate: float | None = Field(
        None, title="Learning rate of the second role", description="Empty is the policy's.", gt=0, lt=1
    )

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        if spec.tuning != "lora":
            yield "tuning", "Two roles are two adapters on one frozen base. Choose LoRA."
        if spec.parallelism == "fsdp":
            advice = "Set “Across devices” to data."
            yield "parallelism", f"Two roles take turns in the adapter's layers, which fsdp has divided. {advice}"
        if spec.overlap == "step":
            advice = "Set “Overlap” to scoring."
            yield "overlap", f"The second role samples while a step is scored, so the next cannot begin early. {advice}"

    def extra_context(self, spec: RunSpec) -> int:
        """The policy may be asked again, with its first answer and what the second role wrote."""
        return spec.max_new_tokens + self.max_new_tokens + _INSTRUCTION_TOKENS
