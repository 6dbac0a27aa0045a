"""What the terms that read a reply's program have in common."""

from typing import Literal

from rewards.component import PROGRAMS, PointwiseComponent
from rewards.programs.languages import LANGUAGES, Language, language_in
from rewards.registry import later_setting
from rewards.types import Example


class ProgramComponent(PointwiseComponent):
    family = PROGRAMS

    language: Literal[tuple(LANGUAGES)] = later_setting(  # type: ignore[valid-type]
        "python", title="Language", description="Of the reply's program."
    )
    language_column: str = later_setting(
        "",
        title="Language's column",
        description="Optional. It names each example's own language, which is then used instead.",
    )

    def language_of(self, example: Example) -> Language:
        return language_in(example, self.language_column) if self.language_column else LANGUAGES[self.language]
