"""What a curriculum changed in an example, so that a stored group can give the example as it was really used."""

from dataclasses import replace
from typing import Any

from rewards.types import Example
from workers.types import Prompt


def changes_to(original: Example, used: Example) -> dict[str, Any]:
    """Of the prompt, only that it changed: every group stores its own."""
    prompt = {"prompt": True} if used.prompt != original.prompt else {}
    dumped = used.model_dump(mode="json", include={"rubric", "fields"})
    rubric = {"rubric": dumped["rubric"]} if used.rubric != original.rubric else {}
    fields = {name: dumped["fields"][name] for name, value in used.fields.items() if original.fields.get(name) != value}
    return prompt | rubric | ({"fields": fields} if fields else {})


def rewritten(prompt: Prompt, example: Example) -> Prompt:
    """The prompt with another form of its example, and what that changes added to its record."""
    earlier, later = prompt.changes, changes_to(prompt.example, example)
    fields = earlier.get("fields", {}) | later.get("fields", {})
    return replace(prompt, example=example, changes=earlier | later | ({"fields": fields} if fields else {}))


def with_changes(original: Example, prompt: list[dict[str, Any]], changes: dict[str, Any]) -> Example:
    fields = original.fields | changes.get("fields", {})
    used = {"prompt": prompt if changes.get("prompt") else original.prompt, "fields": fields}
    return Example.model_validate(dict(original) | changes | used)
