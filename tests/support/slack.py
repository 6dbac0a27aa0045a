"""A local stand-in for one of Slack's incoming webhooks, with the statuses and error words that Slack documents."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cretT0ken"
HANG = "hang"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(body)
        answer = self.server.answers.pop(0) if self.server.answers else (200, "ok", {})
        if answer == HANG:
            self.server.closing.wait()
            return
        if self.headers["Content-Type"] != "application/json" or not body.get("text"):
            answer = (400, "invalid_payload", {})
        status, text, headers = answer
        self.send_response(status)
        for name, value in {"Content-Length": str(len(text)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def slack_webhook():
    """It gives its `answers` in turn, and then takes every message."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.received, server.answers, server.closing = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/services/T000/B000/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
