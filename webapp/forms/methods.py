"""Editors for methods, derived from their classes: a new method needs no form, view or template."""

import secrets
from collections.abc import Iterable
from typing import Any

from django.http import QueryDict

from rewards.component import COMPONENTS, FAMILIES
from rewards.registry import Method, Registry
from webapp.forms.derived import DerivedForm
from webapp.queries.fitted import is_only_fitted
from workers.methods.objectives.slot import Objective
from workers.spec import LIST_SLOTS, SLOTS, RunSpec

TERMS = "terms"
REGISTRIES: dict[str, Registry[Any]] = {TERMS: COMPONENTS, **SLOTS}


def addable(slot: str) -> dict[str, type[Method]]:
    """Leaves out the terms that only a repair makes, and the objectives that only a stage starts."""
    return {
        kind: method
        for kind, method in REGISTRIES[slot].classes.items()
        if not (is_only_fitted(method) or (issubclass(method, Objective) and method.makes == "nothing"))
    }


class MethodForm(DerivedForm[Method]):
    """One method's settings. Its prefix is a random key, so that items can be added and removed in any order."""

    method: Method | None = None

    def __init__(self, method: type[Method], data: QueryDict | None = None, key: str = "", **options: Any) -> None:
        names = [name for name in method.model_fields if name != "kind"]
        super().__init__(method, names, data, prefix=key or f"m{secrets.token_hex(4)}", **options)
        self.kind = method.model_fields["kind"].default

    def about(self) -> dict[str, str]:
        return {"title": self.settings.title, "summary": self.settings.summary(), "paper": self.settings.paper}

    def card(self) -> dict[str, str]:
        card = getattr(self.settings, "card", None)
        return card.lines() if card else {}

    def clean(self) -> None:
        self.method = self.build({})


class SlotEditor:
    """The methods chosen for one slot: exactly one, or a list of any length."""

    def __init__(self, slot: str, forms: list[MethodForm]) -> None:
        self.slot = slot
        self.forms = forms
        self.is_list = slot == TERMS or slot in LIST_SLOTS
        self.title = RunSpec.model_fields[slot].title if slot in SLOTS else "Terms"
        self.choices = [(kind, method.title, method.summary()) for kind, method in addable(slot).items()]

    @classmethod
    def showing(cls, slot: str, methods: Iterable[Method]) -> "SlotEditor":
        return cls(slot, [MethodForm(type(method), initial=method.model_dump(mode="json")) for method in methods])

    @classmethod
    def submitted(cls, slot: str, data: QueryDict) -> "SlotEditor":
        classes = REGISTRIES[slot].classes
        kinds = {key: data.get(f"{key}-kind", "") for key in data.getlist(slot)}
        return cls(slot, [MethodForm(classes[kind], data, key) for key, kind in kinds.items() if kind in classes])

    def families(self) -> list[tuple[str, list[tuple[str, str, str]]]]:
        """The choices of terms, under their headings."""
        families: dict[str, list[tuple[str, str, str]]] = {family: [] for family in FAMILIES}
        for choice in sorted(self.choices, key=lambda choice: choice[1].casefold()):
            families.setdefault(COMPONENTS.classes[choice[0]].family, []).append(choice)
        return list(families.items())

    def methods(self) -> list[Method] | None:
        """None if any of them has a mistake."""
        methods = [form.method for form in self.forms if form.is_valid() and form.method]
        return methods if len(methods) == len(self.forms) else None
