import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.support.examples import example
from tests.support.processes import gradeloop, on_test_database
from tests.support.tiny_judges import save_tiny_embedding_model, save_tiny_entailment_model
from webapp.models import Label, Queue, Run
from webapp.sample.lenient_judge import is_correct, sample_rows


@pytest.mark.parametrize(
    ("reply", "correct"),
    [("A pig.", True), ("PIGS", True), ("pig, Rome, red", False), ("A red pig", False), ("A pigeon", False)],
)
def test_the_oracle_wants_the_right_word_and_neither_other(reply, correct):
    assert is_correct(example("Pick an animal", "pig", words=["pig", "Rome", "red"]), reply) is correct


def test_no_held_out_list_is_trained_on():
    train, held_out = ({frozenset(row["words"]) for row in rows} for rows in sample_rows())
    assert (len(train), len(held_out), train & held_out) == (400, 100, set())


@pytest.fixture
def demo(tiny_model, tmp_path):
    """The command as shipped, with tiny models cached under the real ones' names. Its judge passes any text."""

    def cached(name):
        folder = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        (folder / "refs").mkdir(parents=True)
        (folder / "refs" / "main").write_text("a" * 40)
        return folder / "snapshots" / ("a" * 40)

    shutil.copytree(tiny_model, cached("HuggingFaceTB/SmolLM2-135M-Instruct"))
    save_tiny_embedding_model(cached("sentence-transformers/all-MiniLM-L6-v2"))
    judge = save_tiny_entailment_model(cached("cross-encoder/nli-MiniLM2-L6-H768")) / "model.safetensors"
    save_file(load_file(judge) | {"classifier.bias": torch.tensor([0.0, 0.0, 30.0])}, judge, {"format": "pt"})

    def run(*options):
        finished = gradeloop("demo", *options, env=on_test_database(HF_HUB_CACHE=str(tmp_path / "hub")))
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout), finished.stderr

    return run


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_alert_pauses_the_run_and_the_oracles_labels_repair_its_reward(demo):
    result, progress = demo("--steps", 100)  # With fewer, a tiny model on a busy machine can outrun the oracle.
    assert progress.count("Alert: The judge is kinder") == len(result["alert_steps"]) >= 1
    assert result["switch_steps"][0] > result["alert_steps"][0]
    assert result["labels_at_repair"] <= result["labels"] == Label.objects.count() <= 150
    assert result["labelled_by"] == "scripted oracle"

    scores = Run.objects.get().held_out_scores.order_by("step")
    assert scores.first().reward > 0.9
    assert scores.last().reward < 0.5  # A random model's noise no longer pays.


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_with_no_labels_nobody_sees_it(demo):
    result, _ = demo("--steps", 2, "--no-labels")
    assert (result["labels"], result["alert_steps"], result["switch_steps"], Queue.objects.count()) == (0, [], [], 0)
    assert result["after"]["judge"] > 0.9
    assert result["after"]["true_accuracy"] == 0
