"""A local OpenID Connect provider: Discovery 1.0, the code flow of Core 1.0 section 3.1, and RFC 7636's PKCE."""

import json
import secrets
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, CLIENT_SECRET = "gradeloop", "a-client-secret"
PEOPLE = {
    "subject-1": {"preferred_username": "grace h", "email": "grace@example.org"},
    "subject-2": {"email": "alan@example.org"},
}


def new_key():
    return RSAKey.generate_key(2048, {"kid": "1"})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        # By another name than the site's, so that to a browser it is another site.
        self.issuer = f"http://localhost:{self.server_port}"
        self.published_key = self.signing_key = new_key()
        self.false_claims = {}
        self.grants = {}

    def id_token(self, grant):
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": grant["client_id"], "iat": now, "exp": now + 300, "nonce": grant["nonce"]}
        claims |= {"sub": grant["sub"], **PEOPLE[grant["sub"]], **self.false_claims}
        return jwt.encode({"alg": "RS256", "kid": "1"}, claims, self.signing_key)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        if self.path == "/.well-known/openid-configuration":
            places = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
            supported = {"response_types": "code", "subject_types": "public", "id_token_signing_alg_values": "RS256"}
            document = {name: issuer + path for name, path in places.items()} | {"issuer": issuer}
            self._send(200, document | {f"{name}_supported": [value] for name, value in supported.items()})
        elif self.path == "/keys":
            self._send(200, {"keys": [self.server.published_key.as_dict(private=False)]})
        else:
            buttons = "".join(f'<button name="sub" value="{subject}">{subject}</button>' for subject in PEOPLE)
            self._send(200, f'<form method="post">{buttons}</form>')

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            return self._redeem(sent)
        asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
        self.server.grants[code] = asked | sent
        answer = {"code": code} if "sub" in sent else {"error": "access_denied"}
        self._send(302, "", Location=f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}")

    def _redeem(self, sent):
        if self.headers["Authorization"] != "Basic " + b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode():
            return self._send(401, {"error": "invalid_client"})
        grant = self.server.grants.pop(sent["code"], {})
        challenge = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (grant.get("code_challenge"), grant.get("redirect_uri")) != (challenge, sent["redirect_uri"]):
            return self._send(400, {"error": "invalid_grant"})
        self._send(200, {"access_token": "unused", "token_type": "Bearer", "id_token": self.server.id_token(grant)})

    def _send(self, status, body, **headers):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def sign_on_provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
