"""Models that run in this process. Only this package's modules import torch, and not until one of these is called.

Each function raises Refusal if its model cannot be used.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rewards.loading_lock import LOADING
from rewards.local_models.files import revision
from rewards.local_models.types import Conversation, Output
from rewards.refusals import Refusal

__all__ = [
    "Output",
    "bert_scores",
    "chat",
    "classify",
    "embed",
    "entailment",
    "label_probabilities",
    "relations",
    "revision",
    "surprisals",
]


@contextmanager
def _training_stack() -> Iterator[None]:
    try:
        with LOADING:
            yield
    except ModuleNotFoundError as error:
        raise Refusal(
            f"A local model needs {error.name}, which is not installed here. Install Gradeloop with its `train` extra."
        ) from None


def entailment(model: str, pairs: Sequence[tuple[str, str]]) -> list[Output]:
    """For each text and claim, the probabilities that the claim follows from the text and that it does not."""
    with _training_stack():
        from rewards.local_models.entailing import entail
    return entail(model, pairs)


def relations(model: str, pairs: Sequence[tuple[str, str]]) -> list[Output]:
    """For each text and claim, the probabilities of support, contradiction (if the model knows it) and neither."""
    with _training_stack():
        from rewards.local_models.entailing import relate
    return relate(model, pairs)


def chat(model: str, requests: Sequence[tuple[Conversation, Sequence[str]]], max_tokens: int) -> list[Output]:
    """For each conversation, the probability of each allowed answer; where none is listed, what the model writes."""
    with _training_stack():
        from rewards.local_models.chatting import answer
    return answer(model, requests, max_tokens)


def classify(model: str, conversations: Sequence[Conversation], label: str = "") -> list[Output]:
    """A reward model's logit for the last message of each conversation."""
    with _training_stack():
        from rewards.local_models.classifying import logits
    return logits(model, conversations, label)


def embed(model: str, texts: Sequence[str]) -> list[list[float]]:
    """A mean-pooled unit vector for each text, all of which counts however long it is."""
    with _training_stack():
        from rewards.local_models.embedding import vectors
    return vectors(model, texts)


def label_probabilities(model: str, texts: Sequence[str], label: str) -> list[list[float]]:
    """For each text, a classifier's probability of the label in each part. Only a long text has several parts."""
    with _training_stack():
        from rewards.local_models.labelling import probabilities
    return probabilities(model, texts, label)


def surprisals(model: str, texts: Sequence[str]) -> list[float]:
    """Each text's mean surprisal to a causal language model, in nats a token. That of an empty text is infinite."""
    with _training_stack():
        from rewards.local_models.surprising import mean_surprisals
    return mean_surprisals(model, texts)


def bert_scores(model: str, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]:
    """The BERTScore F1 of each of the first texts with each of the second."""
    with _training_stack():
        from rewards.local_models.matching import f1_table
    return f1_table(model, rows, columns)
