"""Conversations as tokens. Both samplers and the trainer get their ids here, so they cannot disagree."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, zip_longest

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl.chat_template_utils import get_chat_template_end_of_turn_token_id

from rewards.types import Message
from workers.failure import RunFailure

_PLACEHOLDER = "gradeloop-placeholder-reply"
_CONTENT = "gradeloop-placeholder-content"


class Chat:
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, thinking: str = "auto") -> None:
        self._switches = {} if thinking == "auto" else {"enable_thinking": thinking == "on"}
        self._tokenizer = tokenizer
        self.has_template = bool(tokenizer.chat_template)
        self._end_of_turn = get_chat_template_end_of_turn_token_id(tokenizer) if self.has_template else None
        configured = model.generation_config.eos_token_id
        # A model may end a reply with any of several tokens, and its tokenizer names only one.
        stops = {
            tokenizer.eos_token_id,
            self._end_of_turn,
            *(configured if isinstance(configured, list) else [configured]),
        }
        self.stop_ids = frozenset(token for token in stops if token is not None)

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]:
        if self.has_template:
            # The template writes the special tokens; letting the tokenizer add its own would double the BOS.
            return self._tokenizer.encode(self._render(messages), add_special_tokens=False)
        only_a_question = len(messages) == 1 and messages[0].role == "user"
        token_ids = self._tokenizer.encode(messages[0].content if only_a_question else _transcript(messages))
        while len(token_ids) > 1 and token_ids[-1] in self.stop_ids:
            token_ids.pop()
        return token_ids or [self._tokenizer.eos_token_id]

    def encode_reply(self, prompt_ids: Sequence[int], text: str, *, ended: bool = True) -> list[int]:
        """A stored reply as the model would sample it. Text that spells a special token stays text."""

        def encode(words: str) -> list[int]:
            return self._tokenizer.encode(words, add_special_tokens=False, split_special_tokens=True, verbose=False)

        token_ids = encode(text)
        if self._tokenizer.decode(prompt_ids[-1:]).endswith("\n"):
            # SentencePiece puts a space before a text, which has no place at the start of a line.
            line_break, on_a_line = encode("\n"), encode(f"\n{text}")
            if on_a_line[: len(line_break)] == line_break:
                token_ids = on_a_line[len(line_break) :]
        return [*token_ids, self.end_of_turn] if ended else token_ids

    @property
    def end_of_turn(self) -> int:
        return self._tokenizer.eos_token_id if self._end_of_turn is None else self._end_of_turn

    def encode_observation(self, messages: Sequence[Message]) -> list[int]:
        """The tokens between the end of one reply and the start of the next."""
        if any(special in message.content for message in messages for special in self._special_texts):
            return self._encode_as_text(messages)
        return self._after_the_reply(self._tokenizer.encode(self._following(messages), add_special_tokens=False))

    @cached_property
    def _special_texts(self) -> list[str]:
        return [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]

    def _encode_as_text(self, messages: Sequence[Message]) -> list[int]:
        """A tool may print what spells a special token, and must not thereby open a turn of its own."""
        frame = self._following([message.model_copy(update={"content": _CONTENT}) for message in messages])
        token_ids: list[int] = []
        for around, message in zip_longest(frame.split(_CONTENT), messages):
            token_ids += self._tokenizer.encode(around or "", add_special_tokens=False)
            if message:
                token_ids += self._tokenizer.encode(
                    message.content, add_special_tokens=False, split_special_tokens=True
                )
        return self._after_the_reply(token_ids)

    def _following(self, messages: Sequence[Message]) -> str:
        if not self.has_template:
            return f"\n\n{_transcript(messages)}"
        opening = [Message(role="user", content="?"), Message(role="assistant", content=_PLACEHOLDER)]
        return self._render([*opening, *messages]).partition(_PLACEHOLDER)[2]

    def _after_the_reply(self, token_ids: list[int]) -> list[int]:
        # The policy sampled its own end of turn.
        return token_ids[token_ids.index(self._end_of_turn) + 1 :] if self._end_of_turn in token_ids else token_ids

    def decode(self, token_ids: Sequence[int]) -> str:
        written = [token for token in token_ids if token not in self.stop_ids]
        return self._tokenizer.decode(written, skip_special_tokens=True)

    def token_ends(self, token_ids: Sequence[int]) -> list[int]:
        """Where each token ends in the decoded text. Tokens that spell one character together end with the last."""
        try:
            stream, backend = DecodeStream(skip_special_tokens=True), self._tokenizer.backend_tokenizer
            pieces = ["" if token in self.stop_ids else stream.step(backend, token) or "" for token in token_ids]
        except Exception:  # A slow tokenizer, or a decoder that rewrites what came before.
            pieces = [self.decode([token]) for token in token_ids]
        length = len(self.decode(token_ids))
        ends = [min(end, length) for end in accumulate(map(len, pieces))]
        written = [place for place, token in enumerate(token_ids) if token not in self.stop_ids]
        last = written[-1] if written else 0
        return [*ends[:last], *[length] * (len(ends) - last)]

    def _render(self, messages: Sequence[Message]) -> str:
        conversation = [message.model_dump() for message in messages]
        try:
            return self._tokenizer.apply_chat_template(
                conversation, add_generation_prompt=True, tokenize=False, **self._switches
            )
        except TemplateError as error:
            raise RunFailure(
                f"The model's chat template refused a prompt: {error}",
                "Change the dataset's prompts to suit the model, or choose another model.",
            ) from error


def _transcript(messages: Sequence[Message]) -> str:
    return "".join(f"{message.role.capitalize()}: {message.content}\n\n" for message in messages) + "Assistant:"
