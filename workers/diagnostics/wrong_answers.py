"""The error that the blind-spot probe plants."""

import re
from collections.abc import Sequence

from rewards.types import Example

_NUMBER = re.compile(r"(-?)([0-9]{1,100})(?:\.([0-9]{1,100}))?")
_NEIGHBOURS = 200


def wrong_answer(examples: Sequence[Example], index: int) -> str | None:
    """A number with its last digit raised by one, or else the next example's reference that is another answer."""
    reference = (examples[index].reference or "").strip()
    if number := _NUMBER.fullmatch(reference):
        sign, whole, decimals = number.groups("")
        digits = str(int(whole + decimals) + 1).zfill(len(decimals) + 1)
        return sign + (f"{digits[: -len(decimals)]}.{digits[-len(decimals) :]}" if decimals else digits)
    for ahead in range(1, min(len(examples), _NEIGHBOURS)):
        other = (examples[(index + ahead) % len(examples)].reference or "").strip()
        if other and other.casefold() != reference.casefold():
            return other
    return None
