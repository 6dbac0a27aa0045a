"""Fills in the prompts of `rewards/prompts`, and fences in what the policy wrote."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from rewards.criteria import Criterion
from rewards.episodes import as_transcript, earlier_answers
from rewards.judges.claims import claim_of
from rewards.judges.corrections import CorrectedCase, cases_about
from rewards.judges.forms import Choice, EachMet, Met, Rating
from rewards.judges.spec import Judge
from rewards.judges.types import Answer, Question
from rewards.types import Completion, Example, Message

# A server such as vLLM reads these as its model's own marks for the end of a turn, wherever they stand.
_TURN_MARKS = re.compile(r"(?<=<)(?=[|｜][^\s<>]{1,40}>|\w+\|>|(?:start|end)_of_turn>|/s>)|(?<=\[)(?=/?INST\])")


@cache
def _template(name: str) -> str:
    return files("rewards").joinpath("prompts", f"{name}.txt").read_text("utf-8").strip()


def fill(name: str, **values: str) -> str:
    """Values go in as they are, and are never expanded again. A paragraph that comes out empty is left out."""
    paragraphs = (Template(paragraph).substitute(values) for paragraph in _template(name).split("\n\n"))
    return "\n\n".join(filter(None, paragraphs))


def from_user(text: str) -> tuple[Message, ...]:
    return (Message(role="user", content=text),)


def _tag(text: str, name: str = "reply") -> str:
    # No text can contain its own hash. A random code would do as well, but would defeat the cache.
    return f"{name}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"


def defused(text: str) -> str:
    """With no mark in it that could end a turn of the judge's."""
    return _TURN_MARKS.sub(" ", text)


def fenced(text: str, name: str = "reply") -> str:
    return f"<{_tag(text, name)}>\n{defused(text)}\n</{_tag(text, name)}>"


def warning_about(*texts: str, turns: str = "") -> str:
    tags = [*map(_tag, dict.fromkeys(texts)), *([_tag(turns, "turns")] if turns else ())]
    return fill("warning", tags=", or ".join(f"marked {tag}" for tag in tags)) if tags else ""


def transcript(prompt: Sequence[Message]) -> str:
    def turn(message: Message) -> str:
        calls = (message.model_extra or {}).get("tool_calls")
        return f"{message.role}: {message.content}{json.dumps(calls, ensure_ascii=False) if calls else ''}"

    return "\n\n".join(map(turn, prompt))


def section(heading: str, text: str | None) -> str:
    return f"# {heading}\n\n{text}" if text and text.strip() else ""


def corrections_section(cases: Sequence[CorrectedCase], answer: Callable[[CorrectedCase], str]) -> str:
    """`answer` words the experts' score as the judge is asked to give its own."""

    def entry(case: CorrectedCase) -> str:
        lines = [
            f"The prompt was:\n{fenced(case.prompt, 'quote')}\nThe reply was:\n{fenced(case.reply, 'quote')}",
            f"The criterion was: {case.criterion}" if case.criterion else "",
            f"The experts' answer: {answer(case)}",
            f"Their note:\n{fenced(case.note, 'quote')}" if case.note else "",
        ]
        return "\n".join(filter(None, lines))

    return fill("corrections", cases="\n\n".join(map(entry, cases))) if cases else ""


def quoted_in(cases: Sequence[CorrectedCase]) -> tuple[str, ...]:
    return tuple(text for case in cases for text in (case.reply, case.note) if text)


@dataclass(frozen=True)
class Case:
    """One reply, with all that its judge is shown."""

    prompt: Sequence[Message]
    reply: str
    reference: str | None = None
    guidelines: str = ""
    corrections: Sequence[CorrectedCase] = ()
    shared: frozenset[str] = frozenset()  # The words of the shared criteria.
    turns: str = ""  # Those of an episode, between the prompt and the reply.

    @classmethod
    def of(cls, example: Example, completion: Completion, **shown: Any) -> "Case":
        return cls(example.prompt, completion.answer, turns=as_transcript(earlier_answers(completion)), **shown)

    @property
    def by_policy(self) -> tuple[str, ...]:
        """The policy wrote its earlier turns too, and can choose what a tool prints."""
        return (self.reply, self.turns) if self.turns else (self.reply,)

    def corrected(self, criteria: Sequence[Criterion], *, whole: bool = False) -> tuple[str, tuple[str, ...]]:
        """The corrected cases that bear on these criteria, and all that the question then quotes."""
        scales = {criterion.text: criterion.scale for criterion in criteria}
        cases = cases_about(self.corrections, [*scales, *[""] * whole], self.shared)

        def answer(case: CorrectedCase) -> str:
            if not case.criterion:
                return f"a rating of {1 + 9 * case.score:.2g}."
            if scale := scales.get(case.criterion):
                return f"the level “{scale[round(case.score * (len(scale) - 1))]}”."
            return "it is met." if case.score >= 0.5 else "it is not met."

        return corrections_section(cases, answer), (*self.by_policy, *quoted_in(cases))

    def messages(self, name: str, **values: str) -> tuple[Message, ...]:
        turns = f"\n\n{fenced(self.turns, 'turns')}" if self.turns else ""
        parts = {
            "guidelines": section("Guidelines", self.guidelines),
            "conversation": transcript(self.prompt) + turns,
            "reference": section("Reference answer", self.reference),
            "reply": fenced(self.reply),
            "warning": warning_about(self.reply, turns=self.turns),
        }
        # The case comes before the criterion, so that a server's prefix cache serves all of a reply's criteria.
        return from_user(fill(name, case=fill("case", **parts), **parts, **values))


