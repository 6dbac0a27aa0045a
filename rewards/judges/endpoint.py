"""A judge behind any server that speaks OpenAI's chat completions."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from rewards.judges.dialect import Dialect, spoken
from rewards.judges.ledger import Ledger, Usage
from rewards.judges.spec import Judge
from rewards.judges.token_probabilities import alternatives_at
from rewards.judges.traffic import Batch, Gate, Hopeless, Passing, Unavailable, Unreachable
from rewards.judges.types import JudgeFailure, Question, Reply, Unreadable
from rewards.redaction import remember_secret

_CONNECT_SECONDS = 10.0
_LARGEST_RESPONSE = 64 * 2**20
CHARACTERS_A_TOKEN = 4
# At temperature 0, the same request would only bring the same unreadable reply.
_REMINDER = " Keep the explanation short, quote nothing, and write no text outside the JSON object."
_GATES: dict[str, Gate] = {}
_DIALECTS: dict[tuple[str, str], Dialect] = {}


class _Declined(JudgeFailure):
    """The server will not take this request as it stands."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint


@cache
def _client(*, loopback: bool) -> httpx.Client:
    # A redirect could carry the rollouts, or the key, to another host. A proxy cannot reach this machine's loopback.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)
    return httpx.Client(follow_redirects=False, trust_env=not loopback, limits=limits)


