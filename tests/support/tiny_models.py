"""The soak trains these too, and a benchmark cannot import from the tests."""

from benchmarks.tiny_models import (  # noqa: F401
    BOS,
    END_OF_TURN,
    EOS,
    PAD,
    STOP_IDS,
    TEMPLATE,
    VOCABULARY,
    save_tiny_model,
    tiny_model,
    tiny_tokenizer,
)
