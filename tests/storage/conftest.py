import os
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.s3_server import BUCKET, Cable, S3Server


@pytest.fixture(scope="session")
def s3_server():
    folder = Path(tempfile.mkdtemp())  # Short enough for its sockets' paths.
    server = S3Server(folder)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.close()
        shutil.rmtree(folder)


@pytest.fixture
def move_to(tmp_path, configure, monkeypatch):
    """Makes this process another host, with a home of its own."""

    def move(name):
        home = tmp_path.resolve() / name
        home.mkdir(exist_ok=True)
        configure(home=home)
        monkeypatch.setenv("GRADELOOP_HOME", str(home))
        return home

    move("web")
    return move


@pytest.fixture
def folder_store(tmp_path, configure, move_to):
    """A store that starts in no time, for what does not depend on its kind."""
    configure(artefact_url=f"file://{tmp_path}/store")
    return tmp_path / "store"


@dataclass
class Bucket:
    server: S3Server
    cable: Cable
    prefix: str

    def objects(self):
        return self.server.objects(self.prefix)

    def names(self):
        return {key.rpartition(".")[0] for key in self.objects()}


@pytest.fixture
def use_s3(configure, monkeypatch):
    """This process, and any that it starts, then reach that address alone, by these keys. Returns a new prefix."""

    def use(url, key, secret):
        prefix = uuid.uuid4().hex
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        environment = {
            "GRADELOOP_ARTEFACT_URL": f"s3://{BUCKET}/{prefix}",
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1,localhost",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        configure(artefact_url=environment["GRADELOOP_ARTEFACT_URL"])
        return prefix

    return use


@pytest.fixture
def bucket(s3_server, use_s3, move_to):
    cable = Cable(s3_server.port)
    yield Bucket(s3_server, cable, use_s3(cable.url, s3_server.key, s3_server.secret))
    cable.close()
