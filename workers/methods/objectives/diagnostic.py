from __future__ import annotations

import random
from typing import ClassVar, Literal

from pydantic import Field

from workers.methods.objectives.frozen import OnePass

_OF_AUDITS = frozenset(
    {"hidden_reference", "hidden_check", "hidden_also", "hidden_check_settings", "audit_window"}
    | {"evaluate", "eval_limit", "groups_kept", "skip_long_prompts"}
)


class Diagnostic(OnePass):
    """Measures a model on a sample of a dataset. What it finds goes to the run's folder, and has a page of its own."""

    has_findings: ClassVar[bool] = True
    ignores = OnePass.ignores | _OF_AUDITS

    split: Literal["held_out", "train"] = Field("held_out", title="Examples")
    limit: int

    @property
    def split_read(self) -> str:
        return self.split

    def sample_of(self, example_count: int) -> list[int]:
        """The same for every model, in a random order, so that any first few are a sample too."""
        return random.Random("diagnostic").sample(range(example_count), min(self.limit, example_count))
