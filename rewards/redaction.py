"""Takes secrets out of text that is about to be logged, stored or shown. Libraries quote them in their errors."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, TextIO
from urllib.parse import quote, unquote, urlsplit

from rewards.credentials import holds_secret

REDACTED = "[secret]"
_SHORTEST = 8
_PLAIN_WORD = re.compile(r"[a-z]{1,15}")
# Known by their form: a password in an address, and the Hub's tokens and ours, which need not be in the environment.
_ADDRESS_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}@")
_TOKEN = re.compile(r"\b(?:hf_[A-Za-z0-9]{30,}|gl_[0-9a-f]{48})\b")

_remembered: set[str] = set()


def remember_secret(value: str) -> None:
    """For one that is not in the environment, or whose variable's name does not give it away."""
    _remembered.add(value)


def redact(text: str) -> str:
    for spelling in _spellings(tuple(os.environ.items()), frozenset(_remembered)):
        text = text.replace(spelling, REDACTED)
    return _TOKEN.sub(REDACTED, _ADDRESS_PASSWORD.sub(rf"\1{REDACTED}@", text))


def redact_output() -> None:
    """For a process whose output is kept as a log. Call it before libraries give the streams to their own handlers."""
    sys.stdout, sys.stderr = _RedactedStream(sys.stdout), _RedactedStream(sys.stderr)


class _RedactedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text))
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@lru_cache(maxsize=1)
def _spellings(environment: tuple[tuple[str, str], ...], remembered: frozenset[str]) -> list[str]:
    """Longest first, since one may hold another."""
    secrets = {*remembered, *(secret for name, value in environment for secret in _secrets_in(name, value))}
    # One like "postgres" is in every other line, and blanking it there would show what it is.
    telling = (each for each in map(str.strip, secrets) if len(each) >= _SHORTEST and not _PLAIN_WORD.fullmatch(each))
    return sorted({spelling for secret in telling for spelling in _quoted(secret)}, key=len, reverse=True)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    if "://" not in value:
        if holds_secret(name, value) and not (value.startswith("/") and os.path.exists(value)):  # noqa: PTH110
            yield value
        return
    with suppress(ValueError):
        address = urlsplit(value)
        passwords = [address.password or "", *re.findall(r"(?:^|&)password=([^&]+)", address.query)]
        yield from (*passwords, *map(unquote, passwords))
        if name.upper() == "GRADELOOP_WEBHOOK_URL":
            yield from (value, address.path, address.query)
    # A password with a bare / or # in it makes an address that nothing can parse, and that errors then quote.
    yield from re.findall(r"://[^/:@]*:(.+)@", value)


def _quoted(secret: str) -> set[str]:
    in_bytes = repr(secret.encode(errors="replace"))[2:-1]
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], in_bytes, quote(secret, safe="", errors="replace")}
