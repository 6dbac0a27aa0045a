"""One question on an expert's page, with the key for each answer."""

from dataclasses import dataclass

from django import forms
from django.forms.boundfield import BoundWidget

from rewards.criteria import Criterion
from webapp.forms.verdicts import UNSURE

DIGITS = "1234567890"


@dataclass(frozen=True)
class Asked:
    field: forms.BoundField
    keys: str = DIGITS
    hint: str = ""
    criterion: Criterion | None = None
    objection: forms.BoundField | None = None
    objection_note: forms.BoundField | None = None
    correction: forms.BoundField | None = None
    follows_marks: bool = False  # Whether it is needed depends on which replies are marked correct.

    @property
    def choices(self) -> list[tuple[BoundWidget, str]]:
        """Those beyond the last key are reached with Tab."""
        return [
            (choice, "u" if self._is_unsure(choice) else self.keys[at : at + 1]) for at, choice in enumerate(self.field)
        ]

    @property
    def has_long_answers(self) -> bool:
        return bool(self.criterion and self.criterion.scale)

    def _is_unsure(self, choice: BoundWidget) -> bool:
        return choice.data["type"] == "radio" and choice.data["value"] == UNSURE
