"""The form of an answer that is the judge's own text, such as a solution, a summary or a list of criteria."""

from collections.abc import Sequence

from rewards.judges.reading import OwnWords, tidy
from rewards.judges.types import Form, Reply


class Written(Form[str]):
    """`what` completes "Answer with …". An endpoint is asked for JSON, and a local model for the text alone.

    With `may_be_cut`, text that reached the judge's `max_tokens` is taken as far as it goes.
    """

    def __init__(self, name: str, what: str, *, may_be_cut: bool = False) -> None:
        self._name = name
        self._what = what
        self._may_be_cut = may_be_cut

    def instruction(self) -> str:
        return f'Answer with one JSON object and nothing else: {{"{self._name}": "…"}}, which holds {self._what}.'

    def short_instruction(self) -> str:
        return f"Answer with {self._what}, and nothing else."

    def read(self, reply: Reply, quoted: Sequence[str]) -> str:
        if self._may_be_cut:
            reply = reply.model_copy(update={"cut_off": False, "text": f"{reply.text}\n{reply.unfinished or ''}"})
        words = OwnWords(reply, quoted)
        found = words.object_with(self._name)
        value = found.values[self._name] if found else words.prose
        text = "\n".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        if not tidy(text):
            raise words.unreadable(f"holds no {self._name}")
        return tidy(text)
