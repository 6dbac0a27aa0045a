from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.answers.plain import plain_answer
from rewards.component import REWRITING, PointwiseComponent
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.rewriting import text_in
from rewards.types import Completion, Example, Score
from rewards.vocabulary import Reader, folded, graded

_WORDS_SHOWN = 8


class VocabularyLevel(PointwiseComponent):
    """The share of the answer's content words that your word list puts at or below the target level. With an original,
    that text's own share is taken off, so the score is the gain.

    The list has a word and its level on each line, as in `house,A1`. A heading and further cells are ignored. A word
    that is listed twice takes its lower level, and an unlisted one is above every level. Phrases are not matched.

    Words are reduced to lemmas by simplemma, whose dictionaries are installed with it. Each lemma counts once, so
    repeating an easy word gains nothing. Numbers, function words and names are left out. A name is a capitalised word
    that the original capitalises inside a sentence, or that the dictionary lacks. For a language with no dictionary,
    such as Chinese, leave the language empty: words are then taken as written, and text without spaces is split at the
    longest listed word. An answer with no content words has a share of 0.
    """

    title = "Vocabulary level"
    family = REWRITING

    kind: Literal["vocabulary_level"] = "vocabulary_level"
    levels: tuple[str, ...] = Field(
        ("A1", "A2", "B1", "B2", "C1", "C2"), title="Levels", description="The easiest first.", min_length=1
    )
    word_list: str = Field(
        title="Word list",
        description="A word and its level on each line, such as house,A1.",
        min_length=1,
        max_length=1_000_000,
        json_schema_extra=LONG_TEXT,
    )
    level_column: str = Field("", title="Level's column", description="Optional. It names each example's own target.")
    level: str = Field("A2", title="Target level", description="Where there is no such column.", validate_default=True)
    source: str = Field("", title="Original's column", description="Optional. The text that is to be simplified.")
    language: str = Field("en", title="Language", description="A code such as en or de. Empty takes words as written.")
    function_words: tuple[str, ...] = Field(
        (),
        title="Function words",
        description="They are not counted. Empty is a built-in list for English, and none otherwise.",
        json_schema_extra=ADVANCED,
    )

    @field_validator("word_list")
    @classmethod
    def _list_can_be_read(cls, word_list: str, info: ValidationInfo) -> str:
        if "levels" in info.data and not graded(word_list, info.data["levels"]):
            raise ValueError("List some words, such as house,A1.")
        return word_list

    @field_validator("level")
    @classmethod
    def _level_is_listed(cls, level: str, info: ValidationInfo) -> str:
        levels = info.data.get("levels", (level,))
        if not info.data.get("level_column") and folded(level) not in map(folded, levels):
            raise ValueError(f"Choose one of the levels: {', '.join(levels)}.")
        return level

    @field_validator("language")
    @classmethod
    def _language_has_a_dictionary(cls, language: str) -> str:
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        if (code := folded(language)) and code not in SUPPORTED_LANGUAGES:
            known = ", ".join(sorted(SUPPORTED_LANGUAGES))
            raise ValueError(f"There is no dictionary for “{language}”. Leave it empty, or choose one of {known}.")
        return code

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source, self.level_column} - {""}))

    def score(self, example: Example, completion: Completion) -> Score:
        level = text_in(example, self.level_column) if self.level_column else self.level
        if folded(level) not in (levels := [*map(folded, self.levels)]):
            return Score.unscored(f"This example's level, “{level[:40]}”, is not one of {', '.join(self.levels)}.")
        target, listed = levels.index(folded(level)), graded(self.word_list, self.levels)
        reader = Reader(self.language, listed, self.function_words)
        source = text_in(example, self.source) if self.source else ""
        names = reader.names_in(source)

        def measured(text: str) -> tuple[float, list[str]]:
            lemmas = reader.content_lemmas(text, names)
            hard = sorted(lemma for lemma in lemmas if listed.get(lemma, len(levels)) > target)
            return (1 - len(hard) / len(lemmas) if lemmas else 0.0), hard

        (after, hard), (before, _) = measured(plain_answer(completion)), measured(source)
        against = f", against {before:.0%} of the original's" if source else ""
        above = f" Above it: {', '.join(word[:40] for word in hard[:_WORDS_SHOWN])}." if hard else ""
        return Score(after - before, f"{after:.0%} of its content words are within {level}{against}.{above}")
