"""A chat model's probabilities over a few allowed answers, or what it writes when there is no such list."""

import math
from collections.abc import Sequence

import torch
from jinja2 import TemplateError

from rewards.local_models.loading import Loaded, using
from rewards.local_models.types import Conversation, Output

Tokens = tuple[int, ...]


def answer(name: str, requests: Sequence[tuple[Conversation, Sequence[str]]], max_tokens: int) -> list[Output]:
    outputs: dict[int, Output] = {}
    choices: dict[int, tuple[Tokens, list[Tokens]]] = {}
    with using(name, "generation") as loaded:
        for position, (conversation, options) in enumerate(requests):
            try:
                prompt = _encoded(loaded, conversation)
            except TemplateError as error:
                outputs[position] = Output(failure=f"The chat template of “{name}” refused the messages: {error}")
                continue
            spelt = [
                tuple(loaded.tokenizer.encode(_as_written(loaded, each), add_special_tokens=False)) for each in options
            ]
            needed = len(prompt) + max(map(len, spelt), default=1)
            if needed > loaded.limit:
                outputs[position] = loaded.too_long(needed)
            elif options:
                choices[position] = prompt, spelt
            else:
                outputs[position] = _written(loaded, prompt, max_tokens)
        outputs |= dict(zip(choices, _chosen(loaded, list(choices.values())), strict=True))
    return [outputs[position] for position in range(len(requests))]


def _encoded(loaded: Loaded, conversation: Conversation) -> Tokens:
    if not loaded.tokenizer.chat_template:
        text = "\n\n".join(loaded.plain(message["content"]) for message in conversation)
        return tuple(loaded.tokenizer.encode(f"{text}\n\nAnswer:", verbose=False))
    text = loaded.rendered(conversation, to_answer=True)
    if text.rstrip().endswith("<think>"):  # Some templates open the reasoning whatever they are told.
        text += "\n</think>\n\n"
    return tuple(loaded.tokenizer.encode(text, add_special_tokens=False, verbose=False))


def _as_written(loaded: Loaded, option: str) -> str:
    return option if loaded.tokenizer.chat_template or loaded.model.config.is_encoder_decoder else f" {option}"


def _forks(options: list[Tokens]) -> dict[Tokens, set[int | None]]:
    """Where the options part ways: the tokens so far, and each that may come next. None is an option's end."""
    following: dict[Tokens, set[int | None]] = {}
    for option in options:
        for length in range(len(option) + 1):
            following.setdefault(option[:length], set()).add(option[length] if length < len(option) else None)
    return {begun: tokens for begun, tokens in following.items() if len(tokens) > 1}


def _chosen(loaded: Loaded, choices: list[tuple[Tokens, list[Tokens]]]) -> list[Output]:
    """As if decoding were confined to the options. That takes one pass for each fork, and mostly there is one."""
    forks = [_forks(options) for _, options in choices]
    places = [(number, begun) for number, each in enumerate(forks) for begun in each]
    shares: dict[tuple[int, Tokens], dict[int | None, float]] = {}
    for position, logits_V in _next_logits(loaded, [(choices[number][0], begun) for number, begun in places]):
        number, begun = places[position]
        tokens = [token for token in forks[number][begun] if token is not None]
        # An option ends wherever the model writes anything that does not lead on to a longer one.
        ends = None in forks[number][begun]
        probabilities = (logits_V.softmax(-1)[tokens] if ends else logits_V[tokens].softmax(-1)).tolist()
        shares[number, begun] = {None: max(0, 1 - sum(probabilities)), **dict(zip(tokens, probabilities, strict=True))}

    outputs = []
    for number, (prompt, options) in enumerate(choices):
        weights = [
            math.prod(
                shares[number, begun][(*option, None)[len(begun)]]
                for begun in forks[number]
                if option[: len(begun)] == begun
            )
            for option in options
        ]
        total = sum(weights)
        if math.isfinite(total) and len(set(options)) == len(options):
            values = tuple(weight / total for weight in weights)
            outputs.append(Output(values, input_tokens=len(prompt), output_tokens=1))
        else:
            outputs.append(Output(failure=f"“{loaded.name}” cannot tell the allowed answers apart."))
    return outputs


def _next_logits(loaded: Loaded, texts: list[tuple[Tokens, Tokens]]) -> list[tuple[int, torch.Tensor]]:
    """For each prompt and the start of an answer: its position, and the logits of the token that follows."""
    model, found = loaded.model, []
    if model.config.is_encoder_decoder:
        for position, (prompt, begun) in enumerate(texts):
            start = model.generation_config.decoder_start_token_id
            read, written = (torch.tensor([tokens], device=model.device) for tokens in (prompt, (start, *begun)))
            found.append((position, model(input_ids=read, decoder_input_ids=written).logits[0, -1].float()))
        return found
    for positions, batch in loaded.batches([{"input_ids": [*prompt, *begun]} for prompt, begun in texts]):
        # The logits of every token would take more memory than the model.
        kept_K, place_B = (batch["attention_mask"].sum(-1) - 1).unique(return_inverse=True)
        logits_BKV = model(**batch, logits_to_keep=kept_K, use_cache=False).logits
        if logits_BKV.shape[1] != len(kept_K):  # Not every architecture heeds that.
            logits_BKV = logits_BKV[:, kept_K]
        found += zip(positions, logits_BKV[range(len(positions)), place_B].float(), strict=True)
    return found


def _written(loaded: Loaded, prompt: Tokens, max_tokens: int) -> Output:
    read = torch.tensor([prompt], device=loaded.model.device)
    most = min(max_tokens, loaded.limit - len(prompt))
    (tokens,) = loaded.model.generate(read, attention_mask=torch.ones_like(read), max_new_tokens=most, do_sample=False)
    written = tokens[1 if loaded.model.config.is_encoder_decoder else len(prompt) :]
    text = loaded.tokenizer.decode(written, skip_special_tokens=True)
    unfinished = None
    if len(written) == most:
        text, _, unfinished = text.rpartition("\n")
    return Output(text=text, input_tokens=len(prompt), output_tokens=len(written), unfinished=unfinished)
