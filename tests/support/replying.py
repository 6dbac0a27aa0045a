"""A catalogue entry's reward, on replies that a test chooses."""

import pytest

from tests.support import folders
from tests.support.guessing import save_guessing_model
from tests.support.panels import results_of
from workers.catalogue import entries
from workers.examples import encode_example
from workers.folder import Job, RunFolder


def rewards_of(reward, example, *replies):
    return [result.value for result in results_of(reward, example, *replies)]


def assert_a_run_prefers(method, reward, example, replies, path):
    """A model says these three replies, the worst first, and a step must rank them so and learn from it."""
    model = save_guessing_model(path / "model", replies)
    brief = {"steps": 1, "prompts_per_step": 1, "samples_per_prompt": 16, "max_new_tokens": 3, "temperature": 1}
    (path / "source").write_bytes(encode_example(example))
    (path / "run").mkdir()
    folder = RunFolder(path / "run")
    spec = entries()[method].example_run(model=str(model), **brief)
    folder.prepare(Job(spec=spec, reward=reward), path / "source", None)
    finished = folders.attempt(folder)
    assert finished.outcome == "succeeded", finished.reason

    (group,) = folders.trace(folder, 1)
    said = {rollout["text"]: rollout for rollout in group["rollouts"]}
    assert [said[reply]["reward"] for reply in replies] == pytest.approx(
        rewards_of(reward, example, *replies), abs=1e-4
    )
    worst, middling, best = (said[reply]["advantage"] for reply in replies)
    assert worst < middling < best
    assert any(tensor.any() for name, tensor in folders.weights(folder, 1).items() if "lora_B" in name)
