"""Loads the frozen models that a run learns from, and checks that they can read what its own model writes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from workers.engine.loading import context_length, load_model, load_outline
from workers.failure import RunFailure
from workers.spec import RunSpec


class Revisions(BaseModel):
    """Of the teachers on the hub, so that a resumed run learns from the same ones."""

    of: dict[str, str | None] = {}


class Taught:
    """Makes a trainer with its teachers. Another rank that is sent this loads its own, of the same revisions."""

    def __init__(self, trainer: Callable[..., Any], names: list[str], spec: RunSpec, revisions: Revisions) -> None:
        self._recipe = (trainer, names, spec, revisions)
        self._trainer = trainer
        self._teachers = load_teachers(names, spec, revisions)

    def __call__(self, *arguments: Any) -> Any:
        return self._trainer(*arguments, teachers=self._teachers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Taught, self._recipe


def check_teacher(name: str, tokenizer: PreTrainedTokenizerBase, longest: int) -> PreTrainedModel:
    """Reads no weights, and returns the teacher's outline. `longest` is a prompt and its answer, in tokens."""
    with _of_a_teacher():
        outline, its_tokenizer = load_outline(name)
    ours, theirs = tokenizer.get_vocab(), its_tokenizer.get_vocab()
    if ours != theirs:
        token, _ = min(ours.items() ^ theirs.items(), key=lambda item: item[::-1])
        raise RunFailure(
            f"The teacher “{name}” has another tokenizer than the student. The token {token!r} is "
            f"{_numbered(theirs.get(token))} in the teacher's, and {_numbered(ours.get(token))} in the student's.",
            "The two are compared token by token, so choose a teacher from the student's family.",
        )
    if (context := context_length(outline)) and longest > context:
        raise RunFailure(
            f"The teacher “{name}” has a context of {context:,} tokens, and a prompt and answer take {longest:,}.",
            "Lower “Max new tokens”, or choose another teacher.",
        )
    return outline


def load_teachers(names: Iterable[str], spec: RunSpec, revisions: Revisions) -> dict[str, PreTrainedModel]:
    teachers = {}
    for name in names:
        # In the precision of untrained weights. Rounding a teacher to four bits would change what it teaches.
        frozen = spec.model_copy(update={"model": name, "tuning": "lora", "quantisation": "none"})
        with _of_a_teacher():
            model, _, revisions.of[name] = load_model(frozen, revisions.of.get(name))
        teachers[name] = model.requires_grad_(False).eval()
    return teachers


def _numbered(token_id: int | None) -> str:
    return "missing" if token_id is None else f"number {token_id:,}"


@contextmanager
def _of_a_teacher() -> Iterator[None]:
    try:
        yield
    except RunFailure as failure:
        raise RunFailure(f"A teacher could not be loaded. {failure.reason}", failure.advice) from failure
