"""Slack's incoming webhooks. The address is the credential, so nothing here repeats it, or an error that might."""

import html
import queue
import re
import threading
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx

from rewards.judges.traffic import seconds_to_wait

_SECONDS_ALLOWED = 10.0
# Slack makes links of bare addresses. Services that copy its webhook also read @names and Markdown's links.
_WOULD_LINK = re.compile(r"(?<=@)|(?<=\])(?=\()|(?<=:)(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"
_SLACK_ERROR = re.compile(r"[a-z_]{1,60}")


@dataclass(frozen=True)
class Failure:
    error: str
    may_pass: bool = True
    retry_after: float = 0


def payload(text: str, link: str) -> dict[str, Any]:
    """Slack's control characters are &, < and >, and it decodes no other entity."""
    inert = html.escape(_WOULD_LINK.sub(_ZERO_WIDTH_SPACE, text), quote=False)
    return {"text": f"{inert} <{link}|Open in Gradeloop>" if link else inert, "unfurl_links": False}


def post(url: str, body: dict[str, Any]) -> Failure | None:
    """In a thread, because httpx's limits are on each read, and a server that trickles would never reach them."""
    answers: queue.SimpleQueue[Failure | None] = queue.SimpleQueue()
    threading.Thread(target=lambda: answers.put(_post(url, body)), name="webhook", daemon=True).start()
    try:
        return answers.get(timeout=_SECONDS_ALLOWED)
    except queue.Empty:
        return Failure(f"It did not answer within {_SECONDS_ALLOWED:g} seconds.")


def _post(url: str, body: dict[str, Any]) -> Failure | None:
    try:
        with httpx.stream("POST", url, json=body, timeout=2 * _SECONDS_ALLOWED, follow_redirects=False) as response:
            return None if response.is_success else _refusal(response, url)
    except httpx.ConnectError:
        return Failure("The worker could not connect to it.")
    except httpx.TransportError as error:
        return Failure(f"The connection failed ({type(error).__name__}).")
    except Exception as error:
        return Failure(f"It could not be sent ({type(error).__name__}). Check the address.", may_pass=False)


def _refusal(response: httpx.Response, url: str) -> Failure:
    status = response.status_code
    if httpx.codes.is_redirect(status):
        return Failure(f"It answered {status}, a redirect, which is not followed.", may_pass=False)
    # Slack names the fault in a word, such as channel_is_archived. Any other answer might quote the address.
    said = next(response.iter_raw(100), b"").decode(errors="replace").strip()
    cause = f" ({said})" if _SLACK_ERROR.fullmatch(said) and said not in url else ""
    may_pass = response.is_server_error or status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT)
    return Failure(f"It answered {status}{cause}.", may_pass, seconds_to_wait(response.headers.get("Retry-After", "")))
