from typing import Literal

import regex
from pydantic import Field

from rewards.component import PointwiseComponent
from rewards.overlap import UNSPACED
from rewards.sections import Tag, sections_in
from rewards.types import Completion, Example, Score

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


class TaggedSection(PointwiseComponent):
    """1 if the reply has a section such as <plan>…</plan>, anywhere in it; or 1 if it has none. Otherwise 0.

    A section that is never closed runs to the end of the reply, and counts. One with too few words does not, so empty
    tags earn nothing. With `only_column`, some rows can call for a section and others forbid it.
    """

    title = "Tagged section"
    can_be_rule = True

    kind: Literal["tagged_section"] = "tagged_section"
    tag: Tag = Field("plan", title="Tag", description="Its name. Letter case does not count.")
    when: Literal["present", "absent"] = Field(
        "present", title="Score 1 if it is", description="Use a negative weight to make that a penalty."
    )
    min_words: int = Field(1, title="Fewest words", description="A shorter section counts as absent.", ge=0)

    def score(self, example: Example, completion: Completion) -> Score:
        sections = sections_in(completion.text, self.tag)
        words = sum(len(_WORD.findall(section)) for section in sections)
        present = bool(sections) and words >= self.min_words
        found = f"Words within <{self.tag}>: {words:,}." if sections else f"There is no <{self.tag}>."
        return Score(float(present == (self.when == "present")), found)
