"""Answers requests on a Unix socket, one to a connection. Each line back is progress, the result or a refusal."""

import logging
import socketserver
import sys
from typing import Any

from pydantic import TypeAdapter

from rewards.redaction import redact, redact_output
from rewards.refusals import Refusal
from workers.engine.failures import first_line, resource_failure
from workers.failure import RunFailure
from workers.inference.answering import answer
from workers.inference.caller import Caller, HungUp
from workers.inference.requests import Request

logger = logging.getLogger("workers.inference")

_REQUESTS: TypeAdapter[Request] = TypeAdapter(Request)


class _Connection(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        caller = Caller(self.wfile)
        try:
            caller.send(**self._outcome(caller))
        except HungUp:
            logger.info("A request was withdrawn.")

    def _outcome(self, caller: Caller) -> dict[str, Any]:
        try:
            return {"result": answer(_REQUESTS.validate_json(self.rfile.readline()), caller)}
        except Refusal as refusal:
            return {"refusal": redact(refusal.message)}
        except RunFailure as failure:
            return {"refusal": str(failure)}
        except Exception as error:
            logger.exception("A request failed")
            known = resource_failure(error)
            return {"refusal": known.reason if known else f"{type(error).__name__}: {first_line(error)}"}


if __name__ == "__main__":
    redact_output()
    with socketserver.ThreadingUnixStreamServer(sys.argv[1], _Connection) as server:
        server.serve_forever()