class Endpoint:
    """Serves one batch of questions."""

    def __init__(self, judge: Judge, ledger: Ledger) -> None:
        self._judge = judge
        self._ledger = ledger
        parts = urlsplit(judge.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = parts._replace(path=f"{path}/chat/completions").geturl()
        self._client = _client(loopback=parts.hostname in ("localhost", "127.0.0.1", "::1"))
        self._gate = _GATES.setdefault(self.url, Gate())
        self._dialect = _DIALECTS.setdefault((self.url, judge.model), Dialect())
        self._batch = Batch(judge)

    def identity(self, question: Question[Any]) -> Any:
        messages = question.ending_with(question.form.instruction())
        return [self.url, self._judge.model, messages, self._parameters(question)]

    def replies(self, questions: Sequence[Question[Any]]) -> Iterator[tuple[int, Reply | JudgeFailure]]:
        with ThreadPoolExecutor(self._judge.concurrency, "judge") as pool:
            try:
                positions = {pool.submit(self.outcome, question): place for place, question in enumerate(questions)}
                for call in as_completed(positions):
                    yield positions[call], call.result()
            finally:  # After Ctrl-C, the calls still queued must not be made.
                self.interrupt()

    def interrupt(self) -> None:
        """No more calls are sent, and none is tried again."""
        self._batch.give_up(JudgeFailure("Scoring was interrupted."))

    def _parameters(self, question: Question[Any]) -> dict[str, Any]:
        parameters: dict[str, Any] = {
            "temperature": self._judge.temperature,
            "response_format": {"type": "json_object"},
        }
        if "max_completion_tokens" not in question.sampling:
            parameters["max_tokens"] = self._judge.max_tokens
        if question.form.key:
            parameters |= {"logprobs": True, "top_logprobs": 5}
        return parameters | dict(question.sampling)

    def outcome(self, question: Question[Any]) -> Reply | JudgeFailure:
        self._batch.asking()
        instruction = question.form.instruction()
        for attempt in range(1, self._judge.max_attempts + 1):
            try:
                reply = self._call(question, instruction)
                question.form.read(reply, question.quoted)
            except Unreadable as unreadable:
                failure: JudgeFailure = unreadable
                instruction = question.form.instruction() + _REMINDER
            except Passing as fault:
                failure = fault
                if self._batch.given_up or not self._batch.back_off(fault, attempt):
                    break
            except JudgeFailure as final:
                if isinstance(final, Hopeless):
                    self._batch.give_up(final)
                return final
            else:
                return reply
        if self._batch.shows_an_outage(failure):
            self._ledger.note_outage(self._judge, str(failure))
        return failure

    def _call(self, question: Question[Any], instruction: str) -> Reply:
        """One attempt, made again at once for each parameter that the server turns out not to know."""
        request = {"model": self._judge.model, "messages": question.ending_with(instruction)}
        refused = self._dialect.refused
        while True:
            parameters = spoken(self._parameters(question), refused)
            try:
                completion = self._post(request | parameters, question.form.key)
            except _Declined as declined:
                blamed = self._dialect.to_blame(declined.complaint, parameters)
                if not blamed:
                    raise
                refused = refused | blamed
            else:
                self._dialect.learn(refused, parameters)
                return completion

    def _post(self, request: dict[str, Any], form_key: str) -> Reply:
        with self._gate.entered(self._judge.concurrency, self._batch):
            if self._batch.given_up:
                raise Hopeless(str(self._batch.given_up))
            key = self._key()
            if not self._ledger.allows(self._judge):
                raise Hopeless(self._ledger.spent_budget)
            self._ledger.add(self._judge, Usage(calls=1))
            response, body = self._send(request, key)
            if not response.is_success:
                raise self._failure(response, body, request)
            reply = self._reply(body, request, form_key)
            self._batch.answered()
            return reply

    def _key(self) -> str:
        judge = self._judge
        if not judge.url:
            raise Hopeless(
                f"The judge {judge} has no address. Give it a `url`, or the `name` of a registered endpoint."
            )
        key = os.environ.get(judge.api_key_env, "").strip() if judge.api_key_env else ""
        remember_secret(key)
        if judge.api_key_env and not (key and key.isascii() and key.isprintable()):
            state = "holds characters that a key cannot" if key else "is not set"
            raise Hopeless(f"The judge {judge} needs a key, but the variable {judge.api_key_env} {state} here.")
        return key

    def _send(self, request: dict[str, Any], key: str) -> tuple[httpx.Response, str]:
        judge, seconds = self._judge, self._judge.timeout_seconds
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        deadline, body = time.monotonic() + seconds, bytearray()
        try:
            with self._client.stream(
                "POST", self.url, content=json.dumps(request), headers=headers, timeout=timeout
            ) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > deadline:  # httpx limits only the wait for each chunk.
                        raise httpx.ReadTimeout("")
                    if len(body) > _LARGEST_RESPONSE:
                        raise Passing(f"The judge {judge} sent more than {_LARGEST_RESPONSE // 2**20} MB.")
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            raise Unreachable(f"The judge {judge} could not be reached ({error}).") from None
        except httpx.TimeoutException:
            raise Passing(f"The judge {judge} did not answer within {seconds:g} s.") from None
        except httpx.HTTPError as error:  # Its message can quote the request's headers.
            raise Passing(f"The connection to the judge {judge} broke ({type(error).__name__}).") from None
        text = body.decode(errors="replace")
        # A server may echo the key. One as short as a word is a stand-in, and may well be part of an answer.
        for spelling in {key, json.dumps(key)[1:-1], key.replace("/", "\\/")} if len(key) > 7 else ():
            text = text.replace(spelling, "[key]")
        return response, text

    def _failure(self, response: httpx.Response, body: str, request: dict[str, Any]) -> JudgeFailure:
        judge, status, complaint = self._judge, response.status_code, _complaint(body)
        said = f"The judge {judge} answered {status}: {complaint[:300] or response.reason_phrase}"
        if status == httpx.codes.UNAUTHORIZED:  # What the server says is left out, as it often shows part of the key.
            advice = f"Check the key in {judge.api_key_env}." if judge.api_key_env else "Name its key variable."
            return Hopeless(f"The judge {judge} answered 401: it wants a valid key. {advice}")
        if 300 <= status < 400:
            return Hopeless(
                f"The judge {judge} answered {status}, a redirect, which is not followed. Check its address."
            )
        if status in (404, 405):
            return Hopeless(f"{said.rstrip('.')}. Check the model's name, and that the address ends in /v1.")
        if status == httpx.codes.PAYMENT_REQUIRED or "insufficient_quota" in body:
            return Hopeless(said)
        unsupported = status in (500, 501) and any(name in complaint for name in request.keys() - {"model", "messages"})
        if status in (400, 422) or unsupported or (status == httpx.codes.FORBIDDEN and "logprobs" in complaint):
            return _Declined(said, complaint)
        if status in (408, 409, 429) or status >= 500:
            self._gate.hold(response.headers.get("Retry-After", ""))
            return Unavailable(said) if status in (502, 503) else Passing(said)
        return JudgeFailure(said)

    def _reply(self, body: str, request: dict[str, Any], form_key: str) -> Reply:
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            content = choice["message"].get("content") or ""
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            text = content.encode(errors="replace").decode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Passing(f"The judge {self._judge} sent no chat completion: {_complaint(body)[:300]}") from None
        token_count = None
        match completion.get("usage"):
            case {"prompt_tokens": int(read), "completion_tokens": int(written)} if read > 0 and written >= 0:
                self._ledger.charge(self._judge, read, written)
                token_count = written
            case _:  # An estimate, so that a budget still binds.
                asked = sum(len(message["content"]) for message in request["messages"])
                self._ledger.charge(self._judge, asked // CHARACTERS_A_TOKEN, len(text) // CHARACTERS_A_TOKEN)
        alternatives = alternatives_at(form_key, choice.get("logprobs")) if form_key else []
        cut_off = choice.get("finish_reason") == "length"
        return Reply(text=text, cut_off=cut_off, token_count=token_count, alternatives=alternatives)


def _complaint(body: str) -> str:
    """The message of an error, in whichever of the usual places it stands."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = body
    match parsed:
        case {"error": {"message": str(message), "param": str(parameter)}} if parameter not in message:
            message = f"{message} ({parameter})"
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"message": str(message)}:
            pass
        case _:
            message = body
    return " ".join(message.split()).encode(errors="replace").decode()
