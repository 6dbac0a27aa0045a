"""Conversations as tokens. Both samplers and the trainer get their ids here, so they cannot disagree."""

from collections.abc import Sequence

from jinja2 import TemplateError
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from trl.chat_template_utils import get_chat_template_end_of_turn_token_id

from rewards.types import Message
from workers.failure import RunFailure

_PLACEHOLDER = "gradeloop-placeholder-reply"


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
        end = self._tokenizer.eos_token_id if self._end_of_turn is None else self._end_of_turn
        return [*token_ids, end] if ended else token_ids

    def encode_observation(self, messages: Sequence[Message]) -> list[int]:
        """The tokens between the end of one reply and the start of the next."""
        if not self.has_template:
            return self._tokenizer.encode(f"\n\n{_transcript(messages)}", add_special_tokens=False)
        opening = [Message(role="user", content="?"), Message(role="assistant", content=_PLACEHOLDER)]
        following = self._render([*opening, *messages]).partition(_PLACEHOLDER)[2]
        token_ids: list[int] = self._tokenizer.encode(following, add_special_tokens=False)
        # The policy sampled its own end of turn.
        return token_ids[token_ids.index(self._end_of_turn) + 1 :] if self._end_of_turn in token_ids else token_ids

    def decode(self, token_ids: Sequence[int]) -> str:
        written = [token for token in token_ids if token not in self.stop_ids]
        return self._tokenizer.decode(written, skip_special_tokens=True)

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
