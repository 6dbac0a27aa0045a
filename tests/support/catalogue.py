"""The catalogue's examples, with stand-ins for their models."""

from tests.support import folders
from tests.support.stand_ins import stand_in
from webapp.importers.opening import Reading, ReadOptions
from webapp.importers.table import Source
from workers.catalogue import entries
from workers.examples import encode_example
from workers.folder import Job, RunFolder


def examples_of(method):
    return list(Reading(Source.at(entries()[method].dataset_path), ReadOptions()).rows())


def reward_of(method):
    return entries()[method].reward.with_local_models(stand_in)


def briefly(method):
    """Settings that cut a single reply short. An episode needs room for its turns, which stand-ins read as bytes."""
    return {"max_new_tokens": 600 if entries()[method].example_run().has_episodes else 8}


def train_example(method, path, **settings):
    """In this process. Returns the run's folder."""
    spec = entries()[method].example_run(**settings).with_models(stand_in)
    path.mkdir(parents=True, exist_ok=True)
    (path / "source").write_bytes(b"".join(map(encode_example, examples_of(method))))
    folder = RunFolder(path)
    folder.prepare(Job(spec=spec, reward=reward_of(method)), path / "source", None)
    finished = folders.attempt(folder)
    assert finished.outcome == "succeeded", finished.reason
    return folder
