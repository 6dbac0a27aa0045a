"""Checks a dataset's prompts against the model's context before any time is spent on training."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from workers.engine.chat import Chat
from workers.engine.policy import check_fits
from workers.examples import ExampleFile, Subset
from workers.purged import purged_positions
from workers.spec import RunSpec

# Tokenising a large dataset takes minutes, so only its longest prompts are measured. The policy checks the rest.
_MEASURED = 5000


@dataclass(frozen=True)
class FittedExamples:
    examples: Subset
    longest_prompt: int
    skipped: int


def fit_examples(
    file: ExampleFile, split: str, chat: Chat, spec: RunSpec, context_length: int | None
) -> FittedExamples:
    training = split == "training"
    everything = _unpurged(file, keep_places=training)
    measured = everything if spec.skip_long_prompts else _longest_prompts(file)
    lengths = {
        index: len(chat.encode_prompt(spec.longest_prompt(file[index], training=training))) for index in measured
    }
    if spec.skip_long_prompts and context_length is not None:
        fitting = [index for index in everything if lengths[index] + spec.max_new_tokens <= context_length]
        if fitting:
            return FittedExamples(
                Subset(file, fitting), max(map(lengths.__getitem__, fitting)), len(everything) - len(fitting)
            )
    longest = max(lengths, key=lengths.__getitem__)
    check_fits(f"The prompt of {split} example {longest + 1:,}", lengths[longest], spec.max_new_tokens, context_length)
    return FittedExamples(Subset(file, everything), lengths[longest], skipped=0)


def _unpurged(file: ExampleFile, *, keep_places: bool) -> Sequence[int]:
    """A checkpoint knows training examples by their places, so another example takes each purged one's turn."""
    purged = purged_positions(file.path)
    left = [index for index in range(len(file)) if index not in purged] if purged else range(len(file))
    if not (purged and keep_places):
        return left
    return [left[index % len(left)] if index in purged else index for index in range(len(file))]


def _longest_prompts(file: ExampleFile) -> list[int]:
    sizes = [sum(len(message.content.encode()) for message in example.prompt) for example in file]
    return heapq.nlargest(_MEASURED, range(len(sizes)), key=sizes.__getitem__)
