"""The checks before a launch that trains on stored replies: which rows it can use, and whether they fit."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from jinja2 import TemplateError
from transformers import AutoModelForSequenceClassification, PreTrainedModel

from rewards.loading_lock import LOADING
from rewards.local_models.classifying import encoded
from rewards.local_models.loading import Loaded
from workers.engine.chat import Chat
from workers.engine.loading import context_length, load_outline
from workers.engine.stored_replies import Found, Stored, find_pairs, find_replies
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.inference.memory import Shape, memory_finding
from workers.inference.requests import Finding, Preflight
from workers.inference.tuning_preflight import tuning_findings
from workers.methods.objectives.dpo import Dpo
from workers.methods.objectives.offline import Imitation
from workers.spec import RunSpec

_ROWS_READ = 5000
_ROWS_MEASURED = 200

# The tokens of an example's prompt, and of its longest reply.
Measure = Callable[[Stored], tuple[int, int]]


def stored_reply_findings(request: Preflight) -> Iterator[Finding]:
    spec, examples = request.spec, ExampleFile(request.splits[0].path)
    read = islice(examples, _ROWS_READ)
    found = find_replies(read, spec.objective) if isinstance(spec.objective, Imitation) else find_pairs(read)
    is_whole = len(examples) <= _ROWS_READ
    yield _usable_finding(found, is_whole=is_whole)
    if not found.usable:
        return
    is_reward = spec.objective.makes == "reward"
    outline, context, measure = _as_classifier(spec) if is_reward else _as_language_model(spec)
    lengths = {stored.index: measure(stored) for stored in heapq.nlargest(_ROWS_MEASURED, found.usable, _characters)}
    yield _length_finding(spec, {index: sum(parts) for index, parts in lengths.items()}, context, is_whole=is_whole)
    yield from (tuning := tuning_findings(spec, outline))
    if any(finding.level == "error" for finding in tuning):
        return

    shape = replace(Shape.of(outline), vocabulary=1) if is_reward else Shape.of(outline)
    prompt, reply = max(
        (parts for parts in lengths.values() if sum(parts) <= (context or sum(parts))), key=sum, default=(0, 1)
    )
    # In memory it is like a GRPO run whose rollouts are those replies. DPO's reference is like that of a KL penalty.
    as_rollouts = {
        "samples_per_prompt": len(found.usable[0].replies),
        "max_new_tokens": max(reply, 1),
        "sampler": "transformers",
        "kl_weight": spec.kl_weight if isinstance(spec.objective, Imitation) else isinstance(spec.objective, Dpo),
        "precision": "float32" if is_reward else spec.precision,
    }
    yield memory_finding(spec.model_copy(update=as_rollouts), shape, prompt, request.hardware)


def _characters(stored: Stored) -> int:
    return sum(len(message.content) for message in stored.example.prompt) + max(map(len, stored.replies))


def _as_language_model(spec: RunSpec) -> tuple[PreTrainedModel, int | None, Measure]:
    with LOADING:
        outline, tokenizer = load_outline(spec.model)
    chat = Chat(outline, tokenizer, spec.thinking)

    def measure(stored: Stored) -> tuple[int, int]:
        prompt = chat.encode_prompt(stored.example.prompt)
        return len(prompt), max(len(chat.encode_reply(prompt, reply, ended=stored.ended)) for reply in stored.replies)

    return outline, context_length(outline), measure


def _as_classifier(spec: RunSpec) -> tuple[PreTrainedModel, int | None, Measure]:
    with LOADING:
        outline, tokenizer = load_outline(spec.model, AutoModelForSequenceClassification)
    classifier = Loaded(spec.model, outline, tokenizer)

    def measure(stored: Stored) -> tuple[int, int]:
        prompt = [{"role": message.role, "content": message.content} for message in stored.example.prompt]
        try:
            texts = [encoded(classifier, [*prompt, {"role": "assistant", "content": each}]) for each in stored.replies]
        except TemplateError as error:
            advice = "Change the dataset's prompts to suit the model, or choose another model."
            raise RunFailure(
                f"The model's chat template refused example {stored.index + 1:,}: {error}", advice
            ) from None
        return 0, max(len(text["input_ids"]) for text in texts)  # Each reply is read with its own copy of the prompt.

    return outline, classifier.limit, measure


def _usable_finding(found: Found, *, is_whole: bool) -> Finding:
    count = len(found.usable) + found.skipped.total()
    rows = f"the {'' if is_whole else 'first '}{count:,} training examples"
    if not found.skipped:
        return Finding(subject="Examples", level="good", text=f"It can learn from all of {rows}.")
    reasons = "; ".join(f"{number:,} with {reason}" for reason, number in found.skipped.items())
    text = f"It can learn from {len(found.usable):,} of {rows}. It skips {reasons}."
    return Finding(subject="Examples", level="warning" if found.usable or not is_whole else "error", text=text)


def _length_finding(spec: RunSpec, lengths: dict[int, int], context: int | None, *, is_whole: bool) -> Finding:
    index = max(lengths, key=lengths.__getitem__)
    if context is None or lengths[index] <= context:
        room = f", and the model's context is {context:,}" if context else ""
        text = f"The longest prompt and reply{'' if is_whole else ' of those'} have {lengths[index]:,} tokens{room}."
        return Finding(subject="Length", level="good", text=text)
    over = sum(length > context for length in lengths.values())
    text = (
        f"{over:,} of the {len(lengths):,} longest examples do not fit the model's context of {context:,}. "
        f"The longest, training example {index + 1:,}, has {lengths[index]:,} tokens with its reply."
    )
    if spec.skip_long_prompts:
        return Finding(subject="Length", level="warning", text=f"{text} They will be skipped.")
    return Finding(subject="Length", level="error", text=f"{text} Turn on “Skip prompts that are too long”.")
