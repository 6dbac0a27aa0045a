"""`gradeloop methods try` for each entry that trains, called in this process to spare the engine its starts."""

import json
from types import SimpleNamespace

import pytest

from benchmarks.warm_engine import warm_engine
from jobs.cli.main import main
from rewards.spec import RewardSpec
from tests.support.catalogue import briefly
from tests.support.guessing import save_guessing_model
from tests.support.stand_ins import MAKERS, stand_in
from workers.catalogue import Entry, entries

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

TRAINING = {name: entry.kind for name, entry in entries().items() if entry.trains}


@pytest.fixture(scope="module")
def capitals_model(tmp_path_factory):
    """It is right about a few of the pipelines' example questions, some of the time."""
    rows = map(json.loads, entries()["coact"].dataset_path.read_text().splitlines())
    return save_guessing_model(tmp_path_factory.mktemp("capitals"), [f"It is {row['reference']}" for row in rows][:3])


@pytest.fixture
def tried(monkeypatch, capsys):
    def tried(*arguments):
        for module in ("train", "train_pipeline"):  # Ctrl-C stays the test runner's.
            monkeypatch.setattr(f"jobs.cli.{module}.Interrupts", lambda: SimpleNamespace(count=0))
        with warm_engine():
            status = main(["methods", "try", *arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        result = json.loads(printed.out.splitlines()[-1])
        assert (result["state"], result["steps"] > 0) == ("succeeded", True)
        return printed.err

    return tried


@pytest.mark.parametrize("method", [name for name, kind in TRAINING.items() if kind == "stage"])
def test_a_stages_example_trains(method, capitals_model, tried):
    tried(method, "--model", str(capitals_model))


@pytest.mark.parametrize("method", [name for name, kind in TRAINING.items() if kind != "stage"])
def test_any_other_example_trains_with_every_rollout_scored(method, tried, monkeypatch):
    def tiny(name):
        return stand_in(name) if name in MAKERS else name

    short = {} if entries()[method].template else briefly(method)
    run, pipeline, to_toml = Entry.example_run, Entry.example_pipeline, RewardSpec.to_toml
    monkeypatch.setattr(Entry, "example_run", lambda entry: run(entry, **short).with_models(tiny))
    monkeypatch.setattr(Entry, "example_pipeline", lambda entry: pipeline(entry).with_models(tiny))
    monkeypatch.setattr(RewardSpec, "to_toml", lambda reward: to_toml(reward.with_local_models(tiny)))
    progress = tried(method)
    assert progress.count(", 0% unscored") == progress.count("% unscored") > 0
