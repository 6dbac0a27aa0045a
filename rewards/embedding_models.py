"""What the terms that embed text have in common."""

import math
from collections.abc import Sequence
from operator import mul
from typing import Any

from pydantic import Field

from rewards.registry import ADVANCED, LOCAL_MODEL

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def embedding_setting(use: str = "", *, advanced: bool = True) -> Any:
    return Field(
        EMBEDDING_MODEL,
        title="Embedding model",
        description=f"{use} It runs on this machine.".strip(),
        min_length=1,
        json_schema_extra=LOCAL_MODEL | (ADVANCED if advanced else {}),
    )


def cosine(one: Sequence[float], other: Sequence[float]) -> float:
    """Of two embeddings, which have length 1."""
    return math.fsum(map(mul, one, other))
