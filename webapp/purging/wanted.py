"""The examples that are being purged, as they can be recognised elsewhere. It is only ever held in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from rewards.judges.corrections import shortened
from rewards.judges.prompting import transcript
from rewards.types import Example, Message
from webapp.purging.passages import REDACTED, Passages
from webapp.stored.indexes import folded
from webapp.text import storable

Turns = Sequence[tuple[str, str]]  # Each message's role and content.

_SHORTEST_PHRASE = 8


class Wanted:
    """A *copy* has an example's prompt, or holds its main message, and goes whole. A *quote* is any other
    appearance of one of its texts, and only those words go.
    """

    def __init__(self) -> None:
        self._prompts: set[int] = set()
        self._main = Passages()
        self._texts = Passages()
        self._instructions = Passages()  # System messages.
        self._phrases: set[int] = set()  # Too short to look for, so only a text that is all one of them counts.

    def add(self, example: Example, shared: Collection[int]) -> None:
        """`shared` is from `shared_wording`."""
        self.add_prompt(example.prompt)
        turns = turns_of(example.prompt)
        if _question_key(turns) not in shared:
            self._prompts.add(_question_key(turns))
        own = [text for role, text in turns if role != "system" and _key(text) not in shared]
        self._main.add(max(own, key=len, default=""))
        instructions = {text for role, text in turns if role == "system"}
        for text in texts_of(example):
            (self._instructions if text in instructions else self._texts).add(text)
        for text in (*own, *(criterion.text for criterion in example.rubric)):
            if len(text) >= _SHORTEST_PHRASE and " " in text.strip():
                self._phrases.add(_key(text))

    def add_prompt(self, prompt: Sequence[Message]) -> None:
        self._prompts |= {_prompt_key(turns_of(prompt)), _case_key(prompt)}

    def note_if_copy(self, prompt: Any) -> bool:
        """A corrected case keeps only the two ends of a long prompt, so it can be known only by the copy's own."""
        if is_copy := self.is_copy(prompt):
            self._prompts.add(_case_key(list(map(Message.model_validate, prompt))))
        return is_copy

    def add_quotable(self, text: str) -> None:
        self._texts.add(text)

    def spare(self, texts: Iterable[str]) -> None:
        """Words that stay anyway, as a rubric has them, are no quote.

        Within a longer text only a system message is spared: those are often stock phrases.
        """
        for text in texts:
            self._texts.discard(text)
            self._instructions.discard_those_in(text)
            self._phrases.discard(_key(text))

    def spare_example(self, example: Example) -> None:
        """It stays word for word, so its rollouts and items must too."""
        self.spare(texts := list(texts_of(example)))
        for text in texts:
            self._texts.discard_those_in(text)

    def is_copy(self, prompt: Any) -> bool:
        """Of a list of messages, or of a corrected case's transcript. Anything else is none."""
        if isinstance(prompt, str):
            return _key(prompt) in self._prompts or self._main.are_in(prompt)
        turns = turns_of(prompt)
        if not turns:
            return False
        return not self._prompts.isdisjoint((_prompt_key(turns), _question_key(turns))) or self.is_in(turns)

    def is_in(self, value: Any) -> bool:
        """Whether any text in it holds a main message."""
        return any(map(self._main.are_in, strings_in(value)))

    def holds_copy(self, value: Any) -> bool:
        if isinstance(value, dict):
            return self.is_copy(value.get("prompt")) or any(map(self.holds_copy, value.values()))
        return isinstance(value, list) and any(map(self.holds_copy, value))

    def is_mentioned_in(self, value: Any) -> bool:
        return self.holds_copy(value) or self.scrub(value) != value

    def scrub(self, value: Any, is_about_it: Callable[[dict[str, Any]], bool] = lambda _: False) -> Any:
        """JSON without its quotes, and without those entries of its lists that are copies or are about one."""
        if isinstance(value, str):
            if len(value) < _SHORTEST_PHRASE:
                return value
            if _key(value) in self._phrases:
                return REDACTED
            return self._texts.redact(self._instructions.redact(self._main.redact(value)))
        if isinstance(value, list):
            return [
                self.scrub(entry, is_about_it)
                for entry in value
                if not (isinstance(entry, dict) and (is_about_it(entry) or self.is_copy(entry.get("prompt"))))
            ]
        if not isinstance(value, dict):
            return value
        scrubbed = {self.scrub(name): self.scrub(entry, is_about_it) for name, entry in value.items()}
        spelling_it_out = value.keys() & {"token_ids", "prompt_ids"} if scrubbed != value else ()
        return scrubbed | {name: [] for name in spelling_it_out}


def shared_wording(examples: Iterable[Example]) -> set[int]:
    """Messages and questions that several different prompts have, and which so identify none of them."""
    first_with: dict[int, int] = {}
    shared = set()
    for example in examples:
        turns = turns_of(example.prompt)
        prompt = _prompt_key(turns)
        for key in (_question_key(turns), *(_key(text) for _, text in turns)):
            if first_with.setdefault(key, prompt) != prompt:
                shared.add(key)
    return shared


def turns_of(prompt: Any) -> Turns:
    if not isinstance(prompt, list | tuple):
        return []
    messages = (vars(message) if isinstance(message, Message) else message for message in prompt)
    return [(str(each.get("role")), str(each.get("content"))) for each in messages if isinstance(each, dict)]


def texts_of(example: Example) -> Iterator[str]:
    messages = [(message.content, message.model_extra) for message in example.prompt]
    return strings_in([messages, example.reference, [criterion.text for criterion in example.rubric], example.fields])


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from strings_in(entry)


def _key(text: str) -> int:
    return hash(folded(storable(text)))


def _case_key(prompt: Sequence[Message]) -> int:
    return _key(shortened(storable(transcript(prompt))))


def _prompt_key(turns: Turns) -> int:
    return hash(tuple((role, _key(text)) for role, text in turns))


def _question_key(turns: Turns) -> int:
    return _prompt_key([turn for turn in turns if turn[0] != "system"] or turns)
