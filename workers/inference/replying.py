"""One reply in a chat, sent as it is written. Its tokens are chosen just as a run's held-out answers are."""

import time

from rewards.refusals import Refusal
from rewards.types import Completion
from workers.engine.chat import Chat
from workers.engine.failures import resource_failure
from workers.engine.loading import autocast, context_length
from workers.engine.policy import Sample
from workers.engine.transformers_sampler import TransformersSampler
from workers.failure import RunFailure, out_of_memory
from workers.inference.caller import Caller
from workers.inference.held_models import Held, borrowed_model
from workers.inference.requests import WriteReply, Written
from workers.spec import RunSpec
from workers.types import Request

_UNFINISHED_CHARACTER = "\ufffd"


def write_reply(request: WriteReply, caller: Caller) -> Written:
    spec = RunSpec.model_validate(request.model_dump(include={"model", "precision", "tuning", "thinking"}))
    try:
        with borrowed_model(spec, caller.report, request.revision) as held:
            return _write(request, spec, held, caller)
    except Exception as error:
        failure = error if isinstance(error, RunFailure) else resource_failure(error)
        if failure is None:
            raise
        raise Refusal(_for_a_chat(failure)) from error


def _write(request: WriteReply, spec: RunSpec, held: Held, caller: Caller) -> Written:
    chat, sample, sent = Chat(held.model, held.tokenizer, spec.thinking), Sample([], []), ""
    prompt_ids = chat.encode_prompt(request.prompt)
    _check_fits(len(prompt_ids), request.max_new_tokens, context_length(held.model))

    def send_text() -> None:
        nonlocal sent
        # A token may hold only part of a character, and then the text waits for the rest.
        sent = max(sent, chat.decode(sample.token_ids).rstrip(_UNFINISHED_CHARACTER), key=len)
        caller.send(text=sent)

    caller.report("Writing")
    started = time.perf_counter()
    sampler = TransformersSampler(held.model, chat.stop_ids, 1, lambda: autocast(spec), send_text)
    sampler.sample_into([sample], [Request(prompt_ids, request.max_new_tokens)], request.temperature, request.seed)
    token_ids = sample.token_ids
    completion = Completion(chat.decode(token_ids), len(token_ids), truncated=token_ids[-1] not in chat.stop_ids)
    return Written(completion=completion, seconds=time.perf_counter() - started)


def _check_fits(prompt_tokens: int, max_new_tokens: int, context: int | None) -> None:
    if context is not None and (room := context - prompt_tokens) < max_new_tokens:
        advice = f"Set “Max new tokens” to {room:,} or less" if room > 0 else "Shorten the message"
        raise Refusal(
            f"The conversation has {prompt_tokens:,} tokens. With {max_new_tokens:,} new tokens it does not fit the "
            f"model's context of {context:,}. {advice}, or start a new chat."
        )


def _for_a_chat(failure: RunFailure) -> str:
    """The engine's advice is often about a run or its dataset, and a chat has neither."""
    if failure.reason == out_of_memory().reason:
        return "The worker ran out of memory. Try one model at a time, a smaller one, or a shorter conversation."
    if any(word in failure.advice for word in ("the run", "dataset")):
        return failure.reason
    return str(failure).replace("resume", "try again")