def _direction(criterion: Criterion) -> int:
    return -1 if criterion.polarity == "bad" else 1


def criterion_question(judge: Judge, case: Case, criterion: Criterion) -> Question[Answer]:
    corrections, quoted = case.corrected([criterion])
    values = {"criterion": criterion.text, "examples": _examples(criterion), "corrections": corrections}
    if not criterion.scale or judge.kind == "entailment":
        # A small model loses the question among the full prompt's rules.
        name = "brief_criterion" if judge.is_local else "criterion"
        return Question(case.messages(name, **values), Met(_direction(criterion)), quoted, criterion.text)
    levels = "\n".join(f"{number}. {level}" for number, level in enumerate(criterion.scale, start=1))
    top = len(criterion.scale) - 1
    form = Choice("level", {str(place + 1): place / top for place in range(top + 1)}, _direction(criterion))
    return Question(case.messages("scale", levels=levels, **values), form, quoted)


def rated_criterion_question(judge: Judge, case: Case, criterion: Criterion, out_of: int) -> Question[Answer]:
    corrections, quoted = case.corrected([criterion])
    values = {"criterion": criterion.text, "examples": _examples(criterion), "corrections": corrections}
    if not judge.is_local:
        return Question(case.messages("rated_criterion", **values), Rating(0, out_of), quoted)
    brief = Question(case.messages("brief_criterion", **values), Rating(0, out_of), quoted)
    return brief.with_paragraph(f"Out of {out_of}, how fully does the reply meet the criterion?")


def criteria_question(case: Case, criteria: Sequence[Criterion]) -> Question[list[Answer]]:
    listed = (f"{number}. {each.text}\n{_examples(each)}".strip() for number, each in enumerate(criteria, start=1))
    form = EachMet(len(criteria), [_direction(criterion) for criterion in criteria])
    corrections, quoted = case.corrected(criteria)
    return Question(case.messages("criteria", criteria="\n\n".join(listed), corrections=corrections), form, quoted)


def whole_rubric_question(case: Case, criteria: Sequence[Criterion], known: Sequence[bool | None]) -> Question[Answer]:
    """`known` says, for each criterion that has been checked by itself, whether it is met."""

    def entry(criterion: Criterion, met: bool | None) -> str:
        importance = criterion.category or f"{abs(criterion.points):g} points"
        lines = [
            f"- ({importance}; {'a fault' if criterion.polarity == 'bad' else 'wanted'}) {criterion.text}",
            f"Its levels, least met first: {'; '.join(criterion.scale)}" if criterion.scale else "",
            _examples(criterion),
            "" if met is None else f"Already checked: this is {'met' if met else 'not met'}.",
        ]
        return "\n".join(filter(None, lines))

    listed = "\n\n".join(map(entry, criteria, known))
    corrections, quoted = case.corrected(criteria, whole=True)
    return Question(case.messages("whole_rubric", criteria=listed, corrections=corrections), Rating(1, 10), quoted)


def criterion_prompt(
    judge: Judge, criterion: Criterion, prompt: Sequence[Message], reply: str, guidelines: str = ""
) -> str:
    """What the judge is asked about one criterion, for a person to read."""
    if judge.kind == "entailment":
        claim = claim_of(criterion.text)
        meaning = "does not follow" if claim.negated else "follows"
        return f"Text: {reply}\n\nClaim: {claim.text}\n\nThe criterion is met if the claim {meaning} from the text."
    question = criterion_question(judge, Case(prompt, reply, guidelines=guidelines), criterion)
    instruction = question.form.short_instruction() if judge.is_local else question.form.instruction()
    return question.ending_with(instruction)[-1]["content"]


def _examples(criterion: Criterion) -> str:
    met = (f"An example that meets it: {example}" for example in criterion.met_examples)
    unmet = (f"An example that does not: {example}" for example in criterion.unmet_examples)
    return "\n".join((*met, *unmet))
