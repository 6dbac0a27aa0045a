from typing import Literal

from pydantic import Field

from rewards.answers.plain import plain_answer
from rewards.component import PointwiseComponent
from rewards.instructions.language import is_in, language_of
from rewards.registry import Needs
from rewards.types import Completion, Example, Score


class LanguageMatch(PointwiseComponent):
    """1 if the reply is in the language of the question, or in the one that a column names.

    The language is detected by langdetect, which knows 55 and gives one to a whole text, so a name or a short quotation
    in another does no harm. It is unreliable on a word or two: ask for a sentence, and name the language in a column
    where questions are short. Variants such as `zh-cn` and `zh-tw` count as one unless a code picks one out. Reasoning
    in `<think>` is not read. A reply with no letters scores 0, and a question with none is unscored.
    """

    title = "Language consistency"

    kind: Literal["language_match"] = "language_match"
    column: str = Field(
        "",
        title="Language from",
        description="A column. Empty is the user's last message, which misleads if it also holds evidence in English.",
    )
    column_holds: Literal["text", "code"] = Field(
        "text", title="The column holds", description="Text in the language, or its code, such as de or pt-BR."
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column} if self.column else ()))

    def score(self, example: Example, completion: Completion) -> Score:
        asked = next((message.content for message in reversed(example.prompt) if message.role == "user"), "")
        given = example.column(self.column) if self.column else asked
        if not (given and given.strip()):
            return Score.unscored(f"This example has no “{self.column or 'question'}”.")
        wanted = given.strip() if self.column and self.column_holds == "code" else language_of(given)
        if wanted is None:
            return Score.unscored(f"No language can be detected in “{self.column or 'the question'}”.")
        if is_in(answer := plain_answer(completion), wanted):
            return Score(1.0, f"It is in {wanted}.")
        found = language_of(answer)
        return Score(0.0, f"It is in {found or 'no language that can be detected'}, and should be in {wanted}.")
