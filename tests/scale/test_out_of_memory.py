"""An allocation really fails, part of the way through. The run must then be the one that had memory enough."""

import pytest

from tests.support import folders, ranks
from tests.support.examples import example
from workers.events import Notice
from workers.folder import RunFolder
from workers.memory_limits import shrink_after_kill, within_limits
from workers.spec import RunSpec

PAIRS = [example("Say " * number, chosen="Yes" * number, rejected="No", completion="Yes") for number in range(1, 5)]


def run(path, model, fault=None, **settings):
    folder = folders.prepare(path, model, **{"steps": 2} | settings)
    if fault:
        ranks.plan_fault(folder, **fault)
    with ranks.watched(folder):
        folders.attempt(folder)
    return folder


def notices(folder):
    return [notice.text for notice in folders.events(folder, Notice) if "ran out of memory" in notice.text]


@pytest.mark.parametrize(
    ("settings", "failing_passes"),
    [
        # One micro-batch holds the step, so these are the second update and its first retry.
        ({"updates_per_step": 3, "kl_weight": 0.5, "learning_rate": 1e-2}, [2, 3]),
        ({"objective": {"kind": "distillation", "estimator": "sampled", "divergence": "forward"}}, [1, 2]),
        ({"objective": {"kind": "dpo"}, "examples": PAIRS, "prompts_per_step": 4}, [1, 2]),
    ],
    ids=["grpo", "distillation", "dpo"],
)
def test_an_update_is_done_again_with_the_same_gradients(tiny_model, tmp_path, settings, failing_passes):
    settings = {"micro_batch_tokens": 256} | settings
    if settings.get("objective", {}).get("kind") == "distillation":
        settings["objective"] = settings["objective"] | {"teacher": str(tiny_model), "teacher_temperature": 0.3}
    expected = run(tmp_path / "roomy", tiny_model, **settings)
    folder = run(tmp_path / "tight", tiny_model, {"fault": "memory", "at": failing_passes}, **settings)
    ranks.assert_same_gradients(folder, expected)
    (notice,) = notices(folder)
    assert "tokens per micro-batch lowered to 64." in notice
    assert folder.memory_limits() == {"micro_batch_tokens": 64}


def test_sampling_is_done_again_with_the_same_samples_and_a_resume_keeps_the_size(tiny_model, tmp_path):
    expected = run(tmp_path / "roomy", tiny_model, sampling_batch=8)
    folder = run(tmp_path / "tight", tiny_model, {"fault": "sampling memory", "most": 2}, sampling_batch=8)
    (notice,) = notices(folder)
    assert "rollouts per sampling batch lowered to 2." in notice
    ranks.assert_same_gradients(folder, expected)

    folder.discard_checkpoint(2)
    with ranks.watched(folder):
        assert folders.attempt(folder).outcome == "succeeded"
    assert notices(folder) == []


def test_a_run_that_only_samples_also_goes_on_in_smaller_batches(tiny_model, tmp_path):
    settings = {"objective": {"kind": "sample", "samples": 4}, "sampling_batch": 8}
    expected = run(tmp_path / "roomy", tiny_model, **settings)
    folder = run(tmp_path / "tight", tiny_model, {"fault": "sampling memory", "most": 2}, **settings)
    assert [folders.trace(folder, step) for step in (1, 2)] == [folders.trace(expected, step) for step in (1, 2)]
    assert (len(notices(folder)), folder.memory_limits()) == (1, {"sampling_batch": 2})


def test_a_size_that_did_not_help_is_not_kept(tiny_model, tmp_path):
    folder = ranks.plan_fault(folders.prepare(tmp_path, tiny_model), "memory", at=list(range(100)))
    with ranks.watched(folder):
        assert folders.attempt(folder).reason == "The run ran out of memory."
    assert folder.memory_limits() == {}


def test_each_kill_halves_both_sizes_until_neither_can_go_lower(tmp_path):
    folder, spec = RunFolder(tmp_path), RunSpec(model="some/model", micro_batch_tokens=50, sampling_batch=2)
    assert "micro-batch lowered to 25 and rollouts per sampling batch lowered to 1." in shrink_after_kill(folder, spec)
    assert "micro-batch lowered to 16." in shrink_after_kill(folder, spec)
    assert shrink_after_kill(folder, spec) is None
    lowered = within_limits(folder, spec)
    assert (lowered.micro_batch_tokens, lowered.sampling_batch) == (16, 1)
