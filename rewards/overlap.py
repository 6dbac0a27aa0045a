"""Measures of how much two texts have in common, each from 0 to 1. None needs downloaded data."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import regex
from rapidfuzz.distance import Indel

# Scripts that are written without spaces, and so are counted by character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{1,100}}")


def phrases(words: Sequence[str], length: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(length)), strict=False))


def _words(text: str) -> list[str]:
    return _WORD.findall(_folded(text)) or text.split()


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def _fuzzy_match(text: str, reference: str) -> float:
    """RapidFuzz's plain ratio. Its partial ratios would reward a reply that merely includes the reference."""
    return Indel.normalized_similarity(_folded(text), _folded(reference))


def _bleu(text: str, reference: str) -> float:
    from sacrebleu import sentence_bleu

    text, reference = (regex.sub(rf"[{UNSPACED}]", r" \g<0> ", part) for part in (text, reference))
    return round(sentence_bleu(text, [reference]).score / 100, 12)


def _gleu(text: str, reference: str) -> float:
    from nltk.translate.gleu_score import sentence_gleu

    return sentence_gleu([_words(reference)], _words(text))


class _NoSynonyms:
    """Stands in for WordNet, which NLTK would have to download."""

    def synsets(self, word: str) -> list[object]:
        return []


def _meteor(text: str, reference: str) -> float:
    from nltk.translate.meteor_score import single_meteor_score

    return single_meteor_score(_words(reference), _words(text), wordnet=_NoSynonyms())


def _rouge_n(length: int, text: str, reference: str) -> float:
    given, expected = phrases(_words(text), length), phrases(_words(reference), length)
    return 2 * (given & expected).total() / max(given.total() + expected.total(), 1)


def _rouge_l(text: str, reference: str) -> float:
    """The F-measure of the longest common subsequence, 2 × its length / all words, is the Indel similarity."""
    return Indel.normalized_similarity(_words(text), _words(reference))


def _jaccard(text: str, reference: str) -> float:
    """Repeats count, or a reply could loop at no cost."""
    given, expected = Counter(_words(text)), Counter(_words(reference))
    return (given & expected).total() / max((given | expected).total(), 1)


METRICS: dict[str, Callable[[str, str], float]] = {
    "fuzzy_match": _fuzzy_match,
    "bleu": _bleu,
    "gleu": _gleu,
    "meteor": _meteor,
    "jaccard": _jaccard,
    **{f"rouge_{length}": partial(_rouge_n, length) for length in range(1, 6)},
    "rouge_l": _rouge_l,
}
