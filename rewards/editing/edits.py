"""Reads a list of edits, finds each one's place in the text, and applies them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import regex

from rewards.answers.json_values import embedded_json, parse_json, without_fence
from rewards.listed import listed
from rewards.rewriting import text_in
from rewards.sentences import sentences_of
from rewards.types import Example

_MOST_EDITS = 50


@dataclass(frozen=True)
class Edit:
    number: int  # Of its sentence, from 1.
    sentence: str
    start: int
    end: int
    replacement: str

    @property
    def edited(self) -> str:
        return _applied(self.sentence, [self])

    def as_json(self) -> dict[str, Any]:
        return {"sentence": self.number, "span": self.sentence[self.start : self.end], "replacement": self.replacement}


@dataclass(frozen=True)
class Original:
    text: str
    sentences: list[str]

    @classmethod
    def of(cls, example: Example, column: str) -> "Original":
        """The column holds a list of sentences, or a text to split."""
        text = text_in(example, column)
        if (cell := listed(text)) != [text] and cell and all(isinstance(sentence, str) for sentence in cell):
            return cls(" ".join(cell), cell)
        return cls(text, sentences_of(text))

    def edits_in(self, reply: str) -> list[Edit | None]:
        """None stands for an edit that is malformed, has no place, changes nothing, or overlaps an earlier one."""
        given, edits = _listed_in(reply), list[Edit | None]()
        for edit in map(self._placed, given[:_MOST_EDITS]):
            clashes = edit and any(
                other and other.number == edit.number and other.start < edit.end and edit.start < other.end
                for other in edits
            )
            edits.append(None if clashes else edit)
        return edits + [None] * len(given[_MOST_EDITS:])

    def with_edits(self, edits: list[Edit]) -> str:
        parts, position = [], 0
        for number, sentence in enumerate(self.sentences, start=1):
            start = self.text.index(sentence, position)
            own = [edit for edit in edits if edit.number == number]
            parts += [self.text[position:start], _applied(sentence, own)]
            position = start + len(sentence)
        return ("".join(parts) + self.text[position:]).strip()

    def _placed(self, given: Any) -> Edit | None:
        if isinstance(given, dict):
            named = {key.casefold(): value for key, value in given.items()}
            given = [named.get(key) for key in ("sentence", "span", "replacement")]
        match given:
            case [int() | str() as number, str(span), str(replacement)] if regex.fullmatch(r"\d{1,6}", str(number)):
                replacement = replacement.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
                if 1 <= int(number) <= len(self.sentences) and span.strip() and span.split() != replacement.split():
                    sentence = self.sentences[int(number) - 1]
                    if span in sentence:
                        whole = regex.search(rf"(?<!\w){regex.escape(span)}(?!\w)", sentence)
                        start = whole.start() if whole else sentence.index(span)
                        return Edit(int(number), sentence, start, start + len(span), replacement)
        return None


def written(edits: Iterable[Edit]) -> str:
    """In the form that `edits_in` reads."""
    return json.dumps([edit.as_json() for edit in edits], ensure_ascii=False)


def _listed_in(reply: str) -> list[Any]:
    try:
        values = [parse_json(without_fence(reply))]
    except ValueError:
        values = [json.loads(value) for value in embedded_json(reply)]
    edits: list[Any] = []
    for value in values:
        if isinstance(value, dict):
            lists = (
                [] if "span" in map(str.casefold, value) else [one for one in value.values() if isinstance(one, list)]
            )
            value = lists[0] if lists else [value]
        edits += value if isinstance(value, list) else []
    return edits


def _applied(sentence: str, edits: list[Edit]) -> str:
    for edit in sorted(edits, key=lambda edit: -edit.start):
        before, after = sentence[: edit.start], sentence[edit.end :]
        if not edit.replacement and not after[:1].isalnum():  # A deletion takes its space with it.
            before = before.rstrip(" ")
        sentence = before + edit.replacement + after
    return sentence.strip() if edits else sentence
