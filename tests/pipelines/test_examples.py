"""`gradeloop methods try` for the entries that are stages, called in this process to spare the engine its starts."""

import json
from types import SimpleNamespace

import pytest

from benchmarks.warm_engine import warm_engine
from jobs.cli.main import main
from tests.support.guessing import save_guessing_model
from workers.catalogue import entries

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.fixture(scope="module")
def capitals_model(tmp_path_factory):
    """It is right about a few of the pipelines' example questions, some of the time."""
    rows = map(json.loads, entries()["coact"].dataset_path.read_text().splitlines())
    return save_guessing_model(tmp_path_factory.mktemp("capitals"), [f"It is {row['reference']}" for row in rows][:3])


@pytest.mark.parametrize("method", [name for name, entry in entries().items() if entry.kind == "stage"])
def test_an_example_trains(method, capitals_model, monkeypatch, capsys):
    for module in ("train", "train_pipeline"):  # Ctrl-C stays the test runner's.
        monkeypatch.setattr(f"jobs.cli.{module}.Interrupts", lambda: SimpleNamespace(count=0))
    with warm_engine():
        status = main(["methods", "try", method, "--model", str(capitals_model)])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    result = json.loads(printed.out.splitlines()[-1])
    assert (result["state"], result["steps"] > 0) == ("succeeded", True)
