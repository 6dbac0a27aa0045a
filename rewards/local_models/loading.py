"""Loads each model once, and lends it to one thread at a time."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer

from rewards.loading_lock import LOADING
from rewards.local_models.files import folder_state
from rewards.local_models.types import Conversation, Output
from rewards.refusals import Refusal
from rewards.remote_code import HOW_TO_ALLOW, is_for_lack_of_trust, remote_code_allowed

Task = Literal["classification", "generation", "embedding"]

# Tokenizers are not safe across threads, and two models at once would only share the same cores.
_LOCK = threading.Lock()
_TOKENS_A_BATCH = 4096
_NO_LIMIT = 10**9


class Loaded:
    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self.name = name
        self.model = model
        self.tokenizer = tokenizer

    @cached_property
    def limit(self) -> int:
        """The most tokens that it can read at once."""
        positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or _NO_LIMIT
        # RoBERTa and its kin spend their first positions on padding.
        reserved = getattr(getattr(self.model.base_model, "embeddings", None), "padding_idx", None)
        return positions - (0 if reserved is None else reserved + 1)

    @property
    def window(self) -> int:
        """The most tokens to give it at once where a text can be split: no more than it was trained on."""
        return min(self.limit, self.tokenizer.model_max_length, _TOKENS_A_BATCH)

    @cached_property
    def _special_tokens(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        texts = [
            token.content for token in added if token.content.strip() and (token.special or token.content[0] in "<[")
        ]
        return re.compile(f"(?=(?:{'|'.join(map(re.escape, texts)) or '(?!)'}))(.)", re.IGNORECASE | re.DOTALL)

    def plain(self, text: str) -> str:
        """The text with a space put into each special token, so that the tokenizer reads it as ordinary words."""
        return self._special_tokens.sub(r"\1 ", text.encode(errors="replace").decode())

    def rendered(self, conversation: Conversation, *, to_answer: bool) -> str:
        messages = [message | {"content": self.plain(message["content"])} for message in conversation]
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=to_answer, tokenize=False, enable_thinking=False
        )

    def too_long(self, tokens: int) -> Output:
        return Output(failure=f"This takes {tokens:,} tokens, and “{self.name}” can read only {self.limit:,}.")

    def batches(self, rows: Sequence[dict[str, list[int]]]) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
        """Rows of like length, padded on the right, with their positions among `rows`."""
        padding = getattr(self.model.config.get_text_config(), "pad_token_id", None)
        waiting = sorted(range(len(rows)), key=lambda position: -len(rows[position]["input_ids"]))
        while waiting:
            width = len(rows[waiting[0]]["input_ids"])
            # A classifier finds a row's end by the padding token, so one that has none takes rows singly.
            most = max(1, _TOKENS_A_BATCH // width) if padding is not None or self.model.can_generate() else 1
            chosen = [position for position in waiting[:most] if 4 * len(rows[position]["input_ids"]) >= 3 * width]
            waiting = waiting[len(chosen) :]
            filled = [
                rows[position] | {"attention_mask": [1] * len(rows[position]["input_ids"])} for position in chosen
            ]
            tensors = {}
            for name in filled[0]:
                filler = max(padding or 0, 0) if name == "input_ids" else 0
                padded = [row[name] + [filler] * (width - len(row[name])) for row in filled]
                tensors[name] = torch.tensor(padded, device=self.model.device)
            yield chosen, tensors


@contextmanager
def using(name: str, task: Task) -> Iterator[Loaded]:
    """The model, shut off from the trainer's gradients, mixed precision and random state."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    with _LOCK, torch.no_grad(), torch.autocast(device, enabled=False):
        try:
            with LOADING, torch.random.fork_rng(gpus):  # Only building a model draws random numbers.
                loaded = _load(name, task, device, folder_state(name) if Path(name).is_dir() else "")
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(_why_not(name, error)) from error
        try:
            yield loaded
        except torch.OutOfMemoryError:
            raise Refusal(f"There is not enough memory to run “{name}”. Choose a smaller model.") from None


@lru_cache(maxsize=4)
def _load(name: str, task: Task, device: str, _files: str) -> Loaded:
    config = AutoConfig.from_pretrained(name, trust_remote_code=remote_code_allowed())
    writer = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    kind = {"classification": "AutoModelForSequenceClassification", "embedding": "AutoModel", "generation": writer}[
        task
    ]
    model, report = getattr(transformers, kind).from_pretrained(
        name,
        dtype="auto" if device == "cuda" else torch.float32,
        use_safetensors=True,
        trust_remote_code=remote_code_allowed(),
        output_loading_info=True,
    )
    # transformers fills in what is missing at random, and the scores would be noise. Mean pooling uses no pooler.
    missing = sorted(key for key in report["missing_keys"] if task != "embedding" or "pooler" not in key)
    if missing:
        raise Refusal(f"“{name}” is not a model for {task}: it lacks weights such as {missing[0]}.")
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=remote_code_allowed())
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise Refusal(f"“{name}” has no tokenizer. Save the tokenizer's files beside the model's.")
    return Loaded(name, model.requires_grad_(False).eval().to(device), tokenizer)


def _why_not(name: str, error: Exception) -> str:
    if Path(name).is_absolute() and not Path(name, "config.json").is_file():
        return f"There is no model in the folder {name}: it has no config.json."
    if isinstance(error, OSError) and "safetensors" in str(error):
        return f"“{name}” has no weights in the safetensors format, which is the only one that is safe to load."
    if is_for_lack_of_trust(error):
        return f"“{name}” needs code of its own, which is not allowed. Serve it as an endpoint instead. {HOW_TO_ALLOW}"
    if isinstance(error, OSError) and "huggingface.co" in str(error):
        return (
            f"The model “{name}” is not on this machine, and could not be fetched from Hugging Face. Check its name "
            "and the connection. A private or gated model needs HF_TOKEN."
        )
    cause = str(error).strip().partition("\n")[0][:300]
    return f"The model “{name}” could not be loaded: {cause}"
