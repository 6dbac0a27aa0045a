"""Finds texts that are nearly the same, in time that grows with their number and not with its square.

Two texts are as alike as the Jaccard index of their runs of five characters. MinHash (Broder, 1997) proposes a few
candidates for each, and the exact index decides. So a near copy can be missed, but unlike texts are never joined.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

_RUN = 5
_BANDS, _BAND_WIDTH = 32, 4
_HASHES = _BANDS * _BAND_WIDTH
# Prompts from one template crowd into the same buckets, so each text looks only a little way back in each of its own.
_LOOK_BACK, _MOST_COMPARED = 2, 3
_ESTIMATE_SLACK = 0.15  # Over three standard errors.
_RUNS_AT_ONCE = 4096

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SCALES, _SHIFTS = np.random.RandomState(0).randint(2**32, size=(2, _HASHES, 1), dtype=np.uint32) | np.uint32(1)


def originals(entries: Sequence[Sequence[str]], families: Sequence[Hashable], similarity: float) -> list[int]:
    """For each entry, the position of the earlier one that it nearly copies, or else its own.

    An entry has one text or two, and each must be so alike. Only entries of one family are compared. A copy is always
    measured against an original, so a chain of small changes cannot join texts that are far apart.
    """
    signatures_NH = np.zeros((len(entries), _HASHES), dtype=np.uint32)
    for signature_H, texts in zip(signatures_NH, entries, strict=True):
        for part, text in enumerate(texts):  # Interleaved, so that every band speaks for every text.
            signature_H[part :: len(texts)] = _least_hashes(_runs(text), slice(part, None, len(texts)))
    numbers: dict[Hashable, int] = {}
    families_N = np.array([numbers.setdefault(family, len(numbers)) for family in families], dtype=np.uint64)

    found_N = np.arange(len(entries))
    for at, earlier_C in enumerate(_earlier_in_buckets(signatures_NH, families_N)):
        if not (earlier_C := earlier_C[earlier_C >= 0]).size:
            continue
        candidates_C = np.unique(found_N[earlier_C])
        estimates_C = (signatures_NH[candidates_C] == signatures_NH[at]).sum(axis=1) / _HASHES
        likeliest = np.argsort(-estimates_C, kind="stable")[:_MOST_COMPARED]
        for other in candidates_C[likeliest[estimates_C[likeliest] >= similarity - _ESTIMATE_SLACK]]:
            if all(_jaccard(*texts) >= similarity for texts in zip(entries[at], entries[other], strict=True)):
                found_N[at] = other
                break
    return [int(position) for position in found_N]


def _runs(text: str) -> NDArray[np.uint64]:
    """A hash of each run. A short text is padded to make one."""
    codes = np.frombuffer(text.ljust(_RUN).encode("utf-32-le", "surrogatepass"), dtype="<u4").astype(np.uint64)
    hashes = np.zeros(len(codes) - _RUN + 1, dtype=np.uint64)
    for offset in range(_RUN):
        hashes = (hashes + codes[offset : offset + len(hashes)]) * _MIX
    return hashes


def _least_hashes(runs: NDArray[np.uint64], which: slice) -> NDArray[np.uint32]:
    mixed = ((runs ^ runs >> np.uint64(29)) * _MIX >> np.uint64(32)).astype(np.uint32)
    pieces = (mixed[start : start + _RUNS_AT_ONCE] for start in range(0, len(mixed), _RUNS_AT_ONCE))
    least: NDArray[np.uint32] = np.min([(_SCALES[which] * piece + _SHIFTS[which]).min(axis=1) for piece in pieces], 0)
    return least


def _earlier_in_buckets(signatures_NH: NDArray[np.uint32], families_N: NDArray[np.uint64]) -> NDArray[np.int32]:
    """For each entry, the last few before it that agree with it on a whole band. Gaps hold -1."""
    earlier_NC = np.full((len(families_N), _BANDS * _LOOK_BACK), -1, dtype=np.int32)
    for band in range(_BANDS):
        keys_N = families_N
        for hashes_N in signatures_NH[:, band * _BAND_WIDTH : (band + 1) * _BAND_WIDTH].T:
            keys_N = keys_N * _MIX + hashes_N
        order = np.argsort(keys_N, kind="stable")
        for back in range(1, _LOOK_BACK + 1):
            shared = keys_N[order[back:]] == keys_N[order[:-back]]
            earlier_NC[order[back:][shared], band * _LOOK_BACK + back - 1] = order[:-back][shared]
    return earlier_NC


def _jaccard(one: str, other: str) -> float:
    first, second = set(_runs(one).tolist()), set(_runs(other).tolist())
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)
