from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import LOCAL_MODEL, Needs
from workers.methods.objectives.diagnostic import Diagnostic
from workers.rows import REPLY_COLUMNS

if TYPE_CHECKING:
    from workers.spec import RunSpec

_OF_SAMPLING = frozenset(
    {"prompts_per_step", "max_new_tokens", "seed", "max_unscored_share", "precision"}
    | {"sampler", "sampling_batch", "vllm_memory_share", "vllm_sleep"}
)
STEPS_BEFORE_THE_LINE = 2  # The weights, then the hidden states.


class WeightGeometry(Diagnostic):
    """Measures how alike two checkpoints' updates to one base model are.

    The run's model is that base, and an update is a checkpoint's weights less the base's: (α/r)·BA for LoRA.
    """

    title = "Weight geometry"
    paper = "Weight-space geometry, arXiv:2606.23740"
    engine = "workers.engine.geometry:GeometryAttempt"
    ignores = Diagnostic.ignores | _OF_SAMPLING

    kind: Literal["weight_geometry"] = "weight_geometry"
    first: str = Field("", title="First checkpoint", json_schema_extra=LOCAL_MODEL)
    second: str = Field("", title="Second checkpoint", json_schema_extra=LOCAL_MODEL)
    limit: int = Field(100, title="Examples to use", description="A fixed random sample, up to 100.", ge=1, le=100)
    points: int = Field(
        11, title="Points on the line", description="Each is one pass over the examples' answers.", ge=2, le=41
    )

    def needs(self) -> Needs:
        return Needs(one_of=REPLY_COLUMNS)

    def check(self) -> None:
        from workers.diagnostics.ancestry import common_bases  # It reads run folders, whose settings hold this class.

        if not (self.first and self.second):
            raise Refusal("Weight geometry compares two checkpoints. Name them as “first” and “second”.")
        common_bases(self.first, self.second)

    def positions(self) -> list[float | None]:
        """Where cross-entropy is measured: at the base model, then from the first update to the second."""
        return [None, *(point / (self.points - 1) for point in range(self.points))]

    def steps_for(self, spec: RunSpec, example_count: int) -> int:
        return STEPS_BEFORE_THE_LINE + len(self.positions())
