"""Writes the manual's two reference pages from the declarations that also make the forms: `make docs`."""

import inspect
import json
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from rewards.component import COMPONENTS, FAMILIES, Component
from rewards.judges.spec import Judge
from rewards.registry import FITTED, Method, Registry, marked
from workers.catalogue import PROBLEMS, Entry, entries
from workers.methods.stages.slot import STAGES
from workers.spec import SLOTS, RunSpec

_GENERATED = "<!-- Written by `make docs`. Edit the classes and catalogue entries instead. -->"
_LONGEST_DEFAULT = 60


def pages() -> dict[str, str]:
    return {
        name: "\n\n".join(parts) + "\n" for name, parts in (("catalogue.md", _catalogue()), ("reference.md", _all()))
    }


def _catalogue() -> Iterator[str]:
    yield f"{_GENERATED}\n# Method catalogue"
    yield (
        "Published methods, as the **Methods** page shows them. `gradeloop methods try ID` runs one's example. "
        "`follows-source` was built from the authors' code or text, and `inspired-by` from less. "
        "A paper's results are its authors', not ours."
    )
    rows = []
    for problem, words in PROBLEMS.items():
        if helping := [f"[`{one.id}`](#{one.id})" for one in entries().values() if problem in one.problems]:
            rows.append((words, ", ".join(helping)))
    yield _table(("Problem", "Methods"), rows)
    for one in entries().values():
        yield from _entry(one)


def _entry(entry: Entry) -> Iterator[str]:
    yield f"## `{entry.id}`"
    yield f"**{entry.title}.** {entry.summary}"
    facts = {
        "Use it when": entry.use_when,
        "Needs": entry.needs,
        "Costs": entry.costs,
        "Made of": ", ".join(f"[`{method.kind}`](reference.md#{_anchor(type(method))})" for method in entry.pieces()),
        "Our choices": entry.our_choices,
        "Source": f"{entry.paper} (`{entry.fidelity}`)",
    }
    yield "\n".join(f"- **{label}:** {text}" for label, text in facts.items() if text)


def _all() -> Iterator[str]:
    yield f"{_GENERATED}\n# Terms, methods and stages"
    yield "Every `kind`, with its settings. [The catalogue](catalogue.md) combines them into published methods."
    yield "## Every term"
    yield _settings(Component)
    for family in FAMILIES:
        yield f"## Terms: {family.lower()}"
        for term in COMPONENTS.classes.values():
            if term.family == family:
                yield from _method(term, without=Component.model_fields)
    slots = {f"{RunSpec.model_fields[slot].title} (`{slot}`)": registry for slot, registry in SLOTS.items()}
    for heading, registry in (slots | {"Stages": STAGES}).items():
        yield f"## {heading}"
        shared = registry.base.model_fields
        if len(shared) > 1:
            yield _settings(registry.base)
        for method in registry.classes.values():
            yield from _method(method, without=shared)


def _method(method: type[Method], without: Collection[str]) -> Iterator[str]:
    yield f'<a id="{_anchor(method)}"></a>\n### `{method.model_fields["kind"].default}`: {method.title}'
    yield inspect.cleandoc(method.__doc__ or "") + (f"\n\nSource: {method.paper}." if method.paper else "")
    if card := getattr(method, "card", None):
        yield "\n".join(f"- **{label}:** {words}" for label, words in card.lines().items())
    if method.model_fields.keys() - without:
        yield _settings(method, without)


def _anchor(method: type[Method]) -> str:
    """A kind is unique only within its slot."""
    registries: dict[str, Registry[Any]] = {"term": COMPONENTS, "stage": STAGES, **SLOTS}
    slot = next(slot for slot, registry in registries.items() if issubclass(method, registry.base))
    return f"{slot}-{method.model_fields['kind'].default}"


def _settings(method: type[Method], without: Collection[str] = ("kind",)) -> str:
    listed = [(name, setting) for name, setting in method.model_fields.items() if name not in without]
    rows = [(f"`{setting.alias or name}`", _default(setting), _meaning(setting)) for name, setting in listed]
    return _table(("Setting", "Default", "Meaning"), rows)


def _default(setting: FieldInfo) -> str:
    if setting.is_required():
        return "required"
    default: Any = setting.get_default(call_default_factory=True)
    if isinstance(default, Judge):
        return str(default)
    written = json.dumps(to_jsonable_python(default), ensure_ascii=False)
    return "" if default is None else f"`{written}`" if len(written) <= _LONGEST_DEFAULT else "as in the form"


def _meaning(setting: FieldInfo) -> str:
    words = [f"**{setting.title}.**", setting.description or ""]
    if get_origin(setting.annotation) is Literal:
        words.append(f"One of {', '.join(f'`{choice}`' for choice in get_args(setting.annotation))}.")
    if marked(setting, FITTED):
        words.append("Fitted to labels.")
    return " ".join(filter(None, words))


def _table(headings: tuple[str, ...], rows: Collection[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in line) + " |" for line in lines
    )


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(sys.argv[1], file_name).write_text(text, "utf-8")
