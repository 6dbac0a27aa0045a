"""A real S3 server on loopback: SeaweedFS, whose `weed` is on the path or named in WEED."""

import json
import os
import secrets
import shutil
import socket
import threading
from contextlib import suppress

import botocore.config
import botocore.session
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import Started, free_port, wait_for

BUCKET = "artefacts"


class S3Server:
    def __init__(self, folder):
        weed = os.environ.get("WEED") or shutil.which("weed")
        assert weed, "These tests need SeaweedFS. Put `weed` on the path, or name it in WEED."
        self.key, self.secret = f"AK{secrets.token_hex(8)}", secrets.token_hex(20)
        keys = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{ending}" for part in ("s3", "master", "volume", "filer") for ending in ("", ".grpc")]
        options = {name: free_port() for name in names} | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 20,
            "volume.minFreeSpace": "1MiB",
            "filer.localSocket": folder / "f.sock",
            "s3.localSocket": folder / "s.sock",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self._process = Started(command, {"HOME": str(folder)}, folder / "weed.log", cwd=folder)
        self.port = options["s3.port"]
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
            config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def wait_until_ready(self):
        def takes_a_file():
            assert self._process.process.poll() is None, self._process.output
            with suppress(BotoCoreError, ClientError):
                with suppress(ClientError):
                    self.client.create_bucket(Bucket=BUCKET)
                return self.client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(10_000))

        wait_for(takes_a_file)

    def objects(self, prefix):
        """The content of each, by its key under the prefix. It is read with no help from Gradeloop."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{prefix}/")
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", ())]
        found = {}
        for key in keys:
            with suppress(self.client.exceptions.NoSuchKey):
                found[key.removeprefix(f"{prefix}/")] = self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        return found

    def close(self):
        self._process.close()


class Cable:
    """Passes connections on to the server, until it is unplugged."""

    def __init__(self, port):
        self._to, self._is_plugged, self._open = port, True, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def unplug(self):
        self._is_plugged = False
        while self._open:
            with suppress(OSError), self._open.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def plug_in(self):
        self._is_plugged = True

    def close(self):
        self.unplug()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if not self._is_plugged:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._to))
                self._open += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    @staticmethod
    def _pass_on(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
