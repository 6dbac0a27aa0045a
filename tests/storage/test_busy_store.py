"""A healthy S3 server answers a few requests with an error that asks the client to try again."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from webapp.artefacts import s3, store

# Statuses and codes are from the list of error responses in Amazon's S3 API reference.
INTERNAL, UNAVAILABLE, DENIED = (500, "InternalError"), (503, "ServiceUnavailable"), (403, "AccessDenied")


class Answering(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        self.server.received.append(self.rfile.read(int(self.headers["Content-Length"])))
        status, code = self.server.errors.pop(0) if self.server.errors else (200, "")
        body = f"<Error><Code>{code}</Code><Message>It said {code}</Message></Error>".encode() if code else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(use_s3, monkeypatch):
    monkeypatch.setattr(s3, "_FIRST_PAUSE_SECONDS", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as made:
        made.received = []
        threading.Thread(target=made.serve_forever, args=[0.01], daemon=True).start()
        use_s3(f"http://127.0.0.1:{made.server_port}", "a-key", "a-secret")
        yield made
        made.shutdown()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_bytes(b"weights")
    return tmp_path / "file"


def test_a_request_is_repeated_whole_while_the_server_is_busy(server, file):
    server.errors = [INTERNAL, UNAVAILABLE] * 3 + [INTERNAL]
    store.put(file, "key")
    assert server.received == [b"weights"] * 8


@pytest.mark.parametrize(("error", "requests"), [(INTERNAL, 8), (DENIED, 1)])
def test_an_error_that_lasts_is_reported_in_the_servers_words(server, file, error, requests):
    server.errors = [error] * 100
    with pytest.raises(store.StoreError, match=f"cannot be written to: .*It said {error[1]}"):
        store.put(file, "key")
    assert len(server.received) == requests
