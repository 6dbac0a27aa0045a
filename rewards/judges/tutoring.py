"""What a tutor is asked: whether a prompt is mastered, how to make it harder, and what a group's replies teach."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator

from rewards.criteria import Criterion
from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, section, transcript, warning_about
from rewards.judges.reading import OwnWords, tidy
from rewards.judges.spec import Judge
from rewards.judges.term import NEEDS_A_CHAT_MODEL
from rewards.judges.types import Answer, Form, Question, Reply, Unreadable
from rewards.judges.writing import Written
from rewards.types import Example

MOST_CRITERIA = 2
_USUAL_IMPORTANCE = 50.0
_WHOLE_SENTENCES = re.compile(r"""(?s).*(?:(?<!\d)[.!?]["”’)]?(?!\S)|[。！？])""")


def _can_write(judge: Judge) -> Judge:
    if judge.kind == "entailment":
        raise ValueError(NEEDS_A_CHAT_MODEL)
    return judge


WritingJudge = Annotated[Judge, AfterValidator(_can_write)]


class _Sentences(Written):
    """It goes into prompts, so of a reply that was cut off only the whole sentences will do."""

    def __init__(self, name: str, what: str) -> None:
        super().__init__(name, what, may_be_cut=True)

    def read(self, reply: Reply, quoted: Sequence[str]) -> str:
        text = super().read(reply, quoted)
        if reply.unfinished is None and not reply.cut_off:
            return text
        if whole := _WHOLE_SENTENCES.match(text):
            return whole[0]
        raise Unreadable("The judge reached its `max_tokens` before it had finished a sentence.")


@dataclass(frozen=True)
class Requirement:
    text: str
    criteria: tuple[Criterion, ...]


class _Requirement(Form[Requirement]):
    """A local model gives only the requirement. One that comes with no criteria is its own."""

    _text = _Sentences("requirement", "the new requirement")

    def instruction(self) -> str:
        return (
            'Answer with one JSON object and nothing else: {"requirement": "…", "criteria": [{"text": "…", '
            f'"importance": a number from 0 to 100}}]}}. Give at most {MOST_CRITERIA} criteria. Each is a question '
            "about a reply, whose answer is yes if it meets the new requirement."
        )

    def short_instruction(self) -> str:
        return self._text.short_instruction()

    def read(self, reply: Reply, quoted: Sequence[str]) -> Requirement:
        words = OwnWords(reply, quoted)
        text, found = self._text.read(reply, quoted), words.object_with("requirement")
        listed = (found.values.get("criteria") if found else None) or []
        entries = listed if isinstance(listed, list) else [listed]
        criteria = tuple(_criterion(entry, words) for entry in entries[:MOST_CRITERIA])
        own = Criterion(text=f"The reply meets this requirement: {text}", points=_USUAL_IMPORTANCE)
        return Requirement(text, criteria or (own,))


def _criterion(entry: Any, words: OwnWords) -> Criterion:
    values = entry if isinstance(entry, dict) else {"text": entry}
    text = tidy(values.get("text") or values.get("question") or values.get("criterion"))
    try:
        importance = float(values.get("importance", _USUAL_IMPORTANCE))
    except (TypeError, ValueError):
        importance = -1
    if not (text and 0 <= importance <= 100):
        raise words.unreadable("has a criterion with no text, or with an importance outside 0 to 100")
    return Criterion(text=text, points=importance)


def _about_attempts(name: str, example: Example, first: str, second: str) -> str:
    return fill(
        name,
        conversation=transcript(example.prompt),
        criteria=section("What is checked already", "\n".join(f"- {each.text}" for each in example.rubric)),
        first=fenced(first),
        second=fenced(second),
        warning=warning_about(first, second),
    )


def mastery_question(example: Example, first: str, second: str) -> Question[Answer]:
    form = Choice("mastered", {"yes": 1.0, "no": 0.0})
    return Question(from_user(_about_attempts("mastery", example, first, second)), form, (first, second))


def requirement_question(example: Example, first: str, second: str) -> Question[Requirement]:
    return Question(from_user(_about_attempts("harder", example, first, second)), _Requirement(), (first, second))


def lesson_question(example: Example, passed: Sequence[str], failed: Sequence[str]) -> Question[str]:
    request = fill(
        "contrast",
        conversation=transcript(example.prompt),
        passed="\n\n".join(map(fenced, passed)),
        failed="\n\n".join(map(fenced, failed)),
        warning=warning_about(*passed, *failed),
    )
    form = _Sentences("lesson", "the advice, in one sentence")
    return Question(from_user(request), form, (*passed, *failed))
