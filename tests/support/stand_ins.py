"""A tiny random model in the place of each real one that a bundled example names."""

from functools import cache, partial

from django.conf import settings

from tests.support.guessing import save_guessing_model
from tests.support.tiny_judges import save_tiny_embedding_model, save_tiny_entailment_model
from tests.support.tiny_models import save_tiny_model

# They read raw bytes, so a judge's prompt takes many positions.
_chat = partial(save_tiny_model, max_position_embeddings=8192)

MAKERS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": _chat,
    "HuggingFaceTB/SmolLM2-360M-Instruct": partial(save_guessing_model, positions=8192),  # It ends its answers.
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": _chat,
    "distilbert/distilgpt2": _chat,
    "facebook/bart-large-mnli": save_tiny_entailment_model,
    "sentence-transformers/all-MiniLM-L6-v2": save_tiny_embedding_model,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": partial(
        save_tiny_entailment_model, labels=("NEGATIVE", "POSITIVE")
    ),
}


@cache
def stand_in(name):
    return str(MAKERS[name](settings.ENV.folder("models") / "stand-ins" / name.replace("/", "--")))
