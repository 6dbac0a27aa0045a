import unicodedata
from typing import Any, Literal

import regex
from pydantic import Field

from rewards.answers.plain import plain_answer
from rewards.component import ANSWERS, PointwiseComponent
from rewards.listed import listed
from rewards.names import as_whole_words
from rewards.registry import ADVANCED, Needs
from rewards.types import Completion, Example, Score

_ALIKE = str.maketrans(dict.fromkeys("’‘ʼ", "'") | dict.fromkeys("‐‑–—", "-") | dict.fromkeys("“”", '"'))
_UNSEEN = regex.compile(r"[\p{Cf}*]|(?<=i)\u0307")  # The last is what case folding leaves of İ.


class EntityAliases(PointwiseComponent):
    """1 if the answer names the example's entity by any of its accepted names; otherwise 0.

    The column holds a name or a list of names. For several entities, give a list of such lists, and the score is the
    share that are named. Reasoning is not read.

    Both sides are normalised (NFKC) and case-folded, and spacing, apostrophes and dashes are made alike. A name must
    stand as whole words, except in scripts that have no spaces, such as Chinese and Thai, and before a Korean particle.
    List inflected forms as names, or turn whole words off. A reply could list many candidates, so gate it on
    `relative_length`.
    """

    title = "Entity names"
    family = ANSWERS
    can_be_rule = True

    kind: Literal["entity_aliases"] = "entity_aliases"
    column: str = Field("aliases", title="Names' column", description="A list of accepted names.", min_length=1)
    whole_words: bool = Field(
        True, title="Whole words only", description="So that Rome is not found in Romeo.", json_schema_extra=ADVANCED
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column}))

    def score(self, example: Example, completion: Completion) -> Score:
        cell = listed(example.value(self.column))
        several = any(isinstance(names, list | tuple) for names in cell)
        entities = [names for names in map(_names, cell if several else [cell]) if names]
        if not entities:
            return Score.unscored(f"This example has no names in “{self.column}”.")
        answer = _folded(plain_answer(completion))
        found = [next((name for name in names if self._is_in(_folded(name), answer)), None) for names in entities]
        named = [name for name in found if name]
        lacking = [f"“{names[0][:80]}”" for names, name in zip(entities, found, strict=True) if not name]
        explanation = f"It does not name {', '.join(lacking[:10])}." if lacking else "It uses an accepted name."
        return Score(len(named) / len(entities), explanation, ", ".join(named) or None)

    def _is_in(self, name: str, answer: str) -> bool:
        return regex.search(as_whole_words(name), answer) is not None if self.whole_words else name in answer


def _names(cell: Any) -> list[str]:
    names = cell if isinstance(cell, list | tuple) else [cell]
    return [str(name).strip() for name in names if name is not None and _folded(str(name))]


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(_UNSEEN.sub("", text).translate(_ALIKE).split())
