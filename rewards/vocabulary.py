"""Graded word lists, and the content words of a text."""

import csv
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import regex

from rewards.overlap import UNSPACED
from rewards.sentences import sentences_of

_ENGLISH_FUNCTION_WORDS = """
a an the this that these those each every either neither some any no all both such another other
i me my mine myself you your yours yourself yourselves he him his himself she her hers herself it its itself
we us our ours ourselves they them their theirs themselves who whom whose which what when where why how there
about above across after against along among around as at before behind below between by down during for from in into
near of off on onto out over since than through to toward towards under until up upon with within without
and or but nor so yet if because although though while unless whether not
be have do will would shall should can cannot could may might must
"""
_WORD = regex.compile(rf"([{UNSPACED}ー]+)|[^\W\d_{UNSPACED}]+(?:'[^\W\d_{UNSPACED}]+)*")
_CAPITALISE_NOUNS = ("de", "lb")
_LONGEST_UNSPACED_WORD = 8


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").strip().lower()


@lru_cache(maxsize=8)
def graded(word_list: str, levels: tuple[str, ...]) -> dict[str, int]:
    """Each word's place among the levels. Raises ValueError for a line that gives no word and level."""
    places, words = {folded(level): place for place, level in enumerate(levels)}, dict[str, int]()
    lines = [(number, line) for number, line in enumerate(word_list.splitlines(), start=1) if line.strip()]
    for number, line in lines:
        cells = next(csv.reader([line[:1000].lstrip("\ufeff").replace("\t", ",").replace(";", ",")]))
        word, *others = map(folded, cells if len(cells) > 1 else line.split())
        if (place := next((places[cell] for cell in others if cell in places), None)) is not None:
            for spelling in word.split("/"):
                words[spelling] = min(place, words.get(spelling, place))
        elif number != lines[0][0] or len(lines) == 1:  # The first may be a heading.
            raise ValueError(f"Line {number:,}, “{line[:40]}”, must be a word and one of {', '.join(levels)}.")
    return words


@dataclass(frozen=True)
class Reader:
    language: str
    listed: dict[str, int]
    function_words: tuple[str, ...]

    def names_in(self, text: str) -> set[str]:
        """The words that it capitalises inside a sentence."""
        if self.language in _CAPITALISE_NOUNS:
            return set()
        inner = (word for sentence in sentences_of(text) for word in self._words(sentence)[1:])
        return {folded(word) for word in inner if word[0].isupper()}

    def content_lemmas(self, text: str, names: set[str]) -> set[str]:
        """A capital makes a name only of one of `names` or of an unknown word, or a reply could hide any hard word."""
        import simplemma  # Here, since the web process has no use for it.

        given = self.function_words or (_ENGLISH_FUNCTION_WORDS.split() if self.language == "en" else ())
        passed_over, lemmas = set(map(folded, given)), set()
        for word in set(self._words(text)):
            forms = [folded(word), folded(word).partition("'")[0]]
            if self.language:
                forms.insert(0, folded(simplemma.lemmatize(word, self.language)))
            is_name = word[0].isupper() and (
                folded(word) in names or (self.language and not simplemma.is_known(word, self.language))
            )
            if not (is_name or passed_over.intersection(forms)):
                lemmas.add(next((form for form in forms if form in self.listed), forms[0]))
        return lemmas

    def _words(self, text: str) -> list[str]:
        found = _WORD.finditer(unicodedata.normalize("NFKC", text).replace("’", "'"))
        return [word for match in found for word in (self._segmented(match[1]) if match[1] else [match[0]])]

    def _segmented(self, run: str) -> list[str]:
        """The longest known word at each place, or else one character."""
        words, at = [], 0
        while at < len(run):
            starts = (run[at : at + size] for size in range(_LONGEST_UNSPACED_WORD, 1, -1))
            words.append(next((word for word in starts if word in self.listed or word in self.function_words), run[at]))
            at += len(words[-1])
        return words
