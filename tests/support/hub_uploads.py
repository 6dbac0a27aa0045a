"""A local stand-in for the Hugging Face Hub's API for making a model repository and committing to it, with LFS."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.hub import TOKEN, commit_of

OWNER, READ_TOKEN = "lab", "hf_only_reads"


@dataclass
class ModelRepository:
    private: bool
    files: dict[str, bytes] = field(default_factory=lambda: {".gitattributes": b""})
    commits: int = 0


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        routes = {
            "GET /api/models/([^/]+/[^/]+)(?:/revision/main)?": self.describe,
            "POST /api/repos/create": self.create,
            "POST /api/validate-yaml": lambda: (200, {"errors": [], "warnings": []}),
            "POST /api/models/(.+)/preupload/main": self.choose_modes,
            "POST /(.+).git/info/lfs/objects/batch": self.offer_uploads,
            "PUT /storage/(.+)": self.store,
            "POST /api/models/(.+)/commit/main": self.commit,
        }
        line = f"{self.command} {self.path.partition('?')[0]}"
        found = ((re.fullmatch(route, line), act) for route, act in routes.items())
        status, answer = next((act(*match.groups()) for match, act in found if match), (404, {"error": "No such page"}))
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if answer.get("error") == "Repository not found":
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = handle_request

    def refusal(self, name):
        if self.token not in (TOKEN, READ_TOKEN):
            return 401, {"error": "Invalid username or password."}
        if self.token == READ_TOKEN or not name.startswith(f"{OWNER}/"):
            return 403, {"error": f"You don't have the rights to write under the namespace {name.split('/')[0]}"}
        return None

    def describe(self, name):
        if (repository := self.server.models.get(name)) is None:
            return 404 if self.token in (TOKEN, READ_TOKEN) else 401, {"error": "Repository not found"}
        siblings = [{"rfilename": path} for path in repository.files]
        return 200, {"id": name, "private": repository.private, "siblings": siblings}

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        if refusal := self.refusal(name):
            return refusal
        if name in self.server.models:
            return 409, {"error": "You already created this model repo"}
        self.server.models[name] = ModelRepository(private=asked.get("visibility") == "private")
        return 200, {"url": f"{self.server.url}/{name}"}

    def choose_modes(self, name):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = [(path, "lfs" if path.endswith(".safetensors") else "regular") for path in paths]
        files = [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes]
        return self.refusal(name) or (200, {"files": files})

    def offer_uploads(self, name):
        objects = [
            wanted | {"actions": {"upload": {"href": f"{self.server.url}/storage/{wanted['oid']}"}}}
            for wanted in json.loads(self.body)["objects"]
        ]
        return self.refusal(name) or (200, {"transfer": "basic", "objects": objects})

    def store(self, _oid):
        self.server.uploading.set()
        self.server.may_store.wait()
        self.server.objects[hashlib.sha256(self.body).hexdigest()] = self.body
        return 200, {}

    def commit(self, name):
        if refusal := self.refusal(name):
            return refusal
        repository = self.server.models[name]
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            match line["key"]:
                case "file":
                    repository.files[value["path"]] = base64.b64decode(value["content"])
                case "lfsFile":
                    repository.files[value["path"]] = self.server.objects[value["oid"]]
                case "deletedFile":
                    del repository.files[value["path"]]
        repository.commits += 1
        commit = commit_of(repository.files)
        return 200, {"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"}

    def log_message(self, *_):
        pass


@contextmanager
def hub_taking_models():
    """Its repositories are in `models`. Clearing `may_store` holds an upload up, once `uploading` is set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.models, server.objects = {}, {}
        server.uploading, server.may_store = threading.Event(), threading.Event()
        server.may_store.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_store.set()
        server.shutdown()
