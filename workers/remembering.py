"""What methods remember about each prompt. A run dumps its state at every step, so vectors are kept packed."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

if TYPE_CHECKING:
    from numpy.typing import NDArray


class OfExample(BaseModel):
    example: int  # A purge finds the entry by this.


Entry = TypeVar("Entry", bound=OfExample)


class ByExample(BaseModel, Generic[Entry]):
    entries: list[Entry] = []

    def of(self, example: int, kind: type[Entry]) -> Entry:
        """A new one, if there is none yet."""
        entry = next((each for each in self.entries if each.example == example), None)
        if entry is None:
            self.entries.append(entry := kind(example=example))
        return entry


def unit_vectors(vectors: Sequence[Sequence[float]] | NDArray[Any]) -> NDArray[Any]:
    import numpy

    rows = numpy.asarray(vectors, dtype=numpy.float32)
    return rows / numpy.maximum(numpy.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def packed(vectors: NDArray[Any]) -> list[str]:
    """Of unit vectors, to three decimal places or so."""
    return [base64.b64encode(vector.astype("<f2").tobytes()).decode() for vector in vectors]


def unpacked(vectors: Sequence[str]) -> NDArray[Any]:
    import numpy

    return numpy.array([numpy.frombuffer(base64.b64decode(vector), "<f2") for vector in vectors], dtype=numpy.float32)
