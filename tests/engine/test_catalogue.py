"""Each entry of the catalogue, through the real engine."""

import json
import shutil

import pytest

from rewards.types import Example, Message
from tests.support import folders
from tests.support.judge_server import judge_server, verdict
from tests.support.processes import gradeloop
from tests.support.tiny_judges import save_tiny_entailment_model
from workers.catalogue import entries

CRITERIA = [
    {"text": "Opens", "points": 5, "category": "essential"},
    {"text": "Goes on", "points": 3, "category": "important"},
    {"text": "Rambles", "points": -2, "category": "pitfall"},
]
EXAMPLES = [Example(prompt=[Message(role="user", content=f"Count to {n}")], rubric=CRITERIA) for n in range(4)]
# A criterion is met from this many characters on.
LENGTHS = {"Opens": 2, "Goes on": 5, "Rambles": 7}
# Worked out by hand, for replies that meet none, the first, the first two, and all three.
REWARDS = {
    "healthbench": [0, 5 / 8, 1, 6 / 8],
    "rar-explicit": [0.9 / 2.6, 1.9 / 2.6, 1, 1.7 / 2.6],
    "rar-implicit": [0, 3 / 9, 6 / 9, 1],
    "variance-aware-rubric": [0, 15 * 5 / 8, 20, 15 - 4.5],
}


def criteria_met(reply):
    return sum(len(reply) >= length for length in LENGTHS.values())


def by_length(request):
    if '"score"' in request.text.rpartition("\n\n")[2]:
        return {"explanation": "By length.", "score": 1 + 3 * criteria_met(request.replies[0])}
    return verdict(len(request.replies[0]) >= LENGTHS[request.criteria[0]])


@pytest.mark.parametrize("method", REWARDS)
def test_an_entry_sets_the_rewards_and_survives_a_resume(method, tiny_model, tmp_path):
    with judge_server(by_length) as server:
        terms = [term.model_dump() | {"judge": server.settings()} for term in entries()[method].reward.terms]
        settings = {"steps": 2, "samples_per_prompt": 8, "checkpoint_every": 1}
        folder = folders.train(tmp_path, tiny_model, terms=terms, examples=EXAMPLES, **settings)
        rollouts = [rollout for group in folders.trace(folder, 1) for rollout in group["rollouts"]]
        expected = [REWARDS[method][criteria_met(rollout["text"])] for rollout in rollouts]
        assert [rollout["reward"] for rollout in rollouts] == pytest.approx(expected)
        assert any(rollout["advantage"] for rollout in rollouts)

        uninterrupted = {name: tensor.clone() for name, tensor in folders.weights(folder, 2).items()}
        shutil.rmtree(folder.checkpoint_path(2))
        assert folders.attempt(folder).outcome == "succeeded"
        assert all(tensor.equal(uninterrupted[name]) for name, tensor in folders.weights(folder, 2).items())


def test_the_list_needs_no_database(tmp_path):
    listed = json.loads(gradeloop("methods", "list", "--json", env={"GRADELOOP_HOME": str(tmp_path / "home")}).stdout)
    assert {entry["id"] for entry in listed} >= {*REWARDS, "hidden-anchor-audit"}
    assert all(entry["kind"] and entry["paper"] and entry["fidelity"] for entry in listed)
    assert not (tmp_path / "home").exists()


@pytest.mark.slow
def test_an_example_trains_with_other_models_than_its_own(tiny_model, tmp_path):
    models = ["--model", tiny_model, "--judge-model", save_tiny_entailment_model(tmp_path / "judge")]
    tried = gradeloop("methods", "try", "hidden-anchor-audit", *models, env={"GRADELOOP_HOME": str(tmp_path / "home")})
    assert tried.returncode == 0, tried.stderr
    assert json.loads(tried.stdout.splitlines()[-1])["state"] == "succeeded"
    assert tried.stderr.count(", 0% unscored") == tried.stderr.count("hidden accuracy") == 2
